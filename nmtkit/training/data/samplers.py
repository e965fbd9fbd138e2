"""The order in which text is seen: objectives mixed in each batch, or taking turns.

Examples are made for several updates at once, so that they can be sorted by length and back-translated efficiently.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nmtkit.training.data.batches import Batch, Examples
from nmtkit.training.data.streams import Streams
from nmtkit.training.objectives.base import Objective
from nmtkit.training.settings.config import BatchConfig


class BatchSampler[Made: Batch](Protocol):
    def batches(self, streams: Streams, step: int, updates: int, rng: np.random.Generator) -> Sequence[Made]:
        """One for each of the updates that follow `step`."""


@dataclass
class Mixed:
    """Each kind of objective fills its share of every batch, which its directions divide by temperature sampling."""

    objectives: Sequence[Objective[Examples]]
    config: BatchConfig
    by_language: bool = False  # give each batch one target language, so that it needs only one decoder

    def __post_init__(self) -> None:
        power = 1 / self.config.temperature if self.config.temperature else 0
        sizes, kinds = (
            np.array([len(x) ** power for x in self.objectives]),
            np.array([x.title for x in self.objectives]),
        )
        self._parts = [2 * size / sizes[kinds == kind].sum() for size, kind in zip(sizes, kinds, strict=True)]

    def batches(self, streams: Streams, step: int, updates: int, rng: np.random.Generator) -> list[Examples]:
        tokens = self.config.tokens
        edges = np.cumsum([0, *(x.share(step) * part for x, part in zip(self.objectives, self._parts, strict=True))])
        sizes = np.diff(np.floor(edges / edges[-1] * updates * (tokens or self.config.sentences) + rng.random()))
        parts = [
            objective.examples(_rows(streams, objective, int(size), tokens > 0, updates), step, rng)
            for objective, size in zip(self.objectives, sizes, strict=True)
            if size
        ]
        return _cut(Examples.concatenate(parts), updates, rng, tokens > 0, self.by_language)


@dataclass
class Alternating:
    """The papers' way: each objective has an update of its own, unless its weight is 0."""

    objectives: Sequence[Objective[Examples]]
    config: BatchConfig

    def batches(self, streams: Streams, step: int, updates: int, rng: np.random.Generator) -> list[Examples]:
        turns: list[tuple[int, float]] = []
        while len(turns) < updates:
            iteration, turn = divmod(streams.advance("turns", 1), len(self.objectives))
            if weight := self.objectives[turn].weight(iteration):
                turns.append((turn, weight))
        made, tokens = {}, self.config.tokens
        for turn, count in Counter(turn for turn, _ in turns).items():
            rows = _rows(streams, self.objectives[turn], count * (tokens or self.config.sentences), tokens > 0, count)
            made[turn] = _cut(self.objectives[turn].examples(rows, step, rng), count, rng, by_tokens=tokens > 0)
        return [made[turn].pop().weighted(weight) for turn, weight in turns]


@dataclass
class RoundRobin:
    """For batches that cannot be mixed or cut: `rows` of each objective in turn."""

    objectives: Sequence[Objective[Batch]]
    rows: int

    def batches(self, streams: Streams, step: int, updates: int, rng: np.random.Generator) -> list[Batch]:
        turns = (self.objectives[number % len(self.objectives)] for number in range(step, step + updates))
        return [x.examples(streams.take(x.stream, len(x), self.rows), step, rng) for x in turns]


def _rows(streams: Streams, objective: Objective[Examples], size: int, in_tokens: bool, batches: int) -> np.ndarray:
    """The next rows of an objective's text: `size` of them, or as many as hold that many tokens."""
    if in_tokens:
        plenty = size * len(objective) // objective.target.tokens + 1
        lengths = objective.lengths(streams.peek(objective.stream, len(objective), plenty)) + 2
        size = max(batches, int(np.searchsorted(lengths.cumsum(), size, side="right")))
    return streams.take(objective.stream, len(objective), size)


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
