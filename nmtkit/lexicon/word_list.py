"""A user's own list of words and their translations."""

import csv
from collections.abc import Container, Sequence
from dataclasses import dataclass
from pathlib import Path

from nmtkit.errors import InputError
from nmtkit.lexicon.units import plain
from nmtkit.tables import lines

type Pair = tuple[str, str]


@dataclass(frozen=True)
class WordList:
    path: Path
    rows: list[Pair]
    header: Pair | None  # the columns' languages, if the first line names them

    @staticmethod
    def parse(text: Sequence[str], path: Path, languages: Sequence[str]) -> WordList:
        """Two columns, parted by a tab, by spaces as in MUSE's dictionaries, or as CSV."""
        filled = [(number, line) for number, line in enumerate(text, 1) if line.strip(" \t,;")]
        separator = next((sign for sign in ";," if all(sign in line for _, line in filled)), None)
        rows = []
        for number, line in filled:
            if "\t" in line or not separator:
                cells = line.split("\t" if "\t" in line else None)
            else:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
            cells = [cell.strip() for cell in cells if cell.strip()]
            if len(cells) != 2:
                raise InputError(
                    f"{path}, line {number}: expected two columns, a word and its translation, but found "
                    f"{len(cells)}. Put a tab between them, and each further translation on a line of its own."
                )
            rows.append((cells[0], cells[1]))
        codes = {language.lower(): language for language in languages}
        header = None
        if rows and {cell.lower() for cell in rows[0]} == set(codes):
            first, second = rows.pop(0)
            header = codes[first.lower()], codes[second.lower()]
        if not rows:
            raise InputError(f"{path} has no words. Give a word and its translation on each line.")
        return WordList(path, rows, header)

    @staticmethod
    def load(path: Path, languages: Sequence[str]) -> WordList:
        return WordList.parse(lines.read_lines(path), path, languages)

    def pairs(self, languages: Sequence[str], known: Sequence[Container[str]]) -> list[Pair]:
        """Lower-cased, in the order of `languages`. Without a header, each language's `known` words tell the order."""
        orders = [
            list(dict.fromkeys((plain(row[n], languages[0]), plain(row[1 - n], languages[1])) for row in self.rows))
            for n in (0, 1)
            if not self.header or self.header[n] == languages[0]
        ]
        found = [sum((a in known[0]) + (b in known[1]) for a, b in pairs) for pairs in orders]
        if not max(found):
            raise InputError(
                f"No word of {self.path} occurs in the {' or '.join(languages)} text. Give a list for these languages."
            )
        return orders[found.index(max(found))]
