"""Character n-gram embeddings, as in fastText, so that a rare subword gains from its other cases, stems and cognates.

Each embedding is trained as if it were a sum of vectors: one of its own, and one for each n-gram of its spelling. Only
the sums are kept, so the model is an ordinary one.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nmtkit.ragged import numbered
from nmtkit.runtime.device import upload
from nmtkit.text.segmenters import SPACE


class NgramEmbeddings:
    def __init__(self, subwords: Sequence[str], share: float, like: Tensor) -> None:
        """`share` is the part of an embedding's variance that comes from its n-grams."""
        ngrams, _ = numbered([[number, *_ngrams(subword)] for number, subword in enumerate(subwords)])
        ngrams = ngrams.keep((ngrams.positions == 0) | (np.bincount(ngrams.values)[ngrams.values] > 1))
        rows, shared = ngrams.rows, ngrams.lengths[ngrams.rows] - 1
        weights = np.sqrt(np.where(ngrams.positions == 0, 1 - share * (shared > 0), share / np.maximum(shared, 1)))
        _, columns, counts = np.unique(ngrams.values, return_inverse=True, return_counts=True)
        order, self.ngrams = np.argsort(columns, kind="stable"), len(counts)
        self.to_subwords = _product(columns, ngrams.lengths, weights, like)
        self.to_ngrams = _product(rows[order], counts, weights[order], like)

    @torch.no_grad()
    def draw(self, table: Tensor) -> None:
        """Random embeddings, which start as alike as their spellings."""
        table.copy_(self.to_subwords(torch.randn(self.ngrams, table.shape[1]))).mul_(table.shape[1] ** -0.5)


def _product(places: np.ndarray, counts: np.ndarray, weights: np.ndarray, like: Tensor) -> Callable[[Tensor], Tensor]:
    """By a sparse matrix that has `counts` entries in its rows."""
    columns, starts = (upload(array.astype(np.int64), like.device) for array in (places, counts.cumsum() - counts))
    values = torch.from_numpy(weights).to(like.dtype).to(like.device)
    return partial(F.embedding_bag, columns, offsets=starts, mode="sum", per_sample_weights=values)


def _ngrams(subword: str) -> list[str]:
    """In lower case: the whole, its letters wherever in a word they stand, its ending, and its 3- and 4-grams."""
    if subword.startswith("<") and subword.endswith(">"):  # a byte or a marker
        return []
    low = subword.lower()
    grams = (low[start : start + size] for size in (3, 4) for start in range(len(low) - size + 1))
    return list(dict.fromkeys([f"whole {low}", f"letters {low.lstrip(SPACE)}", f"ending {low[-2:]}", *grams]))
