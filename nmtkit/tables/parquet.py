"""Parquet files, from disk or a pipe, and the nmtkit record in their metadata."""

import io
import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from nmtkit import files
from nmtkit.errors import InputError
from nmtkit.tables import lines
from nmtkit.tables.arrow import strings

VERSION = 1
_RECORD = b"nmtkit"


class Parquet:
    """An open table that is read a row group at a time."""

    def __init__(self, stream: io.BufferedReader, path: Path) -> None:
        self.path = path
        self.name = files.display(path)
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
        try:
            self._file = pq.ParquetFile(source)
        except (pa.ArrowInvalid, OSError) as error:
            raise self._damaged() from error
        self.schema: pa.Schema = self._file.schema_arrow
        self.record: dict[str, Any] = json.loads((self._file.metadata.metadata or {}).get(_RECORD, "{}"))
        files.check_version(self.name, self.record.get("version", VERSION), VERSION)

    @staticmethod
    def open(path: Path) -> "Parquet":
        with lines.reading(path) as stream:
            return Parquet(stream, path)

    @property
    def parts(self) -> int:
        return self._file.num_row_groups

    def part(self, number: int, columns: Sequence[str] | None = None) -> pa.Table:
        try:
            return self._file.read_row_group(number, columns).replace_schema_metadata()
        except (pa.ArrowInvalid, OSError) as error:
            raise self._damaged() from error

    def read(self, columns: Sequence[str] | None = None) -> pa.Table:
        empty = self.schema.empty_table().select(columns or self.schema.names).replace_schema_metadata()
        return pa.concat_tables([empty, *(self.part(number, columns) for number in range(self.parts))])

    def strings(self, column: str) -> Iterator[str]:
        for number in range(self.parts):
            yield from strings(self.part(number, [column]), column)

    def _damaged(self) -> InputError:
        return InputError(f"{self.name} is a cut-off or damaged Parquet table. Make it again.")


def metadata(**record: Any) -> dict[bytes, bytes]:
    return {_RECORD: json.dumps({"version": VERSION, **record}).encode()}


def write(path: Path, table: pa.Table, **record: Any) -> None:
    with files.writing(path) as file:
        pq.write_table(table.replace_schema_metadata(metadata(**record)), file, compression="zstd")
