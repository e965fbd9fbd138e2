"""Excel workbooks, whose cells are read as the text that they show."""

import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

lazy import openpyxl  # takes a tenth of a second, which only workbooks should pay

from nmtkit.runtime import progress
from nmtkit.runtime.errors import InputError
from nmtkit.tables import lines
from nmtkit.tables.columns import HEAD_ROWS, Columns, Row, find_header, is_filled, pick

MOST_BYTES = 1 << 30  # unpacked
MOST_ROWS = 1 << 20  # as in Excel
_ESCAPE = re.compile(r"_x(00[01][0-9A-Fa-f])_")  # how a control character is stored


@dataclass
class _Lost:
    """A cell that the spreadsheet turned into a date, an error or a formatted number."""

    place: str
    value: Any


def read(stream: io.BufferedReader, path: Path, columns: Columns) -> Iterator[Sequence[str]]:
    try:
        with lines.rewindable(stream) as file, warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions, which hold no text
            if sum(member.file_size for member in zipfile.ZipFile(file).infolist()) > MOST_BYTES:
                raise InputError(f"{path} unpacks to more than {MOST_BYTES >> 30} GB. Save it as CSV.")
            book = openpyxl.load_workbook(file, read_only=True, data_only=True, keep_links=False)
            for sheet in _sheets(book.worksheets, path, columns):
                name = f"{path}, sheet {sheet.title}"
                for _, cells in pick(_rows(sheet, path), columns, path, name, None):
                    if lost := next((cell for cell in cells if isinstance(cell, _Lost)), None):
                        raise InputError(
                            f"{name}, cell {lost.place}: the spreadsheet has turned its text into {lost.value}. "
                            "Format the cell as text and type it again, or save the sheet as CSV."
                        )
                    yield cells
    except (zipfile.BadZipFile, zlib.error, KeyError, SyntaxError, ValueError) as error:
        raise InputError(f"{path} is damaged, locked by a password, or not an .xlsx file. Save it again.") from error


def _sheets(sheets: Sequence[Any], path: Path, columns: Columns) -> list[Any]:
    """Every visible sheet that has the header, or else the only one that holds anything."""
    shown = [sheet for sheet in sheets if sheet.sheet_state == "visible"]
    used = [sheet for sheet in shown if any(is_filled(cells) for _, cells in _rows(sheet, path))]
    headed = [sheet for sheet in used if find_header(list(islice(_rows(sheet, path), HEAD_ROWS)), columns, str(path))]
    if len(used) > 1 and not headed:
        raise InputError(
            f"{path} has the sheets {', '.join(sheet.title for sheet in used)}, and none has a header for "
            f"{' and '.join(columns.languages)}. Name the headers with --columns, or keep one sheet."
        )
    if len(sheets) > 1 and headed:
        progress.say(f"{path}: of {len(sheets)} sheets, reading {', '.join(sheet.title for sheet in headed)}.")
    return headed or used


def _rows(sheet: Any, path: Path) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs record a wrong size, which would cut rows off
    for line, cells in enumerate(sheet.iter_rows(), 1):
        if line > MOST_ROWS:
            raise InputError(f"{path}, sheet {sheet.title}: more than {MOST_ROWS:,} rows. Save it as CSV.")
        yield line, [_shown(cell) for cell in cells]


def _shown(cell: Any) -> str | _Lost:
    value = cell.value
    if value is None:
        return ""
    if cell.data_type == "b":
        return str(value).upper()
    if isinstance(value, str) and cell.data_type != "e":
        return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), value)
    if cell.data_type == "n":
        if cell.number_format in ("General", "@"):
            return f"{value:.15g}"
        if isinstance(value, int) and set(cell.number_format) == {"0"}:
            return str(value).zfill(len(cell.number_format))
    return _Lost(cell.coordinate, value)
