"""Triton kernels for a GPU, each of which reads its input once where torch's operators would take several passes."""

from functools import cache

lazy import triton

from nmtkit.runtime.progress import warn


@cache
def is_available() -> bool:
    """Triton comes with torch on Linux. It builds a launcher in C as it starts, and only trying tells if it can."""
    try:
        triton.runtime.driver.active.get_current_target()
    except ImportError:
        return False
    except Exception:  # each missing part raises its own kind
        warn("Triton cannot start, so slower operators are used. It needs a C compiler, Python.h and libcuda.so.1.")
        return False
    return True
