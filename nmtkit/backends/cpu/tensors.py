"""What it takes to hand a tensor to a kernel."""

from functools import cache

import numba
import numpy as np
import torch
from torch import Tensor


def array(x: Tensor) -> np.ndarray:
    """The same memory, as rows of the last dimension."""
    values = (x.view(torch.uint16) if x.dtype is torch.bfloat16 else x.detach()).numpy()
    return values if values.ndim == 2 else values.reshape(-1, values.shape[-1])


def threads() -> int:
    """How many torch uses. The kernels are set to use as many."""
    return _share_threads(torch.get_num_threads())


@cache
def _share_threads(count: int) -> int:
    numba.set_num_threads(min(count, numba.config.NUMBA_NUM_THREADS))
    torch.set_num_threads(count)  # starting numba's pool resets it
    return count
