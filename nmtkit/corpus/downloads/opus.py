"""OPUS: the plain-text form of any of its corpora, for a language pair or for one language."""

import math
import re
from collections.abc import Sequence
from urllib.parse import urlencode

import msgspec

from nmtkit.corpus.downloads.cache import Cache, Missing, damaged
from nmtkit.corpus.downloads.texts import Download, Member, Text, archive
from nmtkit.tables.output import printable

WORD = r"\w[\w.+-]*"  # a corpus or a version, which becomes part of a path
_INDEX = "https://opus.nlpl.eu/opusapi/"
_STORE = "https://object.pouta.csc.fi"
_CITATION = "Tiedemann (2012), Parallel Data, Tools and Interfaces in OPUS; and what the corpus's page in OPUS asks."
_LONGEST_LICENCE = 300  # characters printed


class Release(msgspec.Struct, frozen=True):
    corpus: str
    version: str
    alignment_pairs: int | str | None = None  # blank where OPUS has not counted
    size: int | str | None = None  # in kB

    @property
    def name(self) -> str:
        return f"opus/{self.corpus}/{self.version}"


class _Answer(msgspec.Struct):
    corpora: list[Release]


def releases(cache: Cache, wanted: Sequence[str]) -> list[Release]:
    """The latest release of each corpus that has this pair, or this one language."""
    query = dict(zip(("source", "target"), sorted(map(_code, wanted)), strict=False))
    query |= {"preprocessing": "moses" if len(wanted) == 2 else "mono", "version": "latest"}
    path = cache.answer(f"{_INDEX}?{urlencode(query)}")
    try:
        found = msgspec.json.decode(path.read_bytes(), type=_Answer).corpora
    except msgspec.DecodeError as error:
        raise damaged(path, error) from error
    named = {release.name: release for release in found if re.fullmatch(f"opus/{WORD}/{WORD}", release.name)}
    return [named[name] for name in sorted(named, key=str.lower)]


def listing(found: Sequence[Release]) -> str:
    def shown(number: object, unit: int) -> str:
        return f"{math.ceil(number / unit):,}" if isinstance(number, int) else "?"

    rows = [("name", "pairs", "MB"), *((x.name, shown(x.alignment_pairs, 1), shown(x.size, 1000)) for x in found)]
    width = max(len(name) for name, _, _ in rows)
    return "\n".join(f"{name:{width}} {pairs:>13} {size:>8}" for name, pairs, size in rows)


def fetch(cache: Cache, corpus: str, version: str | None, wanted: Sequence[str]) -> Download:
    release = Release(corpus, version) if version else _latest(cache, corpus, wanted)
    name = "-".join(sorted(map(_code, wanted)))
    file = f"moses/{name}.txt.zip" if len(wanted) == 2 else f"mono/{name}.txt.gz"
    url = f"{_STORE}/OPUS-{release.corpus}/{release.version}/{file}"
    try:
        path = cache.file(url)
    except Missing as error:
        raise Missing(f"{error} Check the name and version against `nmtkit corpus opus --langs A,B`.") from error
    licence = "that of the corpus's own source, which its page at https://opus.nlpl.eu names."
    if len(wanted) == 1:
        return Download(release.name, [Text("mono", {wanted[0]: Member(path)})], url, licence, _CITATION)
    with archive(path) as members:
        notices = {x: members[x]().read().decode(errors="replace") for x in ("README", "LICENSE") if x in members}
        files = {x: Member(path, next((m for m in members if m.endswith(f".{_code(x)}")), f"*.{x}")) for x in wanted}
    if words := printable(" ".join(notices.get("LICENSE", "").split())):
        licence = words if len(words) <= _LONGEST_LICENCE else f"{words[:_LONGEST_LICENCE]}... (whole in credits/)"
    return Download(release.name, [Text("train", files)], url, licence, _CITATION, "\n".join(notices.values()))


def _latest(cache: Cache, corpus: str, wanted: Sequence[str]) -> Release:
    found = releases(cache, wanted)
    for release in found:
        if release.corpus.lower() == corpus.lower():
            return release
    others = f"It has {', '.join(release.corpus for release in found)}." if found else "It has none; check --langs."
    raise Missing(f"OPUS has no corpus {corpus} for {'-'.join(wanted)}. {others}")


def _code(language: str) -> str:
    return language.replace("-", "_")
