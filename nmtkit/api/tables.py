"""Where rows come from and go to: tables in memory for Python, files and pipes for a command."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa

from nmtkit.runtime.errors import UsageError
from nmtkit.tables import output, parquet
from nmtkit.tables.inputs import Inputs, Text
from nmtkit.tables.parquet import InMemory
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import Settings
from nmtkit.tables.summary import html_table
from nmtkit.text.languages import Asked

type Place = str | PathLike[str]
type Tables = pa.Table | Place | Sequence[pa.Table | Place] | Stream


class Stream:
    """Inputs, and the rows made from them, which stay in memory. A command's subclass writes them out instead."""

    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self._parts, self._settings = inputs, list[pa.Table](), dict[str, object]()

    def writer(self, settings: Settings) -> AbstractContextManager[output.Write]:
        self._settings = settings
        return nullcontext(self._parts.append)

    def kept(self) -> pa.Table:
        return _joined(self._parts or [pa.table({})], self._settings)

    def line_writer(self) -> Callable[[Iterable[list[str]]], None] | None:
        """What takes blocks of lines, if the output may be text."""
        return None

    def filter(
        self,
        asked: Asked,
        of_rows: Callable[[Rows], Iterable[pa.Table]],
        of_text: Callable[[Text], Iterable[list[str]]] | None,
    ) -> pa.Table:
        """Text gives text if both the filter and the output allow it. All else gives rows."""
        with self.inputs.text_or_rows(asked) as given:
            if isinstance(given, Text) and of_text and (write_lines := self.line_writer()):
                write_lines(of_text(given))
                return self.kept()
            rows = given.rows() if isinstance(given, Text) else given
            with self.writer(rows.settings) as write:
                for part in of_rows(rows):
                    write(part)
        return self.kept()


def stream(tables: Tables) -> Stream:
    if isinstance(tables, Stream):
        return tables
    given: Sequence[Any] = tables if isinstance(tables, list | tuple) else [tables]
    if not given or not all(isinstance(table, pa.Table | str | PathLike) for table in given):
        raise UsageError("Give a pyarrow table, the path of a Parquet file, or a list of those.")
    titles = [f"table {number}" if given[1:] else None for number in range(1, len(given) + 1)]
    named = zip(given, titles, strict=True)
    return Stream(Inputs([InMemory(x, title) if isinstance(x, pa.Table) else Path(x) for x, title in named]))


def read(tables: Tables, *, source_lang: str | None = None, target_lang: str | None = None) -> pa.Table:
    """One long table from several. A test set with a column for each language goes every way, unless one is named."""
    rows = stream(tables).inputs.rows(Asked(source_lang, target_lang))
    return _joined([rows.schema.empty_table(), *(part for _, part in rows.groups())], rows.settings)


def write(table: pa.Table, path: Place) -> None:
    """Write Parquet, which the commands read, or the format that the extension names: .tsv, .jsonl or .txt."""
    with output.table_writer(Path(path), None, InMemory(table).record.get("settings", {})) as put:
        put(table.replace_schema_metadata())


def strings(lines: Iterable[str]) -> list[str]:
    found = list(lines)
    if isinstance(lines, str) or not all(isinstance(line, str) for line in found):
        raise UsageError("Give a list of strings, one for each sentence.")
    return found


def _joined(parts: Iterable[pa.Table], settings: Settings) -> pa.Table:
    return pa.concat_tables(parts).replace_schema_metadata(parquet.metadata(settings=settings))


def as_html(table: pa.Table, *remarks: str) -> str:
    """For a notebook. The first column holds the labels."""

    def cell(value: Any) -> str:
        return "" if value is None else f"{value:,.2f}" if isinstance(value, float) else str(value)

    grid = [table.column_names, *([cell(value) for value in row.values()] for row in table.to_pylist())]
    return "\n".join(html_table(grid, 1, list(remarks)))
