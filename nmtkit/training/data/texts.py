"""The token ids that one method may read, and nothing else. They stay on disk; only a list of rows is in memory."""

from dataclasses import dataclass, field

import numpy as np

from nmtkit.ragged import Ragged
from nmtkit.text.languages import Direction
from nmtkit.training.settings.config import BatchConfig

_RUNS = 32
_SAMPLE = 200_000  # sentences, enough to hold every subword that matters


@dataclass(frozen=True, eq=False)
class Dataset:
    """The rows of a text that training draws from."""

    text: Ragged
    rows: np.ndarray
    tokens: int
    longest: int

    @staticmethod
    def of(text: Ragged, usable: np.ndarray | None = None) -> Dataset:
        rows = np.arange(len(text), dtype=np.min_scalar_type(len(text) + 1))
        rows = rows if usable is None else rows[usable]
        lengths = np.diff(text.offsets)[rows]
        return Dataset(text, rows, int(lengths.sum()), int(lengths.max(initial=0)))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, numbers: np.ndarray) -> Ragged:
        return self.text.take(self.rows[numbers])

    def sample(self, step: int) -> Ragged:
        """One row in `step`, in a few long runs, so that most of the file is never mapped in."""
        run = -(-len(self) // (step * _RUNS))
        numbers = (np.arange(0, len(self), run * step)[:, None] + np.arange(run)).ravel()
        return self.take(numbers[numbers < len(self)])

    def lengths(self, numbers: np.ndarray) -> np.ndarray:
        return self.text.offsets[self.rows[numbers] + 1] - self.text.offsets[self.rows[numbers]]


@dataclass(frozen=True)
class Texts:
    """Text by language and by direction. A direction holds its target side, and so its reverse holds the source."""

    languages: tuple[str, ...]
    targets: tuple[str, ...]  # the languages to translate into
    mono: dict[str, Dataset]
    parallel: dict[Direction, Dataset]
    unaligned: dict[Direction, Dataset] = field(default_factory=dict)  # real targets, whose sources must be made
    word_list: dict[Direction, Dataset] = field(default_factory=dict)

    @property
    def datasets(self) -> list[Dataset]:
        return [*self.mono.values(), *self.parallel.values()]

    @property
    def sentences(self) -> int:
        return sum(map(len, self.datasets))

    @property
    def tokens(self) -> int:
        return sum(dataset.tokens for dataset in self.datasets)

    @property
    def longest(self) -> int:
        return max(dataset.longest for dataset in self.datasets)

    def per_batch(self, batch: BatchConfig) -> int:
        """How many sentences a batch holds, on average."""
        return (
            max(1, batch.tokens * self.sentences // (self.tokens + self.sentences)) if batch.tokens else batch.sentences
        )

    def in_language(self, language: str) -> list[Dataset]:
        """Its monolingual text first, and then its sides of the pairs, the largest first."""
        sides = sorted(
            (side for (_, target), side in self.parallel.items() if target == language), key=len, reverse=True
        )
        return [self.mono[language], *sides] if language in self.mono else sides

    def counts(self, language: str, size: int) -> np.ndarray:
        """How often each of `size` subwords occurs in a sample of a language."""
        samples = (dataset.sample(1 + len(dataset) // _SAMPLE) for dataset in self.in_language(language))
        return sum((np.bincount(sample.values, minlength=size) for sample in samples), np.zeros(size, np.int64))
