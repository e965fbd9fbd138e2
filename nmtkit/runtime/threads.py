"""Sharing the cores with other programs.

Between operations OpenMP's threads spin. On an idle machine that is a tenth faster than sleeping; on a busy one they
spin while the thread that they wait for has no core, which is ten times slower. GNU OpenMP stops spinning while it has
more threads than cores, so a team of idle ones switches that at any time. Using fewer threads would change rounding,
and a seed would no longer fix a run.
"""

import ctypes
import os
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

_SECONDS, _CALM_LOOKS = 0.2, 5  # between looks, and how many show that the machine is idle again
_BUSY, _IDLE = 0.15, 0.05  # of the time, spent waiting for a core


@cache
def spin_only_when_idle() -> None:
    """On Linux, once torch has loaded OpenMP."""
    if Path("/proc/self/schedstat").exists() and hasattr(ctypes.CDLL(None), "GOMP_parallel"):
        threading.Thread(target=_watch, daemon=True).start()


def _watch() -> None:
    shares = _waiting_shares()
    for share in shares:
        if share > _BUSY:
            team = threading.Thread(target=_hold_team_while_busy, args=(shares,), daemon=True)
            team.start()
            team.join()


def _hold_team_while_busy(shares: Iterator[float]) -> None:
    """A team lasts as long as the thread that started it."""
    process = ctypes.CDLL(None)
    process.GOMP_parallel(process.getpid, None, len(os.sched_getaffinity(0)) + 1, 0)
    while any(share > _IDLE for share in islice(shares, _CALM_LOOKS)):
        pass


def _waiting_shares() -> Iterator[float]:
    """Moment by moment, for the thread that waited longest."""
    before, start = _waits(), time.monotonic_ns()
    while True:
        time.sleep(_SECONDS)
        waits, now = _waits(), time.monotonic_ns()
        yield max(wait - before.get(thread, wait) for thread, wait in waits.items()) / (now - start)
        before, start = waits, now


def _waits() -> dict[str, int]:
    """Each thread's nanoseconds in the kernel's run queue."""
    waits = {}
    for thread in Path("/proc/self/task").iterdir():
        with suppress(OSError, IndexError):  # it has ended
            waits[thread.name] = int((thread / "schedstat").read_bytes().split()[1])
    return waits
