"""Muon (Jordan et al. 2024): a matrix moves along its momentum, with all singular values brought near 1."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.95
# Each is the odd quintic nearest to 1 over what the last one leaves, with 2% to spare for rounding. Together they take
# [0.01, 1] to [0.7, 1.3], in three rounds where one polynomial needs five.
_POLYNOMIALS = (7.9424, -22.2873, 15.8239), (3.5875, -2.5845, 0.4893), (2.6604, -1.9134, 0.4194)
_SPREAD = 0.2  # a step's root mean square over the rate, as AdamW's usually is (Liu et al. 2025)


class Muon:
    """Steps a network's hidden matrices. All of one shape are stacked, so the products are few."""

    def __init__(self, weights: Sequence[Tensor], gradients: Sequence[Tensor], dtype: torch.dtype) -> None:
        self._weights, self._gradients, self._dtype = _by_shape(weights), _by_shape(gradients), dtype
        self.momenta = [torch.zeros_like(torch.stack(group)) for group in self._weights]

    def step(self, rate: float, divisor: Tensor, skip: Tensor) -> None:
        """Leaves the gradients zero."""
        for weights, gradients, momentum in zip(self._weights, self._gradients, self.momenta, strict=True):
            gradient = torch.stack(gradients).div_(divisor).nan_to_num_(0, 0, 0)
            torch._foreach_zero_(gradients)
            momentum.lerp_(gradient, (1 - _MOMENTUM) * (1 - skip.to(momentum.dtype)))
            steps = _orthogonalised(gradient.lerp_(momentum, _MOMENTUM).to(self._dtype), 1 - skip)
            torch._foreach_add_(weights, gradient.copy_(steps).unbind(), alpha=-rate * _SPREAD * steps.shape[2] ** 0.5)


def _by_shape(matrices: Sequence[Tensor]) -> list[list[Tensor]]:
    """Views that are no taller than wide."""
    groups = defaultdict(list)
    for x in matrices:
        groups[tuple(sorted(x.shape))].append(x.T if len(x) > x.shape[1] else x)
    return list(groups.values())


def _orthogonalised(x: Tensor, wanted: Tensor) -> Tensor:
    """By Newton-Schulz iteration, or zeros if not `wanted`."""
    for number, (a, b, c) in enumerate(_POLYNOMIALS):
        gram = x @ x.mT
        if number == 0:  # the Gram matrix bounds the largest singular value more tightly than x's own norm does
            scale = wanted / torch.linalg.matrix_norm(gram, keepdim=True).clamp(min=1e-20)
            x, gram = x * scale.sqrt(), gram.mul_(scale)
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
