"""What the two learnt aligners share: word lists, tables of translation probabilities, and saving them.

A model has one table for each *side*: how likely that side's word is given the other side's word, or given no word.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nmtkit.alignment import links
from nmtkit.alignment.grid import Batch, Grid, Sides, in_blocks
from nmtkit.alignment.links import Sentences
from nmtkit.ragged import Ragged, numbered
from nmtkit.runtime.device import upload
from nmtkit.text import casing

SIDES = 0, 1
UNSEEN = 1e-9
type Words = list[list[str]]  # of each side, by number


@dataclass
class Tables:
    """Both lists have an entry for each side. Each entry ends with the value for padding."""

    pairs: list[Tensor]
    nulls: list[Tensor]

    @staticmethod
    def of(pairs: Sequence[Tensor], nulls: Sequence[Tensor]) -> Tables:
        return Tables([F.pad(t, (0, 1), value=0.0) for t in pairs], [F.pad(t, (0, 1), value=1.0) for t in nulls])

    @staticmethod
    def uniform(grid: Grid) -> Tables:
        sizes = len(grid.pairs[0]), *grid.sizes
        pairs, *nulls = (torch.ones(size, device=grid.device) for size in sizes)
        return Tables.of([pairs, pairs], nulls)


@dataclass
class Statistical(ABC):
    name: ClassVar[str]
    languages: tuple[str, str]
    words: Words
    weights: dict[str, Tensor]

    @classmethod
    @torch.inference_mode()
    def fit(cls, first: Sentences, second: Sentences, languages: tuple[str, str], device: torch.device) -> Self:
        sides, words = cls._numbered(first, second, languages)
        grid = Grid(sides, (len(words[0]), len(words[1])), device)
        aligner = cls(languages, words, {"keys": grid.pairs[0] * len(words[1]) + grid.pairs[1]})
        tables = aligner.train(grid)
        for side in SIDES:
            aligner.weights |= {f"pairs{side}": tables.pairs[side][:-1], f"nulls{side}": tables.nulls[side][:-1]}
        return aligner

    @torch.inference_mode()
    def align(self, first: Sentences, second: Sentences, languages: tuple[str, str]) -> Ragged:
        if languages != self.languages:
            return links.flipped(self.align(second, first, self.languages))
        (sides, words), device = self._numbered(first, second, languages), self.weights["keys"].device
        numbers, found = self._learnt_numbers(words, device), []
        for block in in_blocks(sides, device):
            grid = Grid(sides, (len(words[0]), len(words[1])), device, [block])
            for batch, linked in self.decode(grid, self._tables_for(grid, words, numbers)):
                rows, i, j = np.unravel_index(np.flatnonzero(linked), linked.shape)
                found.append((batch.sentences[rows], i, j))
        return links.from_arrays(len(first), *map(np.concatenate, zip(*found, strict=True)))

    @abstractmethod
    def train(self, grid: Grid) -> Tables: ...

    @abstractmethod
    def decode(self, grid: Grid, tables: Tables) -> Iterator[tuple[Batch, np.ndarray]]:
        """Each batch with its links, as a mask like its grid."""

    @staticmethod
    def stem(word: str) -> str:
        return word

    def unseen(self, grid: Grid, words: Words, numbers: list[Tensor], side: int) -> Tensor | float:
        """The probability of pairs that training never met."""
        return UNSEEN

    @classmethod
    def _numbered(cls, first: Sentences, second: Sentences, languages: tuple[str, str]) -> tuple[Sides, Words]:
        sides, words = [], []
        for sentences, language in zip((first, second), languages, strict=True):
            text, spellings = numbered(sentences)
            stems, distinct = numbered(
                [[cls.stem(casing.lower(word, language).replace("’", "'")) for word in spellings]]
            )
            sides.append(text.with_values(stems.values[text.values]))
            words.append(distinct)
        return (sides[0], sides[1]), words

    def _learnt_numbers(self, words: Words, device: torch.device) -> list[Tensor]:
        """The number that each word had in training, or -1."""
        numbers = []
        for known, met in zip(self.words, words, strict=True):
            numbering = dict(zip(known, range(len(known)), strict=True))
            numbers.append(upload(np.array([numbering.get(word, -1) for word in met]), device))
        return numbers

    def _tables_for(self, grid: Grid, words: Words, numbers: list[Tensor]) -> Tables:
        """The learnt tables in another grid's numbering."""
        first, second = (numbers[side][grid.pairs[side]] for side in SIDES)
        keys, learnt = first * len(self.words[1]) + second, self.weights["keys"]
        places = torch.searchsorted(learnt, keys).clamp_(max=len(learnt) - 1)
        seen = (learnt[places] == keys) & (first >= 0) & (second >= 0)
        return Tables.of(
            [
                self.weights[f"pairs{side}"][places].where(seen, self.unseen(grid, words, numbers, side))
                for side in SIDES
            ],
            [self.weights[f"nulls{side}"][numbers[side]].where(numbers[side] >= 0, UNSEEN) for side in SIDES],
        )
