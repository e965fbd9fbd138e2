"""News Crawl: a year's monolingual news, shuffled and without repeated lines."""

from collections.abc import Sequence

from nmtkit.corpus.downloads.cache import Cache, Missing
from nmtkit.corpus.downloads.texts import Download, Member, Text

_FOLDER = "https://data.statmt.org/news-crawl"


def fetch(cache: Cache, year: str, wanted: Sequence[str]) -> Download:
    files = {}
    for language in wanted:
        try:
            files[language] = Member(cache.file(f"{_FOLDER}/{language}/news.{year}.{language}.shuffled.deduped.gz"))
        except Missing as error:
            raise Missing(
                f"News Crawl has no {language} text of {year}: {error} See {_FOLDER}/{language}/ for its years, "
                f"and give each language its own with mono.{language}=news-crawl/YEAR."
            ) from error
    return Download(
        f"news-crawl/{year}",
        [Text("mono", files)],
        _FOLDER,
        f"the text belongs to its publishers; the terms of the collection are in {_FOLDER}/README.",
        "Kocmi et al. (2022), Findings of the 2022 Conference on Machine Translation (WMT22).",
    )
