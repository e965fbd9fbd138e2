"""Augmenting sources with typing errors, case and subword dropout."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from nmtkit.ragged import Ragged
from nmtkit.text.perturb import Alphabet, Perturbation
from nmtkit.text.vocabulary import SPECIALS, Vocabulary
from nmtkit.training.data.batches import Examples
from nmtkit.training.data.samplers import BatchSampler
from nmtkit.training.data.streams import Streams

type Augmentation = Callable[[Examples, np.random.Generator], Ragged]
_TYPOS = {
    "misspell": 0.2,
    "case": 1.0,
}  # twice what `perturb` does: such text has rare subwords, which are slow to learn


@dataclass(frozen=True)
class Augmented:
    sampler: BatchSampler[Examples]
    augmentations: Sequence[Augmentation]

    def batches(self, streams: Streams, step: int, updates: int, rng: np.random.Generator) -> Sequence[Examples]:
        batches = self.sampler.batches(streams, step, updates, rng)
        for augment in self.augmentations:
            batches = [replace(batch, source=augment(batch, rng)) for batch in batches]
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
    """Subword dropout: a subword falls back into the two that it was merged from, and so may those."""

    def __init__(self, vocabulary: Vocabulary, share: float) -> None:
        subwords = vocabulary.pieces(range(len(vocabulary)))
        numbers = {subword: number for number, subword in enumerate(subwords)}

        def parts(subword: str) -> list[int]:
            cuts = ((subword[:place], subword[place:]) for place in range(1, len(subword)))
            known = [cut for cut in cuts if cut[0] in numbers and cut[1] in numbers]
            if not known:
                return [numbers[subword]]
            earliest = min(known, key=lambda cut: max(numbers[part] * (len(part) > 1) for part in cut))
            return [numbers[part] for part in earliest]

        self.share, self.size = share, len(subwords)
        self._whole_then_split = Ragged.from_rows([*([number] for number in range(self.size)), *map(parts, subwords)])

    def __call__(self, examples: Examples, rng: np.random.Generator) -> Ragged:
        text = examples.source
        for share in (self.share, self.share / 2):
            split = rng.random(len(text.values)) < share
            text = text.with_values(text.values + self.size * split).expand(self._whole_then_split)
        return text
