"""Plain overlap measures. Each gives a count and its divisor per sentence."""

from collections.abc import Sequence
from operator import eq

import numpy as np

from nmtkit.metrics.bleu import Tokens
from nmtkit.metrics.bootstrap import ratio
from nmtkit.text.words import folded, letter_runs


def exact_matches(hypotheses: Tokens, references: Tokens) -> np.ndarray:
    return np.array([(a == b, 1) for a, b in zip(hypotheses, references, strict=True)])


def position_matches(hypotheses: Tokens, references: Tokens) -> np.ndarray:
    """Tokens equal at the same position, over the longer length."""
    return np.array(
        [(sum(map(eq, a, b, strict=False)), max(len(a), len(b))) for a, b in zip(hypotheses, references, strict=True)]
    )


def copies(hypotheses: Sequence[str], sources: Sequence[str]) -> np.ndarray:
    """Output words found in the source, ignoring case and punctuation."""
    counts = []
    for hypothesis, source in zip(hypotheses, sources, strict=True):
        given, written = set(letter_runs(folded(source))), letter_runs(folded(hypothesis))
        counts.append((sum(word in given for word in written), len(written)))
    return np.array(counts)


def percentage(totals: np.ndarray) -> np.ndarray:
    return 100 * ratio(totals[0], totals[1])
