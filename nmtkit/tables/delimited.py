"""TSV, in which quotes are text, and CSV as spreadsheets save it."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from nmtkit.runtime import progress
from nmtkit.runtime.errors import InputError
from nmtkit.tables import lines
from nmtkit.tables.columns import HEAD_ROWS, Columns, Row, find_header, is_filled, pick

_SEPARATORS = ",;\t|"
_QUOTED = re.compile(r'"(?:[^"\t]|"")*+"')
_MOST_LINES_IN_CELL = 100


def read_tsv(stream: io.BufferedReader, path: Path, columns: Columns) -> Iterator[Sequence[str]]:
    with lines.rewindable(stream) as file:
        quoted = _written_with_quoting(_lines(file, path))
        file.seek(0)
        text = _lines(file, path)
        head = list(islice(text, HEAD_ROWS))
        if len(columns.languages) > 1 and is_filled(head) and not any("\t" in line for line in head):
            raise InputError(
                f"{path}, line 1: no tab, but a tab-separated table is expected. Name a CSV file .csv. For one file "
                f"per language, give their common prefix, as in `train` for train.{columns.languages[0]}."
            )
        text = chain(head, text)
        if quoted:
            progress.say(f"{path}: cells are quoted as a spreadsheet quotes them, so those quotes are not text.")
        rows = _parsed(text, "\t", path) if quoted else enumerate((line.split("\t") for line in text), 1)
        cure = "Add the missing tab, or remove the one inside a sentence."
        yield from (cells for _, cells in pick(rows, columns, path, str(path), cure))


def read_csv(stream: io.BufferedReader, path: Path, columns: Columns) -> Iterator[Sequence[str]]:
    text = _lines(stream, path)
    head = list(islice(text, HEAD_ROWS))
    rows: Iterator[Row]
    if declared := re.fullmatch(r'"?sep=(.)"?', head[0] if head else ""):  # Excel's way to name the separator
        rows = islice(_parsed(chain(head, text), declared[1], path), 1, None)
    else:
        rows = _parsed(chain(head, text), _separator(head, columns, path), path)
    cure = "Put quotes around a sentence that holds the separator."
    return (cells for _, cells in pick(rows, columns, path, str(path), cure))


def _lines(stream: io.BufferedReader, path: Path) -> Iterator[str]:
    lines.refuse_structured(stream, path)
    return chain.from_iterable(lines.blocks(stream, str(path)))


def _parsed(text: Iterable[str], separator: str, path: Path, strict: bool = True) -> Iterator[Row]:
    reader = csv.reader((f"{line}\n" for line in text), delimiter=separator, skipinitialspace=True, strict=strict)
    csv.field_size_limit(max(csv.field_size_limit(), lines.MOST_LINE_BYTES))  # else a cell ends at 131,072 characters
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        if "field limit" in str(error):
            raise InputError(
                f"{path}, line {line}: a cell is longer than {lines.MOST_LINE_BYTES >> 20} MB. "
                "Close its quote, or give one sentence a cell."
            ) from error
        raise InputError(
            f"{path}, line {line}: broken quoting ({error}). Close the quote, and double each one inside a cell."
        ) from error


def _separator(head: Sequence[str], columns: Columns, path: Path) -> str:
    """The one that gives a header, or else the most rows of one width."""
    scores = {}
    for separator in _SEPARATORS:
        rows = list(_parsed(head, separator, path, strict=False))
        widths = Counter(len(cells) for _, cells in rows if is_filled(cells))
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        if (header := find_header(rows, columns, str(path))) and len(rows[header[0]][1]) > 1:
            return separator
        scores[separator] = count if width > 1 else 0
    best, second = sorted(scores, key=lambda separator: -scores[separator])[:2]
    if scores[best] and scores[best] == scores[second]:
        raise InputError(f"{path}: both {best!r} and {second!r} may separate the cells. Add a header row.")
    return best


def _written_with_quoting(text: Iterator[str]) -> bool:
    """Whether a spreadsheet, pandas or Anki quoted this TSV: every quote obeys CSV's rules, and some had a cause."""
    caused = False  # a quoted cell holds a quote or a line break
    seen: set[tuple[bool, bool]] = set()  # whether a cell is quoted, and whether it holds a comma
    for line in text:
        if '"' not in line:
            if line.strip():
                seen.add((False, "," in line))
            continue
        for _ in range(_MOST_LINES_IN_CELL):
            if line.count('"') % 2:
                line += "\n" + next(text, "")
        for cell in line.split("\t"):
            if '"' in cell and not _QUOTED.fullmatch(cell):
                return False
            caused = caused or '"' in cell[1:-1] or "\n" in cell
            if cell and not cell.isdecimal():
                seen.add(('"' in cell, "," in cell))
    every_cell = all(quoted for quoted, _ in seen)
    for_commas = all(quoted == comma for quoted, comma in seen)
    return caused or (any(quoted for quoted, _ in seen) and (every_cell or for_commas))
