"""A user's own list of words and their translations."""

from collections.abc import Container, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from nmtkit.lexicon.units import plain
from nmtkit.runtime import progress
from nmtkit.runtime.errors import InputError
from nmtkit.tables import delimited, lines, parallel
from nmtkit.tables.columns import Columns, used_width

type Pair = tuple[str, str]


@dataclass(frozen=True)
class WordList:
    path: Path
    rows: list[Pair]
    header: Pair | None  # the columns' languages, if the file names them

    @staticmethod
    def parse(content: bytes, path: Path, languages: Sequence[str]) -> WordList:
        """Any table that `preprocess` reads, or two words a line as in MUSE's dictionaries."""
        columns = _TwoColumns(languages)
        found = [(a.strip(), b.strip()) for a, b in _cells(content, path, columns)]
        if not (rows := [row for row in found if all(row)]):
            raise InputError(f"{path} has no words. Give a word and its translation on each line.")
        if halves := [a or b for a, b in found if bool(a) != bool(b)]:
            progress.say(
                f"{path}: leaving out {progress.counted(len(halves), 'row')} with one side, such as {halves[0]!r}."
            )
        return WordList(path, rows, (languages[0], languages[1]) if columns.are_named else None)

    @staticmethod
    def load(path: Path, languages: Sequence[str]) -> WordList:
        with lines.reading(path) as stream:
            return WordList.parse(stream.read(), path, languages)

    def in_order(self, languages: Sequence[str], known: Sequence[Container[str]]) -> list[Pair]:
        """In the order of `languages`. Without a header, each language's `known` words tell the order."""
        orders = [
            [(row[n], row[1 - n]) for row in self.rows]
            for n in (0, 1)
            if not self.header or self.header[n] == languages[0]
        ]
        found = [sum((a in known[0]) + (b in known[1]) for a, b in _plain(rows, languages)) for rows in orders]
        if not max(found):
            raise InputError(
                f"No word of {self.path} occurs in the {' or '.join(languages)} text. Give a list for these languages."
            )
        return orders[found.index(max(found))]

    def pairs(self, languages: Sequence[str], known: Sequence[Container[str]]) -> list[Pair]:
        """The same as a lexicon spells them."""
        return _plain(self.in_order(languages, known), languages)


def _plain(rows: Iterable[Pair], languages: Sequence[str]) -> list[Pair]:
    return list(dict.fromkeys((plain(a, languages[0]), plain(b, languages[1])) for a, b in rows))


class _TwoColumns(Columns):
    """Two columns need no header, since the corpus can tell their order."""

    are_named = True

    def without_header(self, path: Path, first: Sequence[Any]) -> list[int] | None:
        self.are_named = False
        return [0, 1] if len(first) >= 2 >= used_width(first) else None

    def unknown(self, name: str, found: str, cells: Iterable[Any], numbered: bool = True) -> InputError:
        return InputError(
            f"{name}: expected two columns, a word and its translation, but {found} {self.shown(cells)}. "
            f"Keep two, or head them {' and '.join(self.languages)}."
        )


def _cells(content: bytes, path: Path, columns: Columns) -> Iterator[Sequence[str]]:
    """Word lists go by any name, so their text says what parts the cells."""
    stream = lines.from_bytes(content)
    if lines.is_parquet(stream) or lines.suffix(path) in set(parallel.TABLE_SUFFIXES) - {".tsv", ".csv"}:
        return parallel.rows(parallel.stream_blocks(stream, path, columns))
    lines.refuse_structured(stream, path)
    text = list(chain.from_iterable(lines.blocks(stream, str(path))))
    filled = [line for line in text if line.strip()]
    mostly = {sign for sign in "\t,;" if 2 * sum(sign in line for line in filled) >= len(filled)}
    if mostly and "\t" not in mostly:
        return delimited.read_csv(lines.from_bytes(content), path, columns)
    title = next((number for number, line in enumerate(text) if "\t" in line), 0) if mostly else 0
    tabbed = [*text[:title], *_tabbed(text[title:], title + 1, path)]
    return delimited.read_tsv(lines.from_bytes(lines.encode(tabbed)), path, columns)


def _tabbed(text: Sequence[str], first: int, path: Path) -> Iterator[str]:
    """One tab between two words, where a list has spaces or lines them up with several tabs."""
    is_wide = any(len(_filled(line.split("\t"))) > 2 for line in text)
    for number, line in enumerate(text, first):
        cells = _filled(line.split("\t")) if "\t" in line else line.split()
        if "\t" not in line and len(cells) not in (0, 2):
            raise InputError(
                f"{path}, line {number}: expected two columns, a word and its translation, but found "
                f"{len(cells)}. Put a tab between them, and each further translation on a line of its own."
            )
        yield "\t".join(cells) if len(cells) == 2 and not is_wide else line


def _filled(cells: Iterable[str]) -> list[str]:
    return [cell for cell in cells if cell.strip()]
