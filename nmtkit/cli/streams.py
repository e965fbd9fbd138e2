"""The standard streams, which may be closed, full, or a pipe that nobody reads any more."""

import errno
import io
import os
import sys
from collections.abc import Buffer, Iterator
from contextlib import contextmanager, suppress


class _Stdout(io.FileIO):
    """A failed write names no file, and the message must."""

    def write(self, data: Buffer, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno == errno.EINVAL and sys.platform == "win32":  # its word for a pipe without a reader
                raise BrokenPipeError from error
            reason = "it is closed" if error.errno == errno.EBADF else error.strerror
            raise OSError(error.errno, reason, "stdout") from error


@contextmanager
def prepared() -> Iterator[None]:
    for number, stream in enumerate((sys.stdin, sys.stdout, sys.stderr)):
        if stream is None:  # closed, so the next file opened would take its number and get what is meant for it
            os.dup2(os.open(os.devnull, os.O_WRONLY if number == 2 else os.O_RDONLY), number)
            os.set_inheritable(number, True)
    sys.stderr = sys.stderr or open(2, "w", encoding="utf-8", errors="replace", closefd=False)  # noqa: SIM115
    if not os.isatty(1):
        # Always buffered: under PYTHONUNBUFFERED a write that a signal interrupts would drop the rest unnoticed.
        sys.stdout = io.TextIOWrapper(io.BufferedWriter(_Stdout(1, "w", closefd=False)), "utf-8", newline="\n")
    else:
        sys.stdout = open(1, "w", encoding="utf-8", closefd=False)  # noqa: SIM115
    try:
        yield
    finally:
        with suppress(OSError):  # reported already, and Python would complain again on its way out
            sys.stdout.close()
