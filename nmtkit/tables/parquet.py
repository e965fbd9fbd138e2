"""Parquet files, from disk or a pipe, and the nmtkit record in their metadata."""

import io
import json
import shutil
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from nmtkit.runtime import files
from nmtkit.runtime.errors import InputError
from nmtkit.tables import lines

VERSION = 1
BLOCK_ROWS = 8192
_RECORD = b"nmtkit"
_NESTED = "translation"


class Parquet:
    """An open table that is read a part at a time."""

    def __init__(self, stream: io.BufferedReader, path: Path) -> None:
        self.name, self.title = files.display(path), lines.set_name(path)  # for messages, and for its rows
        if not stream.peek(1):
            raise InputError(f"{self.name} is empty, but a Parquet table is expected. Did the step before it fail?")
        if not lines.is_parquet(stream):
            raise InputError(
                f"{self.name} is not a Parquet table; it looks like text. "
                "Give plain files with --source, --hypothesis and --reference."
            )
        source: Any = path
        if path == files.STANDARD or not path.is_file() or lines.uncompressed(path) != path:
            source = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this table)
            shutil.copyfileobj(stream, source)  # Parquet is read from its end, which a pipe does not allow
        with self._undamaged():
            self._file = pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False)
        self.schema: pa.Schema = self._file.schema_arrow
        self.record: dict[str, Any] = json.loads((self._file.metadata.metadata or {}).get(_RECORD, "{}"))
        files.check_version(self.name, self.record.get("version", VERSION), VERSION)

    @staticmethod
    def open(path: Path) -> Parquet:
        with lines.reading(path) as stream:
            return Parquet(stream, path)

    @property
    def sizes(self) -> list[int]:
        """The number of rows in each row group."""
        return [self._file.metadata.row_group(number).num_rows for number in range(self._file.num_row_groups)]

    def part(self, number: int, columns: Sequence[str] | None = None) -> pa.Table:
        with self._undamaged():
            return self._file.read_row_group(number, columns).replace_schema_metadata()

    def blocks(self, columns: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """A few thousand rows at a time, however large the row groups are."""
        with self._undamaged():
            for number in range(self._file.num_row_groups):  # asked for all at once, the reader keeps what it read
                for batch in self._file.iter_batches(BLOCK_ROWS, [number], columns):
                    yield pa.table(batch).replace_schema_metadata()

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        empty = self.schema.empty_table().select(columns or self.schema.names).replace_schema_metadata()
        return pa.concat_tables([empty, *self.blocks(columns)])

    @contextmanager
    def _undamaged(self) -> Iterator[None]:
        try:
            yield
        except (pa.ArrowInvalid, OSError) as error:
            raise InputError(f"{self.name} is a cut-off or damaged Parquet table. Make it again.") from error


class InMemory:
    """A pyarrow table that is read as a `Parquet` is."""

    def __init__(self, table: pa.Table, title: str | None = None) -> None:
        self.name, self.title, self.schema = title or "the table", title, table.schema
        self.record: dict[str, Any] = json.loads((table.schema.metadata or {}).get(_RECORD, "{}"))
        self._parts = [table.replace_schema_metadata().slice(n, BLOCK_ROWS) for n in range(0, len(table), BLOCK_ROWS)]
        self.sizes = [len(part) for part in self._parts]

    def part(self, number: int, columns: Sequence[str] | None = None) -> pa.Table:
        return self._parts[number].select(columns or self.schema.names)

    def blocks(self) -> Iterator[pa.Table]:
        return iter(self._parts)


def translations(schema: pa.Schema) -> list[pa.Field]:
    """The languages inside Hugging Face's `translation` column, if there is one."""
    return [
        inner
        for column in schema
        if column.name == _NESTED and pa.types.is_struct(column.type)
        for inner in column.type
    ]


def flattened(table: pa.Table) -> pa.Table:
    """Put those languages first, as columns of their own."""
    if not translations(table.schema):
        return table
    inner = dict(zip(table[_NESTED].type.names, table[_NESTED].flatten(), strict=True))
    return pa.table(inner | {name: table[name] for name in table.column_names if name not in (_NESTED, *inner)})


def metadata(**record: Any) -> dict[bytes, bytes]:
    return {_RECORD: json.dumps({"version": VERSION, **record}).encode()}


@contextmanager
def writer(path: Path, **record: Any) -> Iterator[Callable[[pa.Table], None]]:
    """Yield a function that takes a table part by part. `record` is read at the end, so it may grow meanwhile."""
    with files.writing(path) as file, ExitStack() as stack:
        opened = None

        def write_part(table: pa.Table) -> None:
            nonlocal opened
            opened = opened or stack.enter_context(pq.ParquetWriter(file, table.schema, compression="zstd"))
            opened.write_table(table)

        yield write_part
        if opened:
            opened.add_key_value_metadata(metadata(**record))


def write(path: Path, table: pa.Table, **record: Any) -> None:
    with writer(path, **record) as write_part:
        write_part(table.replace_schema_metadata())
