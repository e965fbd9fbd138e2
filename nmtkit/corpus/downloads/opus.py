"""OPUS: the plain-text form of any of its corpora, for a language pair or for one language."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from urllib.parse import urlencode

import msgspec

from nmtkit.corpus.downloads.cache import Cache, Missing, damaged
from nmtkit.corpus.downloads.texts import Download, Member, Text, archive
from nmtkit.runtime.errors import InputError
from nmtkit.tables.output import printable

WORD = r"\w[\w.+-]*"  # a corpus or a version, which becomes part of a path
_INDEX = "https://opus.nlpl.eu/opusapi/"
_STORE = "https://object.pouta.csc.fi"
_PLAIN_TEXT = re.compile(rf"https?://({WORD}/)+{WORD}\.txt\.(zip|gz)")  # OPUS lists tokenised text beside it
_CITATION = "Tiedemann (2012), Parallel Data, Tools and Interfaces in OPUS; and what the corpus's page in OPUS asks."
_LONGEST_LICENCE = 300  # characters printed


class Release(msgspec.Struct, frozen=True):
    corpus: str
    version: str
    url: str
    source: str = ""
    target: str = ""  # blank for one language
    alignment_pairs: int | str | None = None  # blank where OPUS has not counted
    size: int | str | None = None  # in kB

    @property
    def name(self) -> str:
        return f"opus/{self.corpus}/{self.version}"


class _Answer(msgspec.Struct):
    corpora: list[Release]


def releases(cache: Cache, wanted: Sequence[str]) -> list[Release]:
    """The latest release of each corpus that has this pair, or this one language."""
    named = {release.name: release for release in _search(cache, wanted, "latest")}
    return [named[name] for name in sorted(named, key=str.lower)]


def listing(found: Sequence[Release]) -> str:
    def shown(number: object, unit: int) -> str:
        return f"{math.ceil(number / unit):,}" if isinstance(number, int) else "?"

    rows = [("name", "pairs", "MB"), *((x.name, shown(x.alignment_pairs, 1), shown(x.size, 1000)) for x in found)]
    width = max(len(name) for name, _, _ in rows)
    return "\n".join(f"{name:{width}} {pairs:>13} {size:>8}" for name, pairs, size in rows)


def fetch(cache: Cache, corpus: str, version: str | None, wanted: Sequence[str]) -> Download:
    release = _fixed(cache, corpus, version, wanted) if version else _find(cache, corpus, "latest", wanted)
    path = cache.file(release.url)
    licence = "that of the corpus's own source, which its page at https://opus.nlpl.eu names."
    if len(wanted) == 1:
        return Download(release.name, [Text("mono", {wanted[0]: Member(path)})], release.url, licence, _CITATION)
    with archive(path) as members:
        notices = {x: members[x]().read().decode(errors="replace") for x in ("README", "LICENSE") if x in members}
        by_ending = {_loose(member.rpartition(".")[2]): member for member in members}
        files = {x: Member(path, by_ending.get(_loose(x), f"*.{x}")) for x in wanted}
    if words := printable(" ".join(notices.get("LICENSE", "").split())):
        licence = words if len(words) <= _LONGEST_LICENCE else f"{words[:_LONGEST_LICENCE]}... (whole in credits/)"
    return Download(release.name, [Text("train", files)], release.url, licence, _CITATION, "\n".join(notices.values()))


def _fixed(cache: Cache, corpus: str, version: str, wanted: Sequence[str]) -> Release:
    """Nearly every file lies at the usual address. That needs no index, and so works offline and with a mirror."""
    name = "-".join(sorted(map(_code, wanted)))
    file = f"moses/{name}.txt.zip" if len(wanted) == 2 else f"mono/{name}.txt.gz"
    usual = Release(corpus, version, f"{_STORE}/OPUS-{corpus}/{version}/{file}")
    try:
        cache.file(usual.url)
    except Missing as error:
        with suppress(InputError):  # a mirror's answer to a query is no index
            return _find(cache, corpus, version, wanted)
        raise Missing(f"{error} Check the name and version against `nmtkit corpus opus --langs A,B`.") from error
    return usual


def _find(cache: Cache, corpus: str, version: str, wanted: Sequence[str]) -> Release:
    others = set()
    for release in _search(cache, wanted, version):
        if release.corpus.lower() == corpus.lower():
            return release
        others.add(release.corpus)
    hint = f"It has {', '.join(sorted(others, key=str.lower))}." if others else "It has none; check --langs."
    raise Missing(f"OPUS has no corpus {corpus} for {'-'.join(wanted)}. {hint}")


def _search(cache: Cache, wanted: Sequence[str], version: str) -> Iterator[Release]:
    """The index finds a pair only if it is stored in sorted order, and a code only in the case that its corpus uses.

    So after the pair, it is asked for all that one language has, which is least if that is not English.
    """
    codes = sorted(map(_code, wanted))
    one, form = min(codes, key=lambda code: code == "en"), "moses" if len(wanted) == 2 else "mono"
    for asked in dict.fromkeys([tuple(codes), (one,), (one.lower(),)]):
        query = dict(zip(("source", "target"), asked, strict=False)) | {"preprocessing": form, "version": version}
        path = cache.answer(f"{_INDEX}?{urlencode(query)}")
        try:
            found = msgspec.json.decode(path.read_bytes(), type=_Answer).corpora
        except msgspec.DecodeError as error:
            raise damaged(path, error) from error
        for release in found:
            fits = {_loose(code) for code in (release.source, release.target) if code} == set(map(_loose, wanted))
            if fits and _PLAIN_TEXT.fullmatch(release.url) and re.fullmatch(f"opus/{WORD}/{WORD}", release.name):
                yield release


def _code(language: str) -> str:
    return language.replace("-", "_")


def _loose(code: str) -> str:
    return _code(code).lower()
