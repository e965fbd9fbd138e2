"""Clipped n-gram matches for all sentences at once."""

import numpy as np

from nmtkit.ragged import Ragged, ranked


def ngram_statistics(text: Ragged, orders: int, references: int = 1) -> np.ndarray:
    """Count [sentence, (hypothesis, each reference, matched), order].

    `text` holds the hypotheses, then each set of references. An n-gram matches as often as any one reference has it.
    """
    sides = 1 + references
    size = len(text) // sides
    counts = np.zeros((size, sides + 1, orders), np.int64)
    counts[:, :sides] = np.maximum(text.lengths.reshape(sides, size).T[..., None] - np.arange(orders), 0)
    rows, symbols = text.rows, text.values.max(initial=0) + 1
    ends, (side, sentence) = text.offsets[1:][rows], np.divmod(rows, max(size, 1))
    places, grams = np.arange(len(rows)), sentence  # where each n-gram ends; the empty one is its sentence
    for order in range(orders):
        distinct, grams = ranked(grams * symbols + text.values[places])
        found = np.bincount(side[places] * len(distinct) + grams, minlength=sides * len(distinct)).reshape(sides, -1)
        shared = np.minimum(found[0], found[1:].max(0))
        sentences = np.zeros(len(distinct), np.int64)
        sentences[grams] = sentence[places]
        counts[:, -1, order] = np.bincount(sentences, shared, size)
        longer = (shared[grams] > 0) & (places + 1 < ends[places])  # only a match can grow into a longer one
        places, grams = places[longer] + 1, grams[longer]
    return counts
