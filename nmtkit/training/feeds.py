"""The order in which text is seen: objectives mixed in each batch, or taking turns.

The order is a function of the seed and of how much each stream has given, so those counts are all that a resume needs.
"""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from nmtkit.ragged import length_batches
from nmtkit.training.batches import Batch, Examples
from nmtkit.training.objectives import MaskedLanguage, Objective

_UPDATES_AT_ONCE = 8  # enough examples to sort by length, and to back-translate efficiently
Schedule = Callable[[int], float]


class Streams:
    """Endless seeded shuffles, by name."""

    def __init__(self, seed: int, given: dict[str, int]) -> None:
        self.seed, self.given = seed, given
        self._orders: dict[str, tuple[int, np.ndarray]] = {}

    def take(self, name: str, size: int, count: int) -> np.ndarray:
        """The next `count` numbers below `size`. Each comes once in every pass."""
        parts = []
        while count:
            epoch, start = divmod(self.given.get(name, 0), size)
            parts.append(self._order(name, size, epoch)[start : start + count])
            self.advance(name, len(parts[-1]))
            count -= len(parts[-1])
        return np.concatenate(parts)

    def advance(self, name: str, count: int) -> int:
        """Move a stream on, and return where it was."""
        self.given[name] = self.given.get(name, 0) + count
        return self.given[name] - count

    def _order(self, name: str, size: int, epoch: int) -> np.ndarray:
        if name not in self._orders or self._orders[name][0] != epoch:
            rng = np.random.default_rng([self.seed, zlib.crc32(name.encode()), epoch])
            self._orders[name] = epoch, rng.permutation(size)
        return self._orders[name][1]


class Feed(Protocol):
    def batches(self, streams: Streams, step: int, most: int, rng: np.random.Generator) -> Sequence[Batch]:
        """The batches for the next few updates, `most` at most."""


@dataclass
class Mixed:
    """Each objective fills its share of every batch."""

    shares: Sequence[tuple[Objective, Schedule]]  # over steps
    sentences: int

    def batches(self, streams: Streams, step: int, most: int, rng: np.random.Generator) -> Sequence[Batch]:
        updates = min(most, _UPDATES_AT_ONCE)
        edges = np.cumsum([0, *(share(step) for _, share in self.shares)])
        counts = np.diff(np.floor(edges / edges[-1] * updates * self.sentences + rng.random()).astype(int))
        parts = [
            objective.examples(streams.take(objective.name, len(objective.target), int(count)), step, rng)
            for (objective, _), count in zip(self.shares, counts, strict=True)
            if count
        ]
        examples = Examples.concatenate(parts)
        lengths = np.maximum(examples.source.lengths, examples.target.lengths)
        groups = np.split(np.argsort(lengths + rng.random(len(lengths))), updates)
        return [examples.take(groups[number]) for number in rng.permutation(updates)]


class Turns:
    """XLM's way: each objective has an update of its own, on sentences of like length, unless its weight is 0."""

    def __init__(self, weights: Sequence[tuple[Objective, Schedule]], tokens: int) -> None:
        self.weights = weights  # over iterations
        self._groups = {objective.name: length_batches(objective.lengths + 2, tokens) for objective, _ in weights}

    def batches(self, streams: Streams, step: int, most: int, rng: np.random.Generator) -> Sequence[Batch]:
        weight = 0.0
        while not weight:
            iteration, turn = divmod(streams.advance("turns", 1), len(self.weights))
            objective, schedule = self.weights[turn]
            weight = schedule(iteration)
        groups = self._groups[objective.name]
        (number,) = streams.take(objective.name, len(groups), 1)
        return [objective.examples(groups[number], step, rng).weighted(weight)]


@dataclass
class Windows:
    """Masked language modelling, one language to a batch."""

    languages: Sequence[MaskedLanguage]

    def batches(self, streams: Streams, step: int, most: int, rng: np.random.Generator) -> Sequence[Batch]:
        text = self.languages[step % len(self.languages)]
        return [text.batch(streams.take(f"Masked {text.language}", text.windows, text.config.windows), rng)]
