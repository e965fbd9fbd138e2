"""Corrupting sentences, for denoising and for the word-by-word warm start."""

from dataclasses import dataclass

import numpy as np

from nmtkit.lexicon.lexicon import WordByWord
from nmtkit.ragged import Ragged, numbered
from nmtkit.text.vocabulary import MASK, Vocabulary
from nmtkit.text.words import words
from nmtkit.training.config import NoiseConfig


def corrupt(text: Ragged, mask: int, config: NoiseConfig, rng: np.random.Generator) -> Ragged:
    """Shuffle locally, swap neighbours, drop some items but never all, and replace some by `mask`."""
    size, rows = len(text.values), text.rows
    values = text.values[np.lexsort((text.positions + rng.uniform(0, config.shuffle, size), rows))]
    swaps = (config.swaps * text.lengths).astype(int) * (text.lengths > 1)
    for number in range(swaps.max(initial=0)):
        busy = np.flatnonzero(swaps > number)
        left = text.offsets[busy] + rng.integers(text.lengths[busy] - 1)
        values[left], values[left + 1] = values[left + 1], values[left]
    values[rng.random(size) < config.mask] = mask
    kept = rng.random(size) >= config.drop
    emptied = np.flatnonzero((np.bincount(rows, kept, len(text)) == 0) & (text.lengths > 0))
    kept[text.offsets[emptied] + rng.integers(text.lengths[emptied])] = True
    return text.with_values(values).keep(kept)


@dataclass(frozen=True)
class WordNoise:
    """Send some or all words through the lexicon, corrupt the words, and only then split them into pieces."""

    vocabulary: Vocabulary
    translate: WordByWord
    config: NoiseConfig

    def __call__(self, text: Ragged, share: float, rng: np.random.Generator) -> Ragged:
        sentences = [words(line) for line in self.vocabulary.decode_prepared(text)]
        flat, distinct = numbered([self.translate([word for line in sentences for word in line], share, rng)])
        pieces = Ragged.concatenate([self.vocabulary.encode_prepared(distinct), Ragged.from_rows([[MASK]])])
        by_sentence = Ragged.from_lengths(flat.values, np.array([len(line) for line in sentences]))
        return corrupt(by_sentence, len(distinct), self.config, rng).expand(pieces)
