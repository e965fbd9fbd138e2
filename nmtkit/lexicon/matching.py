"""What both methods need to match rows of two languages."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

NEIGHBOURS = 10


@dataclass(frozen=True)
class Matches:
    """Each word's candidates in the other language, best first. Both tensors are [word, candidate]."""

    scores: Tensor
    places: Tensor


def normalised(x: Tensor) -> Tensor:
    """Unit rows, centred, and unit rows again."""
    x = F.normalize(x)
    return F.normalize(x.sub_(x.mean(0)), out=x)


def csls(cosines: Tensor) -> Tensor:
    """Twice the cosine, less each word's mean cosine to its ten nearest: this stops hubs matching everything."""
    rows, columns = (
        cosines.topk(min(NEIGHBOURS, cosines.shape[side]), side).values.mean(side, keepdim=True) for side in (1, 0)
    )
    return cosines.mul_(2).sub_(rows).sub_(columns)


def mutual_best(scores: Tensor, ranks: int) -> Tensor:
    """[2, pair]: those of the first `ranks` words that are their best match's best match."""
    values, best = scores[:ranks].max(1)
    mutual = (values == scores.amax(0)[best]).nonzero()[:, 0]
    return torch.stack([mutual, best[mutual]])


def by_shape(first: Tensor, second: Tensor) -> Tensor:
    """Score words that share nothing, by the sorted rows of their likeness to their own language's words."""
    x, y = (normalised(side.sort().values) for side in (first, second))
    return csls(x @ y.T)
