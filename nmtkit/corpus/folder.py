"""The data folder that `preprocess` writes and training reads."""

import tempfile
from collections.abc import Sequence
from functools import cached_property
from itertools import combinations
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from nmtkit.ragged import Ragged
from nmtkit.runtime import files
from nmtkit.runtime.errors import InputError
from nmtkit.tables.arrow import strings, where
from nmtkit.tables.parallel import Pair
from nmtkit.tables.parquet import Parquet
from nmtkit.text.vocabulary import FILES, Vocabulary

VERSION = 2
MANIFEST_FILE = "manifest.json"
_TOKENS = "tokens"
_ROWS_AT_ONCE = 50_000


class Counts(msgspec.Struct):
    kept: int
    dropped: dict[str, int] = {}  # by reason


class Manifest(msgspec.Struct):
    languages: tuple[str, ...]  # sorted
    vocabulary: str  # its fingerprint
    pieces: int  # the vocabulary's size
    tokens: str  # a digest of all token ids, by which a resumed run knows its data
    seed: int
    settings: dict[str, Any]
    counts: dict[str, Counts]  # by the name of each Parquet file
    version: int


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

    @property
    def pairs(self) -> list[Pair]:
        """Those that have training text."""
        return self._pairs_with("train")

    @property
    def valid_pairs(self) -> list[Pair]:
        return self._pairs_with("valid")

    @property
    def monolingual(self) -> list[str]:
        """The languages that have monolingual text."""
        return [language for language in self.languages if self._has(f"mono.{language}")]

    def name(self, kind: str, pair: Pair) -> str:
        return file_name(kind, pair, self.languages)

    def size(self, name: str) -> int:
        return self.manifest.counts[name].kept

    def require_monolingual(self, languages: Sequence[str], purpose: str) -> None:
        if missing := [language for language in languages if language not in self.monolingual]:
            raise InputError(
                f"{purpose} needs monolingual text, and {self.path} has none in {' or '.join(missing)}. "
                f"Preprocess with --mono {missing[0]}=FILE, or with --unpair to make it from the pairs."
            )

    def require_pairs(self, count: int, pairs: Sequence[Pair]) -> None:
        if count > (most := max((self.size(self.name("train", pair)) for pair in pairs), default=0)):
            raise InputError(f"--pairs {count} is more than {self.path} holds. Use at most {most}.")

    def main_text(self, language: str) -> str:
        """The name of a language's monolingual text, or else of its largest parallel text."""
        if language in self.monolingual:
            return f"mono.{language}"
        if names := [self.name("train", pair) for pair in self.pairs if language in pair]:
            return max(names, key=self.size)
        raise InputError(f"{self.path} has no training text in {language}. Preprocess with --mono {language}=FILE.")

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

    def valid(self, pair: Pair, most: int) -> list[list[str]]:
        """Both sides of a pair's validation text."""
        return [self.text(self.name("valid", pair), language, most) for language in pair]

    def held_out(self, language: str, most: int) -> list[str]:
        """Validation text in one language, parallel or not."""
        names = [self.name("valid", pair) for pair in self.valid_pairs if language in pair] + [f"valid.{language}"]
        if not self._has(names[0]):
            raise InputError(f"{self.path} has lost its validation text. Run `nmtkit preprocess` again.")
        return self.text(names[0], language, most)

    def tokens(self, name: str, language: str, most: int = 0) -> Ragged:
        """The ids of one file, or of the sample that `text` gives. Each smaller sample lies inside the larger."""
        paths = token_files(self.path, name, language)
        try:
            whole = Ragged(*(np.load(path, mmap_mode="r").view(np.ndarray) for path in paths))
        except (ValueError, EOFError) as error:
            raise InputError(f"{paths[0]} is damaged. Run `nmtkit preprocess` again.") from error
        return _sample(whole, self._order(len(whole))[:most]) if most else whole

    def _has(self, name: str) -> bool:
        return name in self.manifest.counts and (self.path / f"{name}.parquet").exists()

    def _pairs_with(self, kind: str) -> list[Pair]:
        return [pair for pair in combinations(self.languages, 2) if self._has(self.name(kind, pair))]

    def _order(self, count: int) -> np.ndarray:
        return np.random.default_rng(self.manifest.seed).permutation(count)


def version_for(languages: Sequence[str]) -> int:
    """The oldest format that holds them, so that earlier releases still read a folder of two languages."""
    return 1 if len(languages) == 2 else 2


def file_name(kind: str, held: Sequence[str], languages: Sequence[str]) -> str:
    """Of text in a pair or in one language: `train.de-en`, `mono.de`. A file with all `languages` names none."""
    return kind if len(held) == len(languages) else f"{kind}.{'-'.join(sorted(held))}"


def token_files(folder: Path, name: str, language: str) -> tuple[Path, Path]:
    stem = name if name.startswith("mono.") else f"{name}.{language}"
    return folder / _TOKENS / f"{stem}.npy", folder / _TOKENS / f"{stem}.offsets.npy"


def _sample(side: Ragged, rows: np.ndarray) -> Ragged:
    """Like `side.take`, but mapped from a temporary file."""
    lengths = side.offsets[rows + 1] - side.offsets[rows]
    with tempfile.TemporaryFile() as file:
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            file.write(side.take(rows[start : start + _ROWS_AT_ONCE]).values.astype(side.values.dtype).data)
        file.flush()
        return Ragged.from_lengths(np.memmap(file, side.values.dtype, "r").view(np.ndarray), lengths)
