"""Which pairs, among more than two languages, a user's table has text for."""

import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import combinations, pairwise
from pathlib import Path
from typing import Any

from nmtkit.runtime.errors import InputError
from nmtkit.tables import lines, parallel, wmt_xml
from nmtkit.tables.columns import Columns
from nmtkit.tables.parallel import Pair
from nmtkit.text.languages import matching

_NO_LANGUAGE = "zxx"  # ISO 639's code for content that has none


def languages_in(names: Iterable[str], languages: Sequence[str]) -> tuple[str, ...]:
    """The languages that `names` spell. A name that fits two, as `pt` fits pt-BR and pt-PT, spells neither."""
    names = list(names)
    spellings = [matching(language, names, languages) for language in languages]
    return tuple(x for x, found in zip(languages, spellings, strict=True) if found and spellings.count(found) == 1)


def columns_for(languages: Sequence[str], given: Mapping[str, str]) -> Columns:
    """What `--columns` says about these languages."""
    return Columns(languages, {x: given[x] for x in languages if x in given})


def pairs_in(table: Path, languages: Sequence[str], given: Mapping[str, str]) -> list[Pair]:
    """The pairs that its header, its name or `--columns` suggest, and that some row has both sides of."""
    if not table.is_file():
        raise InputError(f"{table} is a pipe, which cannot be searched for its languages. Save it as a file.")

    def suggested(names: Sequence[str]) -> set[Pair]:
        if len(coded := languages_in(names, languages)) > 1:
            Columns(languages, given).each(names, str(table))  # refuses a position that contradicts the header
        return set(combinations(sorted({*coded, *given}), 2))

    words = re.split(r"[._-]", table.name)
    in_name = languages_in([*words, *map("-".join, pairwise(words))], languages)
    if len(in_name) > 1 and not set(in_name) <= set(given) and any(map(str.isdecimal, given.values())):
        raise InputError(
            f"{table} is named for {' and '.join(in_name)}, but --columns numbers others. Number them too."
        )
    candidates = set(combinations(in_name, 2)).union(*map(suggested, _possible_headers(table, languages)))
    if pairs := [pair for pair in sorted(candidates) if _has_text(table, columns_for(pair, given))]:
        return pairs
    raise InputError(
        f"{table} has no columns of text for two of {', '.join(languages)}. Head its columns with those codes, "
        f"or use --columns {languages[0]}=1,{languages[1]}=2."
    )


class _NoColumnsError(InputError):
    pass


@dataclass
class _Probe(Columns):
    """Notes the rows that a reader tries as a header, and tells missing columns from other errors."""

    tried: list[list[str]] = field(default_factory=list)

    def in_header(self, cells: Sequence[Any], name: str) -> list[int] | None:
        self.tried.append(list(map(str, cells)))
        return super().in_header(cells, name)

    def unknown(self, name: str, found: str, cells: Iterable[Any], numbered: bool = True) -> InputError:
        self.tried.append(list(map(str, cells)))
        return _NoColumnsError()


def _possible_headers(table: Path, languages: Sequence[str]) -> list[list[str]]:
    if lines.suffix(table) == wmt_xml.SUFFIX:
        segments = wmt_xml.TestSet.open(table).segments.values()
        return [sorted({version.language for found in segments for version in found if version.role != "hyp"})]
    probe = _Probe([*languages, _NO_LANGUAGE])  # no row names them all, so the reader tries each before it gives up
    try:
        for _ in parallel.blocks([table], probe):
            pass
    except InputError:
        if not probe.tried:
            raise
    return probe.tried


def _has_text(table: Path, columns: Columns) -> bool:
    with suppress(_NoColumnsError):
        rows = parallel.rows(parallel.blocks([table], _Probe(columns.languages, columns.given)))
        return any(all(map(str.strip, row)) for row in rows)
    return False
