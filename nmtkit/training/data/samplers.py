"""The order in which text is seen: objectives mixed in each batch, or taking turns.

Examples are made for several updates at once, so that they can be sorted by length and back-translated efficiently.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nmtkit.training.data.batches import Batch, Examples
from nmtkit.training.data.streams import Streams
from nmtkit.training.objectives.base import Objective
from nmtkit.training.objectives.masked_lm import Maskable

type Schedule = Callable[[int], float]


class BatchSampler(Protocol):
    def batches(self, streams: Streams, step: int, updates: int, rng: np.random.Generator) -> Sequence[Batch]:
        """One for each of the updates that follow `step`."""


@dataclass
class Mixed:
    """Each objective fills its share of every batch."""

    shares: Sequence[tuple[Objective, Schedule]]  # over steps
    sentences: int
    tokens: int = 0  # if not 0, batches are measured in these instead
    by_language: bool = False  # give each batch one target language, so that it needs only one decoder

    def batches(self, streams: Streams, step: int, updates: int, rng: np.random.Generator) -> list[Examples]:
        edges = np.cumsum([0, *(share(step) for _, share in self.shares)])
        sizes = np.diff(np.floor(edges / edges[-1] * updates * (self.tokens or self.sentences) + rng.random()))
        parts = [
            objective.examples(_rows(streams, objective, int(size), self.tokens > 0, updates), step, rng)
            for (objective, _), size in zip(self.shares, sizes, strict=True)
            if size
        ]
        return _cut(Examples.concatenate(parts), updates, rng, self.tokens > 0, self.by_language)


@dataclass
class Alternating:
    """The papers' way: each objective has an update of its own, unless its weight is 0."""

    weights: Sequence[tuple[Objective, Schedule]]  # over iterations
    sentences: int
    tokens: int  # if not 0, batches are measured in these instead

    def batches(self, streams: Streams, step: int, updates: int, rng: np.random.Generator) -> list[Examples]:
        turns: list[tuple[int, float]] = []
        while len(turns) < updates:
            iteration, turn = divmod(streams.advance("turns", 1), len(self.weights))
            if weight := self.weights[turn][1](iteration):
                turns.append((turn, weight))
        made = {}
        for turn, count in Counter(turn for turn, _ in turns).items():
            objective = self.weights[turn][0]
            rows = _rows(streams, objective, count * (self.tokens or self.sentences), self.tokens > 0, count)
            examples = objective.examples(rows, step, rng)
            made[turn] = _cut(examples, count, rng, by_tokens=self.tokens > 0)
        return [made[turn].pop().weighted(weight) for turn, weight in turns]


def _rows(streams: Streams, objective: Objective, size: int, in_tokens: bool, batches: int) -> np.ndarray:
    """The next rows of an objective's text: `size` of them, or as many as hold that many tokens."""
    if in_tokens:
        plenty = size * len(objective.target) // objective.target.tokens + 1
        lengths = objective.lengths(streams.peek(objective.name, len(objective.target), plenty)) + 2
        size = max(batches, int(np.searchsorted(lengths.cumsum(), size, side="right")))
    return streams.take(objective.name, len(objective.target), size)


def _cut(
    examples: Examples, count: int, rng: np.random.Generator, by_tokens: bool = False, by_language: bool = False
) -> list[Examples]:
    """`count` batches of like length, in random order. Examples made from one sentence stay together."""
    lengths = np.zeros(examples.sentences, np.int64)
    np.maximum.at(lengths, examples.origins, np.maximum(examples.source.lengths, examples.target.lengths))
    languages = np.zeros_like(lengths)
    languages[examples.origins] = by_language * examples.languages[:, 1]
    order = np.lexsort((lengths + rng.random(len(lengths)), languages))
    filled, numbers = np.cumsum(lengths[order] + 2 if by_tokens else np.ones_like(order)), np.arange(1, count)
    edges = np.searchsorted(filled, numbers * filled[-1] / count, side="right")
    edges = np.maximum.accumulate(np.clip(edges - numbers, 0, len(order) - count)) + numbers  # none is empty
    batches = np.searchsorted(edges, np.argsort(order), side="right")[examples.origins]
    return [examples.take(np.flatnonzero(batches == number)) for number in rng.permutation(count)]


@dataclass
class Masking:
    """Masked language modelling, one kind of text to a batch."""

    texts: Sequence[Maskable]
    rows: int

    def batches(self, streams: Streams, step: int, updates: int, rng: np.random.Generator) -> Sequence[Batch]:
        texts = (self.texts[number % len(self.texts)] for number in range(step, step + updates))
        return [text.batch(streams.take(text.name, len(text), self.rows), rng) for text in texts]
