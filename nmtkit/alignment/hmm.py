"""Two HMM aligners trained to agree (after Liang, Taskar & Klein 2006), on each word's first four characters."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nmtkit.alignment.grid import Batch, Grid, gather, scatter
from nmtkit.alignment.statistical import SIDES, Statistical, Tables, Words
from nmtkit.ragged import numbered
from nmtkit.runtime.device import upload
from nmtkit.text.words import without_accents

_DIAGONAL_PASSES, _HMM_PASSES, _TENSION = 4, 5, 2.0
_NULL = 0.2
_FAR = 8  # jumps of this size or more share a weight on each side
_PRIOR_COUNT = 0.001
_THRESHOLD = 0.5


class HMM(Statistical):
    name = "hmm"

    @staticmethod
    def stem(word: str) -> str:
        return word[:4]

    def train(self, grid: Grid) -> Tables:
        tables, prior_counts = Tables.uniform(grid), _prior_counts(grid, self.words)
        sizes = torch.arange(-_FAR, _FAR + 1, device=grid.device)
        jumps = (-0.5 * (sizes - 1).abs()).exp().repeat(2, 1)  # at first, mostly on to the next word
        for number in range(_DIAGONAL_PASSES + _HMM_PASSES):
            pairs, nulls = torch.zeros_like(tables.pairs[0]), [torch.zeros_like(null) for null in tables.nulls]
            jump_counts = torch.zeros(2, *jumps.shape, device=grid.device)
            for batch in grid.batches:
                if number < _DIAGONAL_PASSES:
                    first, second = (_under_diagonal(batch, tables, side) for side in SIDES)
                else:
                    first, second = (_under_jumps(batch, tables, s, jumps[s], jump_counts[:, s]) for s in SIDES)
                agreed = first * second
                scatter(pairs, batch.pairs, agreed)
                for side in SIDES:
                    scatter(nulls[side], batch.words[side], (1 - agreed.sum(2 - side)).clamp_(min=0))
            pairs, nulls = pairs[:-1] + prior_counts, [null[:-1] + _PRIOR_COUNT for null in nulls]
            totals = [grid.totals(pairs, side) for side in SIDES]
            tables = Tables.of(
                [pairs / gather(totals[1 - side], grid.pairs[1 - side]) for side in SIDES],
                # Out of all tokens. Out of the unaligned alone, null would learn the few words that are linked
                # least surely, such as a moved pronoun, and take them over.
                [null / (null.sum() + pairs.sum()) for null in nulls],
            )
            if number >= _DIAGONAL_PASSES:
                taken, open_to = jump_counts + _PRIOR_COUNT
                jumps = F.normalize(taken / open_to, p=1)
        self.weights |= {"jumps": jumps, "totals0": totals[0], "totals1": totals[1]}
        return tables

    def decode(self, grid: Grid, tables: Tables) -> Iterator[tuple[Batch, np.ndarray]]:
        for batch in grid.batches:
            first, second = (_under_jumps(batch, tables, side, self.weights["jumps"][side]) for side in SIDES)
            yield batch, (first * second > _THRESHOLD**2).cpu().numpy()

    def unseen(self, grid: Grid, words: Words, numbers: list[Tensor], side: int) -> Tensor:
        """As if the pair had been seen but never linked."""
        counts, given = _prior_counts(grid, words), numbers[1 - side][grid.pairs[1 - side]]
        return counts / (counts + self.weights[f"totals{1 - side}"][given].where(given >= 0, 1.0))


def _prior_counts(grid: Grid, words: Words) -> Tensor:
    """A little for every pair, and one more if the two are spelt alike."""
    spellings, _ = numbered([list(map(without_accents, side)) for side in words])
    first, second = (upload(spellings[side], grid.device)[grid.pairs[side]] for side in SIDES)
    return (first == second) + _PRIOR_COUNT


def _emissions(batch: Batch, tables: Tables, side: int) -> tuple[Tensor, Tensor]:
    return gather(tables.pairs[side], batch.pairs), tables.nulls[side][batch.words[side]] * (_NULL / (1 - _NULL))


def _under_diagonal(batch: Batch, tables: Tables, side: int) -> Tensor:
    real, null = _emissions(batch, tables, side)
    real.mul_(batch.diagonal(side, _TENSION))
    return real.div_(real.sum(2 - side).add_(null).unsqueeze(2 - side))


def _under_jumps(batch: Batch, tables: Tables, side: int, jumps: Tensor, counts: Tensor | None = None) -> Tensor:
    """The posterior of each link, by the forward-backward algorithm over the words of `side`.

    The state is the position last linked to, from 0 before the sentence; a null keeps it. `counts` gains how often
    each size of jump was taken, and how often it was open, whose ratio is the next weight.
    """
    real, null = _emissions(batch, tables, side)
    real, null = real.permute(1 + side, 0, 2 - side).contiguous(), null.T[..., None]  # [word, sentence, position]
    steps, count, width = real.shape
    positions = torch.arange(width + 1, device=real.device)
    sizes = (positions[1:] - positions[:, None]).clamp_(-_FAR, _FAR) + _FAR
    moves, inside = jumps[sizes], (positions[1:] <= batch.shapes[batch.shape_of, 1 - side, None]).float()
    share = (inside @ moves.T).reciprocal_()  # normalises the moves from each state within each sentence

    states, arrivals = real.new_zeros(steps + 1, count, width + 1), torch.empty_like(real)
    scales = real.new_empty(steps, count, 1)
    states[0, :, 0] = 1
    for step in range(steps):
        torch.mm(states[step] * share, moves, out=arrivals[step])
        state = torch.mul(states[step], null[step], out=states[step + 1])
        state[:, 1:].addcmul_(arrivals[step], real[step])
        state.div_(torch.sum(state, 1, keepdim=True, out=scales[step]))

    real, null, later = real.div_(scales), null / scales, torch.ones_like(share)
    for step in reversed(range(steps)):
        later = torch.addcmul(later * null[step], real[step].mul_(later[:, 1:]) @ moves.T, share)
    if counts is not None:
        leaving = (states[:-1] * share).flatten(0, 1)
        left = (leaving * (real.flatten(0, 1) @ moves.T)).view(steps, count, -1).sum(0)
        scatter(counts[0], sizes, leaving.T @ real.flatten(0, 1) * moves)
        scatter(counts[1], sizes, (left * share).T @ inside)
    posteriors = arrivals.mul_(real).transpose(0, 1)
    return posteriors.mT if side else posteriors
