"""Word links: for each sentence pair, the linked positions (i, j) in order, packed into one integer each."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from nmtkit.ragged import Ragged

type Sentences = Sequence[Sequence[str]]  # as words
MOST_WORDS = 400  # the work grows with the cube of a sentence's length
BASE = 1 << 16


class Aligner(Protocol):
    def align(self, first: Sentences, second: Sentences, languages: tuple[str, str]) -> Ragged:
        """Link the words of pairs, each side having between 1 and MOST_WORDS."""


def alignable(first: Sentences, second: Sentences) -> np.ndarray:
    return np.array(
        [0 < len(a) <= MOST_WORDS and 0 < len(b) <= MOST_WORDS for a, b in zip(first, second, strict=True)], bool
    )


def from_arrays(count: int, sentences: np.ndarray, i: np.ndarray, j: np.ndarray) -> Ragged:
    keys = np.sort((sentences * BASE + i) * BASE + j)
    keys = keys[np.diff(keys, prepend=-1) > 0]
    return Ragged.from_lengths(keys % BASE**2, np.bincount(keys // BASE**2, minlength=count))


def flipped(links: Ragged) -> Ragged:
    i, j = np.divmod(links.values, BASE)
    return from_arrays(len(links), links.rows, j, i)


def to_pharaoh(links: Ragged) -> list[str]:
    names = {link: f"{link // BASE}-{link % BASE}" for link in set(links.values.tolist())}
    return [" ".join(map(names.__getitem__, row)) for row in links]


def from_pharaoh(lines: Sequence[str]) -> Ragged:
    pairs = ([link.split("-") for link in line.split()] for line in lines)
    return Ragged.from_rows([sorted(int(i) * BASE + int(j) for i, j in row) for row in pairs])
