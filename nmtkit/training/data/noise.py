"""Corrupting sentences, for denoising and for the word-by-word warm start."""

from dataclasses import dataclass

import numpy as np

from nmtkit.lexicon.word_by_word import WordByWord
from nmtkit.ragged import Ragged
from nmtkit.text.vocabulary import MASK, Vocabulary
from nmtkit.training.settings.config import NoiseConfig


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
    """Send some or all words through the lexicon, corrupt the words, and only then split them into subwords."""

    vocabulary: Vocabulary
    translate: WordByWord
    config: NoiseConfig

    def __call__(self, text: Ragged, share: float, rng: np.random.Generator) -> Ragged:
        sentences, words = self.translate(self.vocabulary.decode_prepared(text), share, rng)
        subwords = Ragged.concatenate([self.vocabulary.encode_prepared(words), Ragged.from_rows([[MASK]])])
        return corrupt(sentences, len(words), self.config, rng).expand(subwords)
