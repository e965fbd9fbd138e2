"""Writing the long table as Parquet, TSV, JSON Lines or text, or showing it in a terminal."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
lazy from rich.console import Console
lazy from rich.table import Table

from nmtkit.runtime import files
from nmtkit.runtime.errors import UsageError
from nmtkit.tables import arrow, lines, parquet
from nmtkit.tables.schema import Settings

type Write = Callable[[pa.Table], None]
_BY_SUFFIX = {".tsv": "tsv", ".jsonl": "jsonl", ".txt": "text", ".parquet": "parquet"}
_ONLY_READ = (".csv", ".xlsx", ".json", ".tmx", ".sgm", ".xml")
_ESCAPES = {"\\": r"\\", "\t": r"\t", "\n": r"\n", "\r": r"\r"}
_UNESCAPES = {escape: sign for sign, escape in _ESCAPES.items()}
_VIEW = ("step", "id", "rank", "perturbation", "source", "hypothesis", "reference")
_VIEW_ROWS = 40


def named_format(path: Path, asked: str | None) -> str | None:
    """The format that `--format` or else the file's extension names."""
    if not asked and lines.suffix(path) in _ONLY_READ:
        raise UsageError(
            f"{path}: {lines.suffix(path)} files are not written. Use {', '.join(_BY_SUFFIX)}, or --format."
        )
    return asked or _BY_SUFFIX.get(lines.suffix(path))


@contextmanager
def table_writer(path: Path, asked: str | None, settings: Settings, text_column: str = "hypothesis") -> Iterator[Write]:
    """Yield a function that takes the table part by part. `settings` is read at the end, so it may grow meanwhile."""
    chosen = named_format(path, asked)
    if path == files.STANDARD and sys.stdout.isatty() and chosen in (None, "parquet"):
        if chosen:
            raise UsageError("Parquet is not written to a terminal. Use -o FILE or a pipe.")
        writer = _view()
    elif chosen in (None, "parquet"):
        writer = parquet.writer(path, settings=settings)
    else:
        writer = _lines(path, chosen or "text", text_column)
    with writer as write:
        yield write


@contextmanager
def _lines(path: Path, chosen: str, text_column: str) -> Iterator[Write]:
    with lines.writing(path) as file:
        started = False

        def write(table: pa.Table) -> None:
            nonlocal started
            if chosen == "text":
                text = [one_line(cell) for cell in arrow.strings(table, text_column)]
            elif chosen == "jsonl":
                text = [json.dumps(row, ensure_ascii=False, default=str) for row in table.to_pylist()]
            else:
                header = [] if started else [table.column_names]
                text = [tsv_line(row) for row in (*header, *(row.values() for row in table.to_pylist()))]
            started = True
            file.write(lines.encode(text))
            file.flush()

        yield write


@contextmanager
def _view() -> Iterator[Write]:
    shown: list[dict[str, Any]] = []
    total = 0

    def write(table: pa.Table) -> None:
        nonlocal total
        columns = [name for name in _VIEW if name in table.column_names] or table.column_names
        shown.extend(table.select(columns).slice(0, _VIEW_ROWS - len(shown)).to_pylist())
        total += len(table)

    yield write
    caption = f"The first {len(shown)} of {total:,} rows. Use -o FILE to keep them all." if total > len(shown) else None
    view = Table(*(shown[0] if shown else ()), caption=caption, box=None)
    for row in shown:
        view.add_row(*(printable("" if cell is None else str(cell)) for cell in row.values()))
    Console(markup=False, emoji=False, highlight=False).print(view)


def one_line(text: str) -> str:
    return text.replace("\r\n", " ").replace("\n", " ")


def printable(text: str) -> str:
    """Show control characters, which a terminal would otherwise obey."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def tsv_line(cells: Any) -> str:
    """Quotes are text; a backslash, tab or line break is escaped with a backslash."""
    texts = ("" if cell is None else json.dumps(cell) if isinstance(cell, list | bool) else str(cell) for cell in cells)
    return "\t".join(re.sub(r"[\\\t\n\r]", lambda found: _ESCAPES[found[0]], text) for text in texts)


def tsv_cells(line: str) -> list[str]:
    return [re.sub(r"\\[\\tnr]", lambda found: _UNESCAPES[found[0]], cell) for cell in line.split("\t")]
