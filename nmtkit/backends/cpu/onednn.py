"""Linear layers for inference on x86, through torch's private oneDNN operators. No other file calls them.

`F.linear` cannot take a packed weight, and on AMD processors it runs float32 at half their speed.
"""

import torch
from torch import Tensor

from nmtkit.backends.base import PackedLinear


def supports(dtype: torch.dtype) -> bool:
    if not torch.backends.mkldnn.is_available() or not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    return dtype == torch.float32 or torch.ops.mkldnn._is_mkldnn_bf16_supported()


def linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(x, weight, bias, "none", [], "")


def pack(weight: Tensor) -> PackedLinear:
    packed = torch.ops.mkldnn._reorder_linear_weight(weight.detach(), 256)
    return lambda x, bias: linear(x, packed, bias)
