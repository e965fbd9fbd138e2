"""chrF with beta 2 on character 1- to 6-grams, equal to sacreBLEU's."""

from collections.abc import Sequence

import numpy as np

from nmtkit.metrics.ngrams import ngram_statistics
from nmtkit.ragged import Ragged
from nmtkit.text.words import composed

_ORDERS = 6
_BETA = 2


def statistics(hypotheses: Sequence[str], references: Sequence[str]) -> np.ndarray:
    """Per sentence: the n-grams of the hypothesis, of the reference and of both, six orders each."""
    squeezed = ["".join(composed(line).split()) for line in (*hypotheses, *references)]
    characters = np.frombuffer("".join(squeezed).encode("utf-32-le"), np.uint32).astype(np.int64)
    counts = ngram_statistics(Ragged.from_lengths(characters, np.array([len(line) for line in squeezed])), _ORDERS)
    counts[:, 0] *= counts[:, 1] > 0  # an order that the reference is too short for does not count
    return counts.reshape(len(hypotheses), 3 * _ORDERS)


def score(totals: np.ndarray) -> np.ndarray:
    hypothesis, reference, both = np.split(totals, 3)
    orders = np.maximum(((hypothesis > 0) & (reference > 0)).sum(0), 1)
    precision, recall = ((both / np.maximum(side, 1)).sum(0) / orders for side in (hypothesis, reference))
    return 100 * (1 + _BETA**2) * precision * recall / np.maximum(_BETA**2 * precision + recall, 1e-300)


def signature(lowercase: bool) -> str:
    return f"nrefs:1|case:{'lc' if lowercase else 'mixed'}|eff:yes|nc:{_ORDERS}|nw:0|space:no"
