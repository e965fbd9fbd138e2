"""A linear layer that keeps a packed copy of its weight for inference."""

from typing import Self

import torch
from torch import Tensor, nn

from nmtkit import backends
from nmtkit.backends.base import PackedLinear


class Linear(nn.Linear):
    """The weight is packed again once it is replaced or written in place, and after any call of `train` or `eval`.

    Like autograd, this sees a write to a tensor of which the weight is a view, but none that goes through `.data`.
    """

    int8 = False
    _packed: tuple[tuple[int, int], PackedLinear] | None = None

    def train(self, mode: bool = True) -> Self:
        if self._packed:
            self._packed = None
        return super().train(mode)

    def forward(self, x: Tensor) -> Tensor:
        weight = self.weight
        if self.training or torch.is_grad_enabled():
            return backends.of(weight).linear(x, weight, self.bias)
        # torch has no public count of writes, and keeps none for a tensor made in inference mode.
        state = weight.data_ptr(), 0 if weight.is_inference() else weight._version
        if not self._packed or self._packed[0] != state:
            self._packed = state, backends.of(weight).pack(weight, self.int8)
        return self._packed[1](x, self.bias)


def adopt(model: nn.Module) -> None:
    """Replace the plain linear layers of someone else's network by ours, with the same weights."""
    for name, plain in list(model.named_modules()):
        if type(plain) is nn.Linear:
            layer = Linear(plain.in_features, plain.out_features, device="meta").train(plain.training)
            layer.weight, layer.bias = plain.weight, plain.bias
            model.set_submodule(name, layer)


def quantize(model: nn.Module) -> None:
    """Multiply in int8 from now on, with a scale for each output's weights and for each token's activations."""
    for module in model.modules():
        if isinstance(module, Linear):
            module.int8, module._packed = True, None


def is_quantized(model: nn.Module) -> bool:
    return next(module.int8 for module in model.modules() if isinstance(module, Linear))
