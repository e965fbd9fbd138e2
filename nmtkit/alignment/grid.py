"""Sentence pairs as grids of word pairs. Each distinct pair is numbered once, so EM is a gather and a scatter."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nmtkit.ragged import Ragged, ranked
from nmtkit.runtime.device import ByDevice, upload

_CELLS = ByDevice(cpu=1 << 17, accelerator=1 << 24)  # in a batch
_BLOCK_CELLS = 1 << 22  # numbered or aligned at once, unless a batch is larger
type Sides = tuple[Ragged, Ragged]
type Block = list[np.ndarray]  # the sentences of each of its batches


@dataclass(frozen=True)
class Batch:
    """Pairs of like lengths. Padding has the number after the last word's, or the last pair's."""

    sentences: np.ndarray
    words: tuple[Tensor, Tensor]  # [sentence, position] on each side
    pairs: Tensor  # [sentence, position in the first, position in the second]
    shapes: Tensor  # the distinct pairs of lengths
    shape_of: Tensor  # each sentence's

    def diagonal(self, side: int, tension: float) -> Tensor:
        """The prior that a word of `side` picks each word of the other: a softmax of −tension · |i/n − j/m|."""
        places = [
            torch.arange(1, size + 1, device=self.pairs.device) / self.shapes[:, n, None]
            for n, size in enumerate(self.pairs.shape[1:])
        ]
        first, second = places[0][:, :, None], places[1][:, None]
        weights = (first - second).abs_().mul_(-tension).exp_().mul_((second if side == 0 else first) <= 1)
        return weights.div_(weights.sum(2 - side, keepdim=True))[self.shape_of]


class Grid:
    def __init__(
        self, sides: Sides, sizes: tuple[int, int], device: torch.device, blocks: Sequence[Block] | None = None
    ) -> None:
        """`sides` hold word numbers below `sizes`. With `blocks`, the grid has only their sentences."""
        self.sizes, self.device = sizes, device
        blocks = blocks or in_blocks(sides, device)
        words = [
            [[side.take(rows).padded(size) for side, size in zip(sides, sizes, strict=True)] for rows in block]
            for block in blocks
        ]
        # Numbering takes several times the memory of its result, so it is done by block, and then made common.
        numbered = [_numbered_cells(block, sizes) for block in words]
        keys = _distinct(np.concatenate([own for own, _ in numbered]))
        self.pairs = [upload(side, device) for side in np.divmod(keys[:-1], sizes[1])]  # the two words of each
        self.batches = []
        for block, padded, (own, cells) in zip(blocks, words, numbered, strict=True):
            common = np.searchsorted(keys, own).astype(np.int32)
            for rows, (a, b), pairs in zip(block, padded, cells, strict=True):
                if len(blocks) > 1:
                    pairs[:] = common[pairs]
                shapes, shape_of = np.unique(sides[0].lengths[rows] << 16 | sides[1].lengths[rows], return_inverse=True)
                arrays = a, b, pairs, np.column_stack(np.divmod(shapes, 1 << 16)), shape_of
                first, second, *rest = (upload(array, device) for array in arrays)
                self.batches.append(Batch(rows, (first, second), *rest))

    def zeros(self, size: int) -> Tensor:
        """Room to count `size` things and the padding."""
        return torch.zeros(size + 1, device=self.device)

    def totals(self, values: Tensor, side: int) -> Tensor:
        """Sum a value of each pair by its word on one side."""
        return self.zeros(self.sizes[side] - 1).scatter_add_(0, self.pairs[side], values)


def gather(values: Tensor, numbers: Tensor) -> Tensor:
    return values.index_select(0, numbers.view(-1)).view(numbers.shape)


def scatter(totals: Tensor, numbers: Tensor, values: Tensor) -> None:
    totals.scatter_add_(0, numbers.view(-1).long(), values.reshape(-1))


def in_blocks(sides: Sides, device: torch.device) -> list[Block]:
    first, second = (side.lengths for side in sides)
    batches = _like_shapes(first, second, _CELLS.on(device))
    places = np.cumsum([len(rows) * first[rows].max() * second[rows].max() for rows in batches]) // _BLOCK_CELLS
    return [[batches[number] for number in np.flatnonzero(places == place)] for place in np.unique(places)]


def _like_shapes(first: np.ndarray, second: np.ndarray, cells: int) -> list[np.ndarray]:
    """Sentences whose lengths on both sides are within about a fifth of each other's."""
    bins = np.ceil(4 * np.log2([first, second])).astype(np.int64)
    order = np.lexsort((second, first, bins[1], bins[0]))
    groups = np.split(order, np.flatnonzero(np.diff(bins[:, order]).any(0)) + 1)
    sizes = (max(1, cells // (first[rows].max() * second[rows].max())) for rows in groups)
    return [
        rows[start : start + size]
        for rows, size in zip(groups, sizes, strict=True)
        for start in range(0, len(rows), size)
    ]


def _numbered_cells(batches: list[list[np.ndarray]], sizes: tuple[int, int]) -> tuple[np.ndarray, list[np.ndarray]]:
    """The distinct pairs in some batches of padded words, ending with the padding, and each batch's grid of them."""
    padding = sizes[0] * sizes[1]
    cells = [
        np.minimum(
            np.where(a == sizes[0], padding, a * sizes[1])[:, :, None] + np.where(b == sizes[1], padding, b)[:, None],
            padding,
        )
        for a, b in batches
    ]
    keys, numbers = ranked(np.concatenate([*(grid.ravel() for grid in cells), [padding]]))
    parts = np.split(numbers.astype(np.int32), np.cumsum([grid.size for grid in cells]))
    return keys, [part.reshape(grid.shape) for part, grid in zip(parts, cells, strict=False)]


def _distinct(keys: np.ndarray) -> np.ndarray:
    """`np.unique`, without its copy and its slower hashing."""
    keys.sort()
    return keys[np.concatenate([[True], keys[1:] != keys[:-1]])]
