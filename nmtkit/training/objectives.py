"""The objectives. Each turns some rows of its text into training examples, for one direction."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from nmtkit.decoding import batched
from nmtkit.decoding.batched import Search
from nmtkit.models.transformer import Transformer
from nmtkit.ragged import Ragged
from nmtkit.text.vocabulary import END, MASK, SPECIALS
from nmtkit.training.batches import Examples, Masked
from nmtkit.training.config import MaskingConfig, NoiseConfig
from nmtkit.training.noise import WordNoise, corrupt


@dataclass
class Objective(ABC):
    target: Ragged
    language: int  # the target's

    @property
    def name(self) -> str:
        return f"{type(self).__name__} {self.language}"

    @property
    def lengths(self) -> np.ndarray:
        return self.target.lengths

    @abstractmethod
    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Examples: ...


@dataclass
class Translation(Objective):
    source: Ragged

    @property
    def lengths(self) -> np.ndarray:
        return np.maximum(self.source.lengths, self.target.lengths)

    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Examples:
        return Examples.of(self.source.take(rows), self.target.take(rows), (1 - self.language, self.language))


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

    model: Transformer
    search: Search
    pieces: np.ndarray | None  # those that the model may generate
    words: WordNoise | None
    warm_start: int

    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Examples:
        target, other = self.target.take(rows), 1 - self.language
        if self.words and step < self.warm_start:
            source = self.words(target, 1.0, rng)
        else:
            source = batched.generate(
                self.model, target, (self.language, other), self.search, pieces=self.pieces
            ).tokens
        return Examples.of(source, target, (other, self.language))


class MaskedLanguage:
    """Windows cut from one language's sentences joined by `</s>`, in which some tokens are hidden."""

    def __init__(self, text: Ragged, language: int, pieces: int, config: MaskingConfig) -> None:
        self.text, self.language, self.pieces, self.config = text, language, pieces, config
        self._starts = text.offsets + np.arange(len(text) + 1)  # where each sentence's `</s>` would be in the stream
        self.windows = max(1, int(self._starts[-1]) // config.length)

    def batch(self, windows: np.ndarray, rng: np.random.Generator) -> Masked:
        length = self.config.length
        stream = ((windows * length + rng.integers(length))[:, None] + np.arange(length)).ravel() % self._starts[-1]
        sentences = np.searchsorted(self._starts, stream, side="right") - 1
        tokens = np.where(
            stream == self._starts[sentences], END, self.text.values[stream - sentences - 1].astype(np.int64)
        )
        candidates = np.flatnonzero(np.arange(len(tokens)) % length)  # never a window's first
        places = np.sort(rng.choice(candidates, max(1, round(self.config.share * len(candidates))), replace=False))
        labels, fate = tokens[places], rng.random(len(places))
        tokens[places] = np.select(
            [fate < 0.8, fate < 0.9], [MASK, labels], rng.integers(SPECIALS, self.pieces, len(places))
        )
        return Masked(Ragged.from_lengths(tokens, np.full(len(windows), length)), self.language, places, labels)
