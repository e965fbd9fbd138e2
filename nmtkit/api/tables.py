"""Tables in memory, to and from the long table that the library works on."""

import json
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from nmtkit.runtime.errors import UsageError
from nmtkit.tables import opening, output, parquet
from nmtkit.tables.output import Write
from nmtkit.tables.parquet import Parquet
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import Settings
from nmtkit.text import languages

type Place = str | PathLike[str]
type Tables = pa.Table | Place | Sequence[pa.Table | Place] | Stream
_ALONE = "the table"


class Stream(ABC):
    """Where rows come from and go to. A command's are files and pipes, which it holds a group at a time."""

    @property
    @abstractmethod
    def is_unlabelled(self) -> bool:
        """Whether the text does not say what languages it is in."""

    @abstractmethod
    def rows(self, source_lang: str | None, target_lang: str | None, replaced: Sequence[str] = ()) -> Rows: ...

    @abstractmethod
    def writer(self, settings: Settings) -> AbstractContextManager[Write | None]: ...

    def kept(self) -> pa.Table:
        """The rows written, if they stayed in memory."""
        return pa.table({})


class _InMemory(Stream):
    def __init__(self, tables: Sequence[Any]) -> None:
        self._tables, self._parts, self._settings = tables, list[pa.Table](), dict[str, Any]()
        if not tables or not all(isinstance(table, pa.Table | str | PathLike) for table in tables):
            raise UsageError("Give a pyarrow table, the path of a Parquet file, or a list of those.")

    @property
    def is_unlabelled(self) -> bool:
        return any(
            opening.is_unlabelled(x.schema) if isinstance(x, pa.Table) else opening.is_unlabelled_file(Path(x))
            for x in self._tables
        )

    def rows(self, source_lang: str | None, target_lang: str | None, replaced: Sequence[str] = ()) -> Rows:
        opened = [
            _open(table, f"table {number}" if self._tables[1:] else _ALONE, source_lang, target_lang)
            for number, table in enumerate(self._tables, 1)
        ]
        return Rows.merge(opened, replaced).select(source_lang, target_lang)

    @contextmanager
    def writer(self, settings: Settings) -> Iterator[Write]:
        self._settings = settings
        yield self._parts.append

    def kept(self) -> pa.Table:
        return joined(self._parts, self._settings)


def stream(tables: Tables) -> Stream:
    if isinstance(tables, Stream):
        return tables
    return _InMemory(tables if isinstance(tables, list | tuple) else [tables])


def read(tables: Tables, *, source_lang: str | None = None, target_lang: str | None = None) -> pa.Table:
    """One long table from several. A test set with a column for each language goes both ways, unless one is named."""
    rows = stream(tables).rows(source_lang, target_lang)
    return joined([rows.schema.empty_table(), *(part for _, part in rows.groups())], rows.settings)


def write(table: pa.Table, path: Place) -> None:
    """Write Parquet, which the commands read, or the format that the extension names: .tsv, .jsonl or .txt."""
    with output.table_writer(Path(path), None, _settings(table)) as put:
        put(table.replace_schema_metadata())


def joined(parts: Iterable[pa.Table], settings: Settings) -> pa.Table:
    return pa.concat_tables(parts).replace_schema_metadata(parquet.metadata(settings=settings))


def strings(lines: Iterable[str]) -> list[str]:
    found = list(lines)
    if isinstance(lines, str) or not all(isinstance(line, str) for line in found):
        raise UsageError("Give a list of strings, one for each sentence.")
    return found


def _settings(table: pa.Table) -> Settings:
    (key,) = parquet.metadata()
    return json.loads((table.schema.metadata or {}).get(key, "{}")).get("settings", {})


def _open(table: Any, name: str, source: str | None, target: str | None) -> Rows:
    if not isinstance(table, pa.Table):
        return opening.from_parquet(Parquet.open(Path(table)), source, target)
    if opening.is_long(table.schema):
        direction = languages.named_direction(source, target)
        (keyed,) = opening.with_keys([table.replace_schema_metadata()], direction, None if name == _ALONE else name)
        return Rows.of(keyed, name, _settings(table))
    with tempfile.TemporaryDirectory() as folder:  # a column for each language, read just as a file of them is
        pq.write_table(table, path := Path(folder, "table.parquet"))
        file = Parquet.open(path)
        file.name = name
        return opening.from_parquet(file, source, target)
