"""Reading `[USE=]NAME`, and fetching what it names."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from nmtkit.corpus.downloads import catalogue, multi30k, news_crawl, opus
from nmtkit.corpus.downloads.cache import Cache
from nmtkit.corpus.downloads.texts import Download
from nmtkit.runtime import progress
from nmtkit.runtime.errors import UsageError
from nmtkit.tables.parallel import Pair
from nmtkit.text import languages

_NAME = re.compile(
    rf"(?P<multi30k>multi30k)|(?P<catalogue>{catalogue.NAME})|(?P<crawl>news-crawl/\d{{4}})"
    rf"|(?P<opus>opus/{opus.WORD}(?:/{opus.WORD})?)"
)
_PARALLEL = "train", "valid", "test"
_USES = {"multi30k": (), "catalogue": _PARALLEL, "crawl": ("mono",), "opus": (*_PARALLEL, "mono")}


class Request(NamedTuple):
    kind: str
    name: str
    split: str | None  # where all its text goes, if not where it usually does
    wanted: tuple[str, ...]  # its languages

    def fetch(self, cache: Cache, scratch: Path) -> list[Download]:
        rest = self.name.split("/")[1:]
        if self.kind == "multi30k":
            found = [multi30k.fetch(cache, self.wanted)]
        elif self.kind == "crawl":
            found = [news_crawl.fetch(cache, rest[0], self.wanted)]
        elif self.kind == "opus":
            if self.split == "mono" and len(self.wanted) == 2:
                progress.warn(
                    f"the sides of {self.name} translate each other, so training on both is not unsupervised."
                )
            groups = [(language,) for language in self.wanted] if self.split == "mono" else [self.wanted]
            found = [opus.fetch(cache, rest[0], rest[1] if rest[1:] else None, group) for group in groups]
        else:
            found = [catalogue.fetch(cache, self.name, self.wanted, Path(tempfile.mkdtemp(dir=scratch)))]
        return [replace(one, texts=[t._replace(split=self.split or t.split) for t in one.texts]) for one in found]


def parse(argument: str, pair: Pair) -> Request:
    use, _, name = argument.rpartition("=")
    if not (kind := (found := _NAME.fullmatch(name)) and found.lastgroup):
        raise UsageError(
            f"{name!r} is not a corpus to download. Use multi30k, a test set such as wmt14, opus/NAME[/VERSION] "
            "or news-crawl/YEAR; or toy alone. `opus` without -o lists OPUS's names."
        )
    split, dot, language = use.partition(".")
    uses = _USES[kind]
    if use and (split not in uses or (dot and split != "mono")):
        allowed = ", ".join(f"{one}=" for one in (*uses, *(["mono.LANG"] if "mono" in uses else [])))
        raise UsageError(f"{argument}: {name} " + (f"takes one of {allowed}." if uses else "has its own splits."))
    return Request(kind, name, split or None, (languages.require(language, pair, "--langs"),) if dot else pair)
