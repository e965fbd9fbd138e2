"""Triton kernels for a GPU, each of which reads its input once where torch's operators would take several passes."""

import os
import shutil
from functools import cache
from importlib.util import find_spec

from torch import Tensor, float64


def suits(x: Tensor) -> bool:
    return x.is_cuda and x.dtype != float64 and _available()


@cache
def _available() -> bool:
    """Triton comes with torch on Linux, and needs a C compiler for its launchers."""
    return bool(find_spec("triton") and (os.environ.get("CC") or shutil.which("gcc") or shutil.which("clang")))
