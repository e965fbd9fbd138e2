"""The data folder that `preprocess` writes and training reads."""

import hashlib
import os
import tempfile
from collections.abc import Iterable
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
import numpy as np
import pyarrow as pa

from nmtkit import files
from nmtkit.errors import InputError
from nmtkit.ragged import Ragged
from nmtkit.tables import parquet
from nmtkit.tables.arrow import strings, where
from nmtkit.tables.parquet import Parquet
from nmtkit.text.vocabulary import FILES, Vocabulary

VERSION = 1
MANIFEST_FILE = "manifest.json"
_TOKENS = "tokens"
_ROWS_AT_ONCE = 50_000


class Counts(msgspec.Struct):
    kept: int
    dropped: dict[str, int] = {}  # by reason


class Manifest(msgspec.Struct):
    languages: tuple[str, str]
    vocabulary: str  # its fingerprint
    pieces: int
    tokens: str  # a digest of all token ids, by which a resumed run knows its data
    seed: int
    settings: dict[str, Any]
    counts: dict[str, Counts]  # by the name of each Parquet file
    version: int = VERSION


class DataFolder:
    def __init__(self, path: Path) -> None:
        if not (path / MANIFEST_FILE).exists():
            raise InputError(
                f"{path} is not a data folder: it has no {MANIFEST_FILE}. Make one with `nmtkit preprocess`."
            )
        self.path = path
        self.manifest = files.read_record(path / MANIFEST_FILE, Manifest, VERSION)
        self.languages = self.manifest.languages

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.load(self.path, self.manifest.vocabulary)

    @property
    def own_files(self) -> list[Path]:
        names = MANIFEST_FILE, _TOKENS, *FILES, *(f"{name}.parquet" for name in self.manifest.counts)
        return [self.path / name for name in names]

    def has(self, name: str) -> bool:
        return name in self.manifest.counts and (self.path / f"{name}.parquet").exists()

    @property
    def has_mono(self) -> bool:
        return all(self.has(f"mono.{language}") for language in self.languages)

    def require_mono(self, purpose: str) -> None:
        if missing := [language for language in self.languages if not self.has(f"mono.{language}")]:
            raise InputError(
                f"{purpose} needs monolingual text, and {self.path} has none in {' or '.join(missing)}. "
                f"Preprocess with --mono {missing[0]}=FILE, or with --unpair to make it from the pairs."
            )

    def text(self, name: str, language: str, most: int) -> list[str]:
        """The lines of one file, or a fixed sample of them."""
        total = self.manifest.counts[name].kept
        wanted = np.zeros(total, bool)
        wanted[self._order(total)[:most]] = True
        path, lines, done = self.path / f"{name}.parquet", [], 0
        table = Parquet.open(path)
        if sum(table.sizes) != total:
            raise InputError(f"{path} was changed after it was made. Run `nmtkit preprocess` again.")
        for block in table.blocks([language]):
            lines += strings(where(block, wanted[done : done + len(block)]), language)
            done += len(block)
        return lines

    def held_out(self, most: int) -> tuple[list[list[str]], bool]:
        """Validation text in each language, and whether it is parallel."""
        names = ["valid" if self.has("valid") else f"valid.{language}" for language in self.languages]
        if not all(map(self.has, names)):
            raise InputError(f"{self.path} has lost its validation text. Run `nmtkit preprocess` again.")
        return [self.text(*which, most) for which in zip(names, self.languages, strict=True)], self.has("valid")

    def mono(self) -> list[Ragged]:
        return [self._tokens(f"mono.{language}") for language in self.languages]

    def pairs(self, count: int = 0) -> list[Ragged]:
        """Both sides of the parallel text, or of a sample of it. Each smaller sample lies inside the larger."""
        if not self.has("train"):
            raise InputError(
                f"{self.path} has no parallel text. Use --method unsupervised, or preprocess with --train."
            )
        sides = [self._tokens(f"train.{language}") for language in self.languages]
        if count > len(sides[0]):
            raise InputError(f"--pairs {count} is more than {self.path} holds. Use at most {len(sides[0])}.")
        if not count:
            return sides
        rows = self._order(len(sides[0]))[:count]
        return [_sample(side, rows) for side in sides]

    def _order(self, count: int) -> np.ndarray:
        return np.random.default_rng(self.manifest.seed).permutation(count)

    def _tokens(self, name: str) -> Ragged:
        try:
            return Ragged(*(np.load(path, mmap_mode="r").view(np.ndarray) for path in _token_files(self.path, name)))
        except (ValueError, EOFError) as error:
            raise InputError(f"{self.path / _TOKENS / name}.npy is damaged. Run `nmtkit preprocess` again.") from error


def _token_files(folder: Path, name: str) -> tuple[Path, Path]:
    return folder / _TOKENS / f"{name}.npy", folder / _TOKENS / f"{name}.offsets.npy"


def _sample(side: Ragged, rows: np.ndarray) -> Ragged:
    """Like `side.take`, but mapped from a temporary file."""
    lengths = side.offsets[rows + 1] - side.offsets[rows]
    with tempfile.TemporaryFile() as file:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            file.write(side.take(rows[start : start + _ROWS_AT_ONCE]).values.astype(side.values.dtype).data)
        file.flush()
        return Ragged.from_lengths(np.memmap(file, side.values.dtype, "r").view(np.ndarray), lengths)


def write_tokens(folder: Path, name: str, blocks: Iterable[Ragged]) -> bytes:
    """Write one language's ids, and return their digest."""
    with ExitStack() as stack:
        values, offsets = (_ArrayFile(stack.enter_context(files.writing(path))) for path in _token_files(folder, name))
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


def write_text(folder: Path, name: str, blocks: Iterable[pa.Table], **record: Any) -> None:
    with parquet.writer(folder / f"{name}.parquet", name=name, **record) as write:
        for block in blocks:
            write(block)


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
