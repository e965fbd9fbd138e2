"""The model of fast_align (Dyer et al. 2013) as `-d -v` runs it, with grow-diag-final-and.

The diagonal's tension stays at 4. Learning it makes the diagonal stronger, which inflates word-order scores.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from nmtkit.alignment.grid import Batch, Grid, gather, scatter
from nmtkit.alignment.statistical import SIDES, Statistical, Tables
from nmtkit.runtime.jit import loop

_NULL, _TENSION, _PRIOR_COUNT, _UPDATES = 0.08, 4.0, 0.01, 4
_FLOOR = 1e-30  # rarer than this, products would be denormal, which is slow


class FastAlign(Statistical):
    name = "fast-align"

    def train(self, grid: Grid) -> Tables:
        tables = Tables.uniform(grid)
        for side in SIDES:
            for _ in range(_UPDATES):
                pairs, nulls = torch.zeros_like(tables.pairs[side]), torch.zeros_like(tables.nulls[side])
                for batch in grid.batches:
                    real, null = _choices(batch, tables, side)
                    total = real.sum(2 - side).add_(null)
                    scatter(pairs, batch.pairs, real.div_(total.unsqueeze(2 - side)))
                    scatter(nulls, batch.words[side], null.div_(total))
                # Variational Bayes, which is harder on rare words than plain division.
                pairs, nulls = pairs[:-1].add_(_PRIOR_COUNT), nulls[:-1].add_(_PRIOR_COUNT)
                totals = gather(grid.totals(pairs, 1 - side).digamma_(), grid.pairs[1 - side])
                tables.nulls[side][:-1] = _probabilities(nulls, nulls.sum().digamma())
                tables.pairs[side][:-1] = _probabilities(pairs, totals)
        return tables

    def decode(self, grid: Grid, tables: Tables) -> Iterator[tuple[Batch, np.ndarray]]:
        for batch in grid.batches:
            yield batch, _grow_diagonally(*(best_links(batch, tables, side) for side in SIDES))


def _probabilities(counts: Tensor, log_totals: Tensor) -> Tensor:
    return counts.digamma_().sub_(log_totals).clamp_(min=np.log(_FLOOR)).exp_()


def _choices(batch: Batch, tables: Tables, side: int) -> tuple[Tensor, Tensor]:
    """In proportion, the probability that each word of `side` comes from each other word, and from none."""
    real = gather(tables.pairs[side], batch.pairs).mul_(batch.diagonal(side, _TENSION))
    return real, tables.nulls[side][batch.words[side]] * (_NULL / (1 - _NULL))


def best_links(batch: Batch, tables: Tables, side: int) -> np.ndarray:
    """[sentence, position on `side`]: the position that it links to, or -1. Ties go to none, then to the first."""
    real, null = _choices(batch, tables, side)
    best, places = real.max(2 - side)
    return places.masked_fill_(best <= null, -1).cpu().numpy()


@loop
def _grow_diagonally(to_second: np.ndarray, to_first: np.ndarray) -> np.ndarray:
    """Start from the links of both directions, add those of either that touch them, then those of unaligned words."""
    count, rows, columns = len(to_second), to_second.shape[1], to_first.shape[1]
    linked = np.zeros((count, rows, columns), np.bool_)
    for s in range(count):
        links, used_i, used_j = linked[s], np.zeros(rows, np.bool_), np.zeros(columns, np.bool_)
        forward = sorted([(to_first[s, j], j) for j in range(columns) if to_first[s, j] >= 0])
        reverse = [(i, to_second[s, i]) for i in range(rows) if to_second[s, i] >= 0]
        for i, j in forward:
            if to_second[s, i] == j:
                links[i, j] = used_i[i] = used_j[j] = True
        either, grown = sorted([link for link in forward + reverse if not links[link]]), True
        while grown:
            grown = False
            for i, j in either:
                if not (used_i[i] and used_j[j]) and links[max(i - 1, 0) : i + 2, max(j - 1, 0) : j + 2].any():
                    links[i, j] = used_i[i] = used_j[j] = grown = True
        for i, j in forward + reverse:
            if not used_i[i] and not used_j[j]:
                links[i, j] = used_i[i] = used_j[j] = True
    return linked
