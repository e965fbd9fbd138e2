"""Linear layers, by the fastest route that the device has.

On a processor with AVX-512 that is the loops of `kernels/products.py`. Other x86 processors, and bfloat16 where there
is AMX, use oneDNN outside training: this is the one place that calls its private operators. Elsewhere torch's public
operator runs.
"""

from functools import cache
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

lazy from nmtkit.models.kernels.layers import Panels, Product
lazy from nmtkit.runtime.jit import has_instructions

type Weights = Tensor | Panels


@cache
def _compiled_types() -> tuple[torch.dtype, ...]:
    if not has_instructions("avx512bw"):
        return ()
    own = has_instructions("avx512bf16") and not has_instructions("amx-bf16")
    return (torch.float32, torch.bfloat16) if own else (torch.float32,)


@cache
def _onednn_types() -> tuple[torch.dtype, ...]:
    if not torch.backends.mkldnn.is_available() or not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return ()
    return (torch.float32, torch.bfloat16) if torch.ops.mkldnn._is_mkldnn_bf16_supported() else (torch.float32,)


def _fills_vectors(weight: Tensor) -> bool:
    return weight.is_cpu and weight.shape[0] >= 16 and weight.shape[1] % 16 == 0


def _onednn_suits(weight: Tensor) -> bool:
    return weight.is_cpu and not torch.is_grad_enabled() and weight.dtype in _onednn_types()


def is_compiled(x: Tensor) -> bool:
    return x.is_cpu and x.dtype in _compiled_types()


def trains_compiled(weight: Tensor) -> bool:
    return _fills_vectors(weight) and weight.dtype == torch.bfloat16 and is_compiled(weight)


def pack(weight: Tensor, int8: bool = False) -> Weights:
    """A copy of an [output, input] matrix for `apply` without gradients, worth making if it is used several times."""
    if _fills_vectors(weight) and not torch.is_grad_enabled() and (int8 or is_compiled(weight)):
        return Panels.of(weight, int8)
    return torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 256) if _onednn_suits(weight) else weight


def apply(x: Tensor, weight: Weights, bias: Tensor | None = None) -> Tensor:
    if not isinstance(weight, Tensor):
        return weight.apply(x, bias)
    if _onednn_suits(weight):
        return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")
    return F.linear(x, weight, bias)


class Linear(nn.Linear):
    """Keeps its packed weights until they may have changed."""

    int8 = False
    _packed: tuple[int, Weights] | None = None

    def train(self, mode: bool = True) -> Self:
        if self._packed:
            self._packed = None
        return super().train(mode)

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        if weight.is_cpu and not self.training and not torch.is_grad_enabled():
            if not self._packed or self._packed[0] != weight.data_ptr():
                self._packed = weight.data_ptr(), pack(weight, self.int8)
            return apply(x, self._packed[1], self.bias)
        if trains_compiled(weight) and weight.shape[0] % 16 == 0:
            return Product.apply(x, weight, self.bias)
        return F.linear(x, weight, self.bias)


def adopt(model: nn.Module) -> None:
    """Make the plain linear layers of someone else's network take the same route."""
    for module in model.modules():
        if type(module) is nn.Linear:
            module.__class__ = Linear


def quantize(model: nn.Module) -> None:
    """Multiply in int8 from now on, with a scale for each output's weights and for each token's activations."""
    for module in model.modules():
        if isinstance(module, Linear):
            module.int8, module._packed = True, None


def is_quantized(model: nn.Module) -> bool:
    return next(module.int8 for module in model.modules() if isinstance(module, Linear))
