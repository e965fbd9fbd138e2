"""Compiling loops with numba, once for each machine. This is the one place that uses numba's private cache."""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import njit
from numba.core import codegen, config
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from nmtkit.runtime import progress

if sys.platform == "darwin" and config.THREADING_LAYER == "default":
    config.THREADING_LAYER = "workqueue"  # numba's OpenMP beside torch's crashes there


@cache
def has_instructions(name: str) -> bool:
    """Whether loops may use a set of instructions, by LLVM's name for it."""
    features = codegen.get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES
    return f"+{name}" in features.split(",")


def loop(function: Callable[..., Any], parallel: bool = False) -> Any:
    """A function to call from Python."""
    dispatcher = njit(function, error_model="numpy", parallel=parallel, no_cfunc_wrapper=True)
    try:
        dispatcher._cache = _Cache(function)
    except RuntimeError:  # neither the installation nor the home folder can be written
        _warn_uncached()
    return dispatcher


def inner(function: Callable[..., Any], allocates: bool = True) -> Any:
    """A function for loops to call, which is cached within them.

    One that does not allocate need not count references to arrays, which threads would fight over.
    """
    return njit(function, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=allocates)


class _Cache(FunctionCache):
    """With `cache=True`, a load first starts the whole compiler. That takes half a second, and is not needed."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        found = self._load_overload(signature, context)
        if found is None:
            _announce()
        return found


@cache
def _announce() -> None:
    if sys.stderr.isatty():
        progress.say("Compiling for this processor, which happens only once.")


@cache
def _warn_uncached() -> None:
    progress.warn("compiled code cannot be kept, so every run starts slowly. Set NUMBA_CACHE_DIR to a writable folder.")
