"""Text processing on every core, in order, with only a few blocks in flight.

The pool is the loky inside joblib, and no other file imports it. The standard library's either forks a process that has
threads or runs the caller's script again, and ignores CPU quotas. `joblib.Parallel` does not wait for a slow reader.
"""

import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Future
from types import TracebackType
from typing import Any, Self

lazy from joblib.externals import loky

from nmtkit.runtime.errors import InputError

_ALONE_SECONDS = 1.0  # more than starting the processes costs, so small jobs never pay it


class ProcessPool:
    """A process for each core that this one may use, started once the work proves to be large."""

    def __init__(self) -> None:
        self._pool: Any = None
        self._count = 0
        self._spent = 0.0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if self._pool:
            self._pool.shutdown(kill_workers=error is not None)
        if isinstance(error, BrokenExecutor):
            raise InputError("A worker process was killed. If memory ran out, use fewer cores (taskset).") from error

    def map[Result](self, function: Callable[..., Result], arguments: Iterable[tuple[Any, ...]]) -> Iterator[Result]:
        """Like `itertools.starmap`. The function and its arguments are pickled."""
        waiting: deque[Future[Result]] = deque()
        for these in arguments:
            if not self._count and self._spent >= _ALONE_SECONDS:
                self._start()
            if self._pool:
                waiting.append(self._pool.submit(function, *these))
                if len(waiting) > 2 * self._count:
                    yield waiting.popleft().result()
            else:
                start = time.perf_counter()
                result = function(*these)
                self._spent += time.perf_counter() - start
                yield result
        while waiting:
            yield waiting.popleft().result()

    def _start(self) -> None:
        self._count = loky.cpu_count()
        if self._count > 1:
            alone = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
            self._pool = loky.ProcessPoolExecutor(self._count, initializer=_serve, initargs=(os.getpid(),), env=alone)


def _serve(parent: int) -> None:
    def end_with_parent() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent answers Ctrl-C
    threading.Thread(target=end_with_parent, daemon=True).start()
