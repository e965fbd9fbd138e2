"""Other spellings of a source, for the model to learn to read through: typing errors, case, and smaller pieces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nmtkit.runtime.ragged import Ragged
from nmtkit.text.perturb import Alphabet, Perturbation
from nmtkit.text.vocabulary import SPECIALS, Vocabulary
from nmtkit.training.data.batches import Examples
from nmtkit.training.data.samplers import Alternating, Mixed
from nmtkit.training.data.streams import Streams

type Respelling = Callable[[Examples, np.random.Generator], Ragged]
_TYPOS = {"misspell": 0.2, "case": 1.0}  # twice what `perturb` does: such text has rare pieces, which are slow to learn


@dataclass(frozen=True)
class Respelt:
    feed: Mixed | Alternating
    respellings: Sequence[Respelling]

    def batches(self, streams: Streams, step: int, updates: int, rng: np.random.Generator) -> list[Examples]:
        batches = self.feed.batches(streams, step, updates, rng)
        for respell in self.respellings:
            batches = [replace(batch, source=respell(batch, rng)) for batch in batches]
        return batches


@dataclass(frozen=True)
class Typos:
    vocabulary: Vocabulary
    share: float  # of the sources

    def __call__(self, examples: Examples, rng: np.random.Generator) -> Ragged:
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
            for kind, probability in _TYPOS.items():
                lines = list(
                    map(
                        Perturbation(kind, probability, seed, language, alphabet),
                        lines,
                        range(len(lines)),
                        strict=False,
                    )
                )
            places[rows] = sum(map(len, parts)) + np.arange(len(rows))
            parts.append(self.vocabulary.encode(lines, language))
        return Ragged.concatenate(parts).take(places)


class SubwordDropout:
    """Subword dropout: a piece falls back into the two that it was merged from, and so may those."""

    def __init__(self, vocabulary: Vocabulary, share: float) -> None:
        pieces = vocabulary.pieces(range(len(vocabulary)))
        numbers = {piece: number for number, piece in enumerate(pieces)}

        def parts(piece: str) -> list[int]:
            cuts = ((piece[:place], piece[place:]) for place in range(1, len(piece)))
            known = [cut for cut in cuts if cut[0] in numbers and cut[1] in numbers]
            if not known:
                return [numbers[piece]]
            earliest = min(known, key=lambda cut: max(numbers[part] * (len(part) > 1) for part in cut))
            return [numbers[part] for part in earliest]

        self.share, self.size = share, len(pieces)
        self._whole_then_split = Ragged.from_rows([*([number] for number in range(self.size)), *map(parts, pieces)])

    def __call__(self, examples: Examples, rng: np.random.Generator) -> Ragged:
        text = examples.source
        for share in (self.share, self.share / 2):
            split = rng.random(len(text.values)) < share
            text = text.with_values(text.values + self.size * split).expand(self._whole_then_split)
        return text
