"""How far a translation's word order departs from another sentence's, given the links between them."""

import numpy as np

from nmtkit.alignment.links import BASE
from nmtkit.metrics import ter
from nmtkit.metrics.bootstrap import ratio
from nmtkit.ragged import Ragged


def ranks(links: Ragged) -> Ragged:
    """For each aligned word in order, the rank of the span (first, last) that it links to. Equal spans tie."""
    sentences, (i, j) = links.rows, np.divmod(links.values, BASE)
    words = sentences * BASE + i
    starts, ends = np.diff(words, prepend=-1) > 0, np.diff(words, append=-1) != 0
    spans = (sentences[starts] * BASE + j[starts]) * BASE + j[ends]
    distinct, numbers = np.unique(spans, return_inverse=True)
    return links.keep(starts).with_values(numbers - np.searchsorted(distinct, sentences[starts] * BASE**2))


def fuzzy_reordering(order: Ragged) -> np.ndarray:
    """FRS (Talbot et al. 2011): 1 − (chunks − 1)/(ranks − 1). NaN for fewer than two ranks."""
    steps = np.diff(order.values, prepend=0)
    breaks = np.bincount(order.rows, (order.positions > 0) & (steps != 0) & (steps != 1), len(order))
    return 1 - ratio(breaks, np.maximum(order.lengths - 1, 0))


def kendall(order: Ragged) -> np.ndarray:
    """1 − the share of pairs of ranks that are inverted. NaN for fewer than two ranks."""
    inversions, rows, positions = np.zeros(len(order)), order.rows, order.positions
    later = np.arange(len(rows))
    for distance in range(1, order.lengths.max(initial=0)):
        later = later[positions[later] >= distance]
        inversions += np.bincount(rows[later], order.values[later - distance] > order.values[later], len(order))
    return 1 - ratio(inversions, order.lengths * (order.lengths - 1) / 2)


def ter_statistics(order: Ragged) -> np.ndarray:
    """TER's counts for the ranks against the same ranks sorted."""
    in_order = order.with_values(order.values[np.lexsort((order.values, order.rows))])
    return ter.edit_statistics(Ragged.concatenate([order, in_order]))
