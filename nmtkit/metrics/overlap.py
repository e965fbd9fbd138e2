"""Plain overlap measures. Each gives a count and its divisor per sentence."""

from collections.abc import Sequence
from operator import eq

import numpy as np

from nmtkit.metrics.bootstrap import ratio
from nmtkit.metrics.tokenizers import Tokens
from nmtkit.text.words import folded, plain_words


def exact_matches(hypotheses: Tokens, *references: Tokens) -> np.ndarray:
    return np.array([(own in others, 1) for own, *others in zip(hypotheses, *references, strict=True)])


def position_matches(hypotheses: Tokens, *references: Tokens) -> np.ndarray:
    """Tokens equal at the same position, over the longer length, in the reference that has the highest share."""
    counts = []
    for own, *others in zip(hypotheses, *references, strict=True):
        found = [(sum(map(eq, own, other, strict=False)), max(len(own), len(other))) for other in others]
        counts.append(max(found, key=lambda count: count[0] / max(count[1], 1)))
    return np.array(counts)


def copies(hypotheses: Sequence[str], sources: Sequence[str], language: str) -> np.ndarray:
    """Output words found in the source, ignoring case and punctuation. Both are cut as the output's `language` is."""
    counts = []
    for hypothesis, source in zip(hypotheses, sources, strict=True):
        given, written = set(plain_words(folded(source), language)), plain_words(folded(hypothesis), language)
        counts.append((sum(word in given for word in written), len(written)))
    return np.array(counts)


def percentage(totals: np.ndarray) -> np.ndarray:
    return 100 * ratio(totals[0], totals[1])
