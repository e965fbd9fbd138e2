"""How the networks' operations run. A device and a precision choose one back end, and the networks call only that."""

from functools import cache

import torch
from torch import Tensor

from nmtkit.backends import gpu
from nmtkit.backends.base import Backend
lazy from nmtkit.backends.cpu.backend import NumbaBackend  # a GPU need not wait for numba to load
lazy from nmtkit.backends.gpu.backend import TritonBackend


@cache
def select(device: torch.device, dtype: torch.dtype) -> Backend:
    if device.type == "cpu" and dtype in (torch.float32, torch.bfloat16):
        return NumbaBackend(dtype)
    if device.type == "cuda" and dtype != torch.float64 and gpu.is_available():
        return TritonBackend()
    return Backend()


def of(x: Tensor) -> Backend:
    return select(x.device, x.dtype)
