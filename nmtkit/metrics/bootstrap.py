"""Bootstrap intervals from per-sentence statistics.

An *estimate* is an array holding the observed value and then one value per resample. Resamples depend only on
the number of sentences, so estimates of one test set are paired and can be divided or subtracted.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np

RESAMPLES = 1000
_SEED = 12345
_CELLS = 8_000_000  # of the draw counts held at once


def totals(statistics: np.ndarray) -> np.ndarray:
    """Sum [sentence, statistic] over the test set and over each resample, giving [statistic, 1 + RESAMPLES]."""
    size, values = len(statistics), statistics.astype(np.float64)
    blocks = _kept_counts(size) if size * RESAMPLES <= _CELLS else _counts(size)
    return np.vstack([values.sum(0), *(block @ values for block in blocks)]).T


def _counts(size: int) -> Iterator[np.ndarray]:
    """How often each resample draws each sentence."""
    rng = np.random.default_rng(_SEED)
    block = max(1, _CELLS // max(size, 1))
    for start in range(0, RESAMPLES, block):
        draws = (rng.integers(max(size, 1), size=size) for _ in range(min(block, RESAMPLES - start)))
        yield np.array([np.bincount(draw, minlength=size) for draw in draws], np.float64)


@lru_cache(maxsize=2)
def _kept_counts(size: int) -> list[np.ndarray]:
    return list(_counts(size))


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Division that is NaN, meaning undefined, where the divisor is 0."""
    return top / np.where(bottom == 0, np.nan, bottom)


def mean(values: np.ndarray) -> np.ndarray:
    """The estimate of a mean over the sentences whose value is defined."""
    defined = ~np.isnan(values)
    return ratio(*totals(np.column_stack([np.where(defined, values, 0), defined])))


def interval(estimate: np.ndarray) -> tuple[float | None, float | None, float | None]:
    """The value and its 95% percentile interval, or None for what is undefined."""
    samples = estimate[1:][np.isfinite(estimate[1:])]
    if not np.isfinite(estimate[0]):
        return None, None, None
    if not len(samples):
        return float(estimate[0]), None, None
    low, high = np.percentile(samples, [2.5, 97.5])
    return float(estimate[0]), float(low), float(high)


def p_value(first: np.ndarray, second: np.ndarray, sentences: int) -> float | None:
    """Two-sided paired test: how often the centred resamples differ by as much as the systems do."""
    observed, samples = first[0] - second[0], first[1:] - second[1:]
    samples = samples[np.isfinite(samples)]
    if not np.isfinite(observed) or not len(samples):
        return None
    p = (1 + np.sum(np.abs(samples - samples.mean()) >= abs(observed))) / (1 + len(samples))
    # A few sentences hardly vary when resampled, but could all favour one system by this chance.
    return max(float(p), 0.5 ** (sentences - 1))
