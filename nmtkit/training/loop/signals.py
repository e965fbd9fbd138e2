"""Signals that ask a run to save and stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def deferred() -> Iterator[list[int]]:
    """Collect Ctrl-C, SIGTERM and any SIGUSR1, to be acted on between updates. A second Ctrl-C acts at once."""
    received: list[int] = []
    wanted = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGUSR1") if hasattr(signal, name)]

    def note(number: int, frame: object) -> None:
        received.append(number)
        signal.signal(signal.SIGINT, before[signal.SIGINT])  # the others may come twice, from Slurm and from torchrun

    in_main = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, note) for number in wanted if in_main}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
