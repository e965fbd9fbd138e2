"""Giving the encoder cross-lingual word vectors."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nmtkit.models.network import Network


@torch.no_grad()
def install(model: Network, vectors: np.ndarray) -> Tensor:
    """Copy in [language, subword, dimension] at unit length, and mark the rows that have one. The rest are learnt."""
    assert model.vectors is not None
    table, width = F.normalize(torch.from_numpy(vectors).flatten(0, 1)), model.config.width
    if table.shape[1] > width:  # one projection for all languages keeps them aligned
        table = F.normalize(table @ torch.linalg.eigh(table.T @ table).eigenvectors[:, -width:])
    held = table.any(1)
    model.vectors[held] = F.pad(table, (0, width - table.shape[1]))[held]
    return held
