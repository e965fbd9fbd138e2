"""Writing a data folder's files, and putting the finished folder in place."""

import hashlib
import os
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from nmtkit.corpus.folder import MANIFEST_FILE, DataFolder, token_files
from nmtkit.ragged import Ragged
from nmtkit.runtime import files
from nmtkit.runtime.errors import InputError
from nmtkit.tables import parquet
from nmtkit.text.languages import Direction


def write_tokens(folder: Path, name: str, language: str, blocks: Iterable[Ragged]) -> bytes:
    """Write one language's ids, and return their digest."""
    with ExitStack() as stack:
        values, offsets = (
            _ArrayFile(stack.enter_context(files.writing(path))) for path in token_files(folder, name, language)
        )
        offsets.append(np.zeros(1, np.int64))
        for block in blocks:
            offsets.append(block.offsets[1:] + values.length)
            values.append(block.values)
    return values.digest.digest() + offsets.digest.digest()


class _ArrayFile:
    """A NumPy file that grows. NumPy pads its header so that the length can be rewritten in place."""

    def __init__(self, file: BinaryIO) -> None:
        self.file, self.length, self.digest = file, 0, hashlib.sha256()

    def append(self, values: np.ndarray) -> None:
        self.length += len(values)
        self.file.seek(0)
        header = {"descr": values.dtype.str, "fortran_order": False, "shape": (self.length,)}
        np.lib.format.write_array_header_1_0(self.file, header)
        self.file.seek(0, os.SEEK_END)
        self.file.write(values.data)
        self.digest.update(values.data)


def write_text(folder: Path, name: str, blocks: Iterable[pa.Table], direction: Direction | None = None) -> int:
    """Write a table, and return its number of rows."""
    rows = 0
    with parquet.writer(folder / f"{name}.parquet", name=name, direction=direction) as write:
        for block in blocks:
            write(block)
            rows += len(block)
    return rows


def replaceable(place: Path) -> list[Path]:
    """What an earlier `preprocess` wrote at `place`. A folder of other files is refused."""
    if (place / MANIFEST_FILE).exists():
        return DataFolder(place).own_files
    if place.exists() and (not place.is_dir() or any(not entry.name.startswith(".") for entry in place.iterdir())):
        raise InputError(f"{place} exists and is not a data folder. Give -o a new or empty folder.")
    return []


def publish(staged: Path, place: Path) -> None:
    """Put a finished folder in place of an earlier one, keeping any files that the user added to that."""
    stale = replaceable(place)
    if not place.exists():
        staged.rename(place)
        return
    for path in stale:  # the manifest goes first and comes back last
        files.remove(path)
    for entry in sorted(staged.iterdir(), key=lambda entry: entry.name == MANIFEST_FILE):
        entry.replace(place / entry.name)
