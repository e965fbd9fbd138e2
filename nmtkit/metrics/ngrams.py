"""Clipped n-gram matches for all sentences at once."""

import numpy as np

from nmtkit.ragged import Ragged


def ngram_statistics(text: Ragged, orders: int) -> np.ndarray:
    """Count [sentence, (hypothesis, reference, both), order]. `text` holds the hypotheses, then the references."""
    size = len(text) // 2
    counts = np.zeros((size, 3, orders), np.int64)
    counts[:, :2] = np.maximum(text.lengths.reshape(2, size).T[..., None] - np.arange(orders), 0)
    rows, symbols = text.rows, text.values.max(initial=0) + 1
    ends = text.offsets[1:][rows]
    places, grams = np.arange(len(rows)), rows % max(size, 1)  # where each n-gram ends; the empty one is its sentence
    for order in range(orders):
        distinct, grams = np.unique(grams * symbols + text.values[places], return_inverse=True)
        in_reference = places >= text.offsets[size]
        sides = np.bincount(2 * grams + in_reference, minlength=2 * len(distinct))
        shared = np.minimum(sides[::2], sides[1::2])
        sentences = np.zeros(len(distinct), np.int64)
        sentences[grams] = rows[places] % max(size, 1)
        counts[:, 2, order] = np.bincount(sentences, shared, size)
        longer = (shared[grams] > 0) & (places + 1 < ends[places])  # only a match can grow into a longer one
        places, grams = places[longer] + 1, grams[longer]
    return counts
