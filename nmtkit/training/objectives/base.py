"""The objectives. Each turns some rows of its text into training examples, for one direction."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from nmtkit.runtime.ragged import Ragged
from nmtkit.text.vocabulary import MASK
from nmtkit.training.data.batches import Examples
from nmtkit.training.data.noise import WordNoise, corrupt
from nmtkit.training.data.texts import Dataset
from nmtkit.training.objectives.generation import Generator
from nmtkit.training.settings.config import NoiseConfig


@dataclass
class Objective(ABC):
    target: Dataset
    language: int  # the target's

    @property
    def name(self) -> str:
        return f"{type(self).__name__} {self.language}"

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        return self.target.lengths(rows)

    @abstractmethod
    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Examples: ...


@dataclass
class Translation(Objective):
    source: Dataset

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        return np.maximum(self.source.lengths(rows), self.target.lengths(rows))

    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Examples:
        return Examples.of(self.source.take(rows), self.target.take(rows), (1 - self.language, self.language))


class CausalLM(Objective):
    """A left-to-right language model is a decoder whose source is always empty."""

    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Examples:
        return Examples.of(nothing(len(rows)), self.target.take(rows), (self.language, self.language))


def nothing(count: int) -> Ragged:
    return Ragged.from_rows([()] * count)


@dataclass
class Denoising(Objective):
    noise: NoiseConfig
    words: WordNoise | None
    replace: float

    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Examples:
        target = self.target.take(rows)
        if self.words and self.replace:
            source = self.words(target, self.replace, rng)
        else:
            source = corrupt(target, MASK, self.noise, rng)
        return Examples.of(source, target, (self.language, self.language))


@dataclass
class BackTranslation(Objective):
    """Learn to recover a real sentence from its translation: word by word at first, and then the model's own."""

    generate: Generator
    words: WordNoise | None
    word_share: Callable[[int], float]  # over steps
    noise: NoiseConfig | None = None

    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Examples:
        other, sources = 1 - self.language, []
        if by_word := int(self.word_share(step) * len(rows)):
            assert self.words
            sources.append(self.words(self.target.take(rows[:by_word]), 1.0, rng))
        if by_word < len(rows):
            written = self.generate(self.target.take(rows[by_word:]), (self.language, other))
            sources.append(corrupt(written, MASK, self.noise, rng) if self.noise else written)
        return Examples.of(Ragged.concatenate(sources), self.target.take(rows), (other, self.language))
