"""Tables put aside on disk, so that text can be read several times while memory stays flat."""

import os
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path

import pyarrow as pa

_IN_MEMORY_BYTES = 1 << 20
_OPTIONS = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)


class Spool:
    """A list of tables in a file that has no name, so it is gone however the program ends."""

    def __init__(self, tables: Iterable[pa.Table] = (), folder: Path | None = None) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, dir=str(folder) if folder else None)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._ends = [0]
        self.sizes: list[int] = []  # in rows
        for table in tables:
            self.append(table)

    def append(self, table: pa.Table) -> None:
        buffer = pa.BufferOutputStream()
        with pa.ipc.new_stream(buffer, table.schema, options=_OPTIONS) as writer:
            writer.write_table(table)
        self._file.seek(0, os.SEEK_END)
        self._file.write(buffer.getvalue())
        self._ends.append(self._file.tell())
        self.sizes.append(len(table))

    def __getitem__(self, number: int) -> pa.Table:
        self._file.seek(self._ends[number])
        return pa.ipc.open_stream(self._file.read(self._ends[number + 1] - self._ends[number])).read_all()

    def __iter__(self) -> Iterator[pa.Table]:
        return map(self.__getitem__, range(len(self.sizes)))
