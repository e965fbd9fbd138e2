"""Misspelling some sources and changing the case of some, so that the model learns to read through both."""

from dataclasses import dataclass, replace

import numpy as np

from nmtkit.ragged import Ragged
from nmtkit.text.perturb import DEFAULT_PROBABILITY, Alphabet, Perturbation
from nmtkit.text.vocabulary import SPECIALS, Vocabulary
from nmtkit.training.batches import Examples
from nmtkit.training.feeds import Mixed, Turns
from nmtkit.training.streams import Streams


@dataclass(frozen=True)
class Typos:
    """A feed that spoils what another gives."""

    feed: Mixed | Turns
    vocabulary: Vocabulary
    share: float  # of the sources

    def batches(self, streams: Streams, step: int, updates: int, rng: np.random.Generator) -> list[Examples]:
        return [self._spoil(batch, rng) for batch in self.feed.batches(streams, step, updates, rng)]

    def _spoil(self, examples: Examples, rng: np.random.Generator) -> Examples:
        source = examples.source
        # A masked or unknown word has no spelling.
        chosen = (rng.random(len(source)) < self.share) & (
            np.bincount(source.rows, source.values < SPECIALS, len(source)) == 0
        )
        parts, places = [source], np.arange(len(source))
        for number, language in enumerate(self.vocabulary.languages):
            rows = np.flatnonzero(chosen & (examples.languages[:, 0] == number))
            lines, seed = self.vocabulary.decode(source.take(rows), language), int(rng.integers(1 << 62))
            alphabet = Alphabet(lines)
            for kind, probability in DEFAULT_PROBABILITY.items():
                lines = list(map(Perturbation(kind, probability, seed, language, alphabet), lines, range(len(lines))))
            places[rows] = sum(map(len, parts)) + np.arange(len(rows))
            parts.append(self.vocabulary.encode(lines, language))
        return replace(examples, source=Ragged.concatenate(parts).take(places))
