"""What spelling says about words: their stems, and how alike they look within a language or across scripts."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from anyascii import anyascii
from torch import Tensor
from torch.nn import functional as F

from nmtkit.ragged import Ragged, numbered
from nmtkit.runtime.device import upload

_STEM = 4
_BLOCK = 2048


def stems(words: Sequence[str]) -> np.ndarray:
    """A number for each word's first letters, in order of appearance."""
    return numbered([[word[:_STEM] for word in words]])[0].values


def across(words: Sequence[str], others: Sequence[str], device: torch.device) -> Iterator[Tensor]:
    """Blocks of [word, other]: the cosine of the sets of 2- and 3-grams, once both are in Latin letters."""
    grams = _grams([anyascii(word).lower() or word for word in (*words, *others)], (2, 3))
    return _cosines(grams, np.ones(len(grams.values)), len(words), device)


def within(words: Sequence[str], others: Sequence[str], device: torch.device) -> Iterator[Tensor]:
    """Likewise in one language, where rare n-grams count for more, since they tell a word's family."""
    grams = _grams([*words, *others], (2, 3, 4))
    return _cosines(grams, np.log((1 + len(grams)) / np.bincount(grams.values))[grams.values], len(words), device)


def _grams(words: Sequence[str], sizes: Sequence[int]) -> Ragged:
    marked = (f"<{word}>" for word in words)
    return numbered([list({w[i : i + n]: 0 for n in sizes for i in range(len(w) - n + 1)}) for w in marked])[0]


def _cosines(grams: Ragged, weights: np.ndarray, count: int, device: torch.device) -> Iterator[Tensor]:
    """The first `count` rows against the rest."""
    rows = grams.rows
    weights = (weights / np.sqrt(np.bincount(rows, weights**2))[rows]).astype(np.float32)
    first = rows < count
    shared = np.intersect1d(grams.values[first], grams.values[~first])
    kept = np.isin(grams.values, shared)
    own, rest = kept & first, kept & ~first
    numbers = np.searchsorted(shared, grams.values)
    table = torch.zeros(len(shared) + 1, len(grams) - count, device=device)
    table[upload(numbers[rest], device), upload(rows[rest] - count, device)] = upload(weights[rest], device)
    for start in range(0, count, _BLOCK):
        end = min(count, start + _BLOCK)
        part = own & (rows >= start) & (rows < end)
        offsets = np.searchsorted(rows[part], np.arange(start, end))
        values, starts, shares = (upload(array, device) for array in (numbers[part], offsets, weights[part]))
        yield F.embedding_bag(values, table, starts, mode="sum", per_sample_weights=shares)
