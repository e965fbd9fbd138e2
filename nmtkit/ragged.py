"""Many integer sequences in one flat array, so that work on sentences needs no Python loop."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, pairwise

import numpy as np


@dataclass(frozen=True)
class Ragged:
    values: np.ndarray
    offsets: np.ndarray  # row i is values[offsets[i]:offsets[i + 1]]

    @staticmethod
    def from_lengths(values: np.ndarray, lengths: np.ndarray) -> Ragged:
        return Ragged(values, np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]))

    @staticmethod
    def from_rows(rows: Sequence[Sequence[int]]) -> Ragged:
        lengths = np.fromiter(map(len, rows), np.int64, len(rows))
        return Ragged.from_lengths(np.fromiter(chain.from_iterable(rows), np.int64), lengths)

    @staticmethod
    def from_padded(padded: np.ndarray, lengths: np.ndarray) -> Ragged:
        return Ragged.from_lengths(padded[np.arange(padded.shape[1]) < lengths[:, None]], lengths)

    @staticmethod
    def concatenate(parts: Iterable[Ragged]) -> Ragged:
        values, lengths = zip(*((part.values, part.lengths) for part in parts), strict=True)
        return Ragged.from_lengths(np.concatenate(values), np.concatenate(lengths))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, row: int) -> np.ndarray:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    def __iter__(self) -> Iterator[list[int]]:
        values = self.values.tolist()
        return (values[start:end] for start, end in pairwise(self.offsets.tolist()))

    @cached_property
    def lengths(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def rows(self) -> np.ndarray:
        """The row of each value."""
        return np.repeat(np.arange(len(self)), self.lengths)

    @property
    def positions(self) -> np.ndarray:
        """The place of each value within its row."""
        return np.arange(len(self.values)) - np.repeat(self.offsets[:-1], self.lengths)

    def with_values(self, values: np.ndarray) -> Ragged:
        return Ragged(values, self.offsets)

    def take(self, rows: np.ndarray) -> Ragged:
        starts = self.offsets[rows]
        lengths = self.offsets[rows + 1] - starts
        index = np.arange(lengths.sum()) + np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
        return Ragged.from_lengths(np.asarray(self.values[index], np.int64), lengths)

    def keep(self, mask: np.ndarray) -> Ragged:
        """Drop the values where `mask` is false; every row stays."""
        return Ragged(self.values[mask], np.concatenate([[0], np.cumsum(mask)])[self.offsets])

    def expand(self, table: Ragged) -> Ragged:
        """Replace each value by the row of `table` that it names."""
        parts = table.take(self.values)
        return Ragged(parts.values, parts.offsets[self.offsets])

    def prepend(self, value: int) -> Ragged:
        return Ragged.from_lengths(np.insert(self.values, self.offsets[:-1], value), self.lengths + 1)

    def append(self, value: int) -> Ragged:
        return Ragged.from_lengths(np.insert(self.values, self.offsets[1:], value), self.lengths + 1)

    def padded(self, fill: int, width: int | None = None) -> np.ndarray:
        width = int(self.lengths.max(initial=0)) if width is None else width
        padded = np.full((len(self), width), fill, np.int64)
        padded[np.arange(width) < self.lengths[:, None]] = self.values
        return padded


def numbered[Item: Hashable](rows: Sequence[Sequence[Item]]) -> tuple[Ragged, list[Item]]:
    """Number the distinct items of `rows` in order of appearance; return the numbered rows and the items."""
    flat = list(chain.from_iterable(rows))
    items = list(dict.fromkeys(flat))
    numbers = dict(zip(items, range(len(items)), strict=True))
    values = np.fromiter(map(numbers.__getitem__, flat), np.int64, len(flat))
    return Ragged.from_lengths(values, np.fromiter(map(len, rows), np.int64, len(rows))), items


def ranked(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`np.unique` with its inverse, which overwrites `keys`. Sorting a key and its place as one integer is faster."""
    shift = len(keys).bit_length()
    if not len(keys) or int(keys.max()).bit_length() + shift > 63:
        return np.unique(keys, return_inverse=True)
    keys <<= shift
    keys |= np.arange(len(keys))
    keys.sort()
    places = keys & ((1 << shift) - 1)
    keys >>= shift
    starts = np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1]]))
    distinct = keys[starts]
    keys[places] = np.repeat(np.arange(len(starts)), np.diff(starts, append=len(keys)))
    return distinct, keys


def length_batches(lengths: np.ndarray, budget: int) -> list[np.ndarray]:
    """Sort rows by length and cut them into batches of at most `budget` padded items, or of one row."""
    order = np.argsort(lengths, kind="stable")
    ordered = np.maximum(lengths[order], 1)
    batches, start = [], 0
    while start < len(order):
        window = ordered[start : start + max(1, budget // ordered[start])]
        size = max(1, int(np.searchsorted(window * np.arange(1, len(window) + 1), budget, side="right")))
        batches.append(order[start : start + size])
        start += size
    return batches
