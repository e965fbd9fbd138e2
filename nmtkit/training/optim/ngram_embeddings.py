"""Pieces that are spelt alike learn together, so that a rare one gains from its other cases, stems and cognates.

Each embedding is trained as if it were a sum of vectors: one of its own, and one for each trait of its spelling. Only
the sums are kept, so the model is an ordinary one.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nmtkit.runtime.device import upload
from nmtkit.runtime.ragged import numbered
from nmtkit.text.segmenters import SPACE


class NgramEmbeddings:
    def __init__(self, pieces: Sequence[str], share: float, like: Tensor) -> None:
        """`share` is the part of an embedding's variance that comes from its traits."""
        traits, _ = numbered([[number, *_traits(piece)] for number, piece in enumerate(pieces)])
        traits = traits.keep((traits.positions == 0) | (np.bincount(traits.values)[traits.values] > 1))
        rows, shared = traits.rows, traits.lengths[traits.rows] - 1
        weights = np.sqrt(np.where(traits.positions == 0, 1 - share * (shared > 0), share / np.maximum(shared, 1)))
        _, columns, counts = np.unique(traits.values, return_inverse=True, return_counts=True)
        order, self.traits = np.argsort(columns, kind="stable"), len(counts)
        self.to_pieces = _product(columns, traits.lengths, weights, like)
        self.to_traits = _product(rows[order], counts, weights[order], like)

    @torch.no_grad()
    def draw(self, table: Tensor) -> None:
        """Random embeddings, in which kin start alike."""
        table.copy_(self.to_pieces(torch.randn(self.traits, table.shape[1]))).mul_(table.shape[1] ** -0.5)


def _product(places: np.ndarray, counts: np.ndarray, weights: np.ndarray, like: Tensor) -> Callable[[Tensor], Tensor]:
    """By a sparse matrix that has `counts` entries in its rows."""
    columns, starts = (upload(array.astype(np.int64), like.device) for array in (places, counts.cumsum() - counts))
    values = torch.from_numpy(weights).to(like.dtype).to(like.device)
    return partial(F.embedding_bag, columns, offsets=starts, mode="sum", per_sample_weights=values)


def _traits(piece: str) -> list[str]:
    """In lower case: the whole, its letters wherever in a word they stand, its ending, and its 3- and 4-grams."""
    if piece.startswith("<") and piece.endswith(">"):  # a byte or a marker
        return []
    low = piece.lower()
    grams = (low[start : start + size] for size in (3, 4) for start in range(len(low) - size + 1))
    return list(dict.fromkeys([f"whole {low}", f"letters {low.lstrip(SPACE)}", f"ending {low[-2:]}", *grams]))
