"""Matrix products outside training on an x86 CPU. This is the one place that uses oneDNN's private operators.

They add the bias as they go, keep weights in the order that the processor wants, and in float32 are twice as fast as
`torch.mm` on AMD processors. Everywhere else the public operator runs.
"""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_AVAILABLE = torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")
_TYPES = (
    (torch.float32, torch.bfloat16) if _AVAILABLE and torch.ops.mkldnn._is_mkldnn_bf16_supported() else (torch.float32,)
)


def _suits(weight: Tensor) -> bool:
    return _AVAILABLE and not torch.is_grad_enabled() and weight.device.type == "cpu" and weight.dtype in _TYPES


def pack(weight: Tensor) -> Tensor:
    """A copy of an [output, input] matrix for `apply`, worth making if it is used several times."""
    return torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 256) if _suits(weight) else weight


def apply(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    if _suits(weight):
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return F.linear(x, weight, bias)


class Linear(nn.Linear):
    """Keeps its packed weights until they may have changed."""

    _packed: tuple[int, Tensor] | None = None

    def train(self, mode: bool = True) -> Self:
        self._packed = None
        return super().train(mode)

    def forward(self, x: Tensor) -> Tensor:
        if self.training or not _suits(self.weight):
            return F.linear(x, self.weight, self.bias)
        if not self._packed or self._packed[0] != self.weight.data_ptr():
            self._packed = self.weight.data_ptr(), pack(self.weight)
        return apply(x, self._packed[1], self.bias)
