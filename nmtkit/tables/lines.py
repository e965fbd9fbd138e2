"""Text files: UTF-8 with an optional byte-order mark, one row per LF, plain or compressed."""

import bz2
import gzip
import io
import lzma
import select
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

from nmtkit import files
from nmtkit.errors import InputError
from nmtkit.progress import counted

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_BLOCK_BYTES = 1 << 20
_PAUSE_SECONDS = 0.05


def uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


@contextmanager
def reading(path: Path) -> Iterator[io.BufferedReader]:
    if path == files.STANDARD:
        yield cast(io.BufferedReader, sys.stdin.buffer)
        return
    with COMPRESSIONS.get(path.suffix.lower(), open)(path, "rb") as stream:
        try:
            yield stream
        except (EOFError, OSError, lzma.LZMAError, zlib.error) as error:
            if path == uncompressed(path) or getattr(error, "errno", None):  # the system's, not a decompressor's
                raise
            raise InputError(f"{path} is cut off or is not a {path.suffix} file ({error}). Copy it again.") from error


@contextmanager
def writing(path: Path) -> Iterator[BinaryIO]:
    """A text output, compressed if its name says so."""
    with files.writing(path, stream=True) as file:
        if compressor := COMPRESSIONS.get(path.suffix.lower()):
            with compressor(file, "wb") as compressed:
                yield compressed
        else:
            yield file


def is_parquet(stream: io.BufferedReader) -> bool:
    return stream.peek(5).startswith(b"PAR1\x15")


def blocks(stream: io.BufferedReader, name: str) -> Iterator[list[str]]:
    """Yield the lines a megabyte at a time, or sooner when the writer pauses, as someone typing does."""
    if is_parquet(stream):
        raise InputError(f"{name} is a Parquet table, but a text file with one sentence a line is expected here.")
    pending, done = bytearray(), 0
    while data := stream.read1(_BLOCK_BYTES):
        pending += data
        if b"\n" in data and (len(pending) >= _BLOCK_BYTES or _paused(stream)):
            end = pending.rindex(b"\n") + 1
            lines = _decode(pending[:end], name, done)
            del pending[:end]
            done += len(lines)
            yield lines
    if lines := _decode(pending, name, done):
        yield lines


def _paused(stream: io.BufferedReader) -> bool:
    return not stream.seekable() and not select.select([stream], [], [], _PAUSE_SECONDS)[0]


def _decode(data: bytearray, name: str, done: int) -> list[str]:
    try:
        text = data.decode("utf-8" if done else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = done + error.object.count(b"\n", 0, error.start) + 1
        byte = error.object[error.start]
        raise InputError(f"{name}, line {line}: not UTF-8 (byte 0x{byte:02X}). Save the file as UTF-8.") from error
    return [line.removesuffix("\r") for line in text.removesuffix("\n").split("\n")] if text else []


def read_lines(path: Path) -> list[str]:
    with reading(path) as stream:
        return [line for block in blocks(stream, files.display(path)) for line in block]


def read_aligned(paths: Sequence[Path]) -> list[list[str]]:
    """Read files whose lines belong together, refusing any difference in length."""
    texts = {path: read_lines(path) for path in dict.fromkeys(paths)}
    first = paths[0]
    for path, lines in texts.items():
        if len(lines) != len(texts[first]):
            raise InputError(
                f"{files.display(first)} has {counted(len(texts[first]), 'line')} but {files.display(path)} has "
                f"{len(lines):,}. They must match line for line: look for a missing or broken line."
            )
    return [texts[path] for path in paths]


def encode(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
