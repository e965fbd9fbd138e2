"""Text files: UTF-8 with an optional byte-order mark, one row per LF, plain or compressed."""

import bz2
import gzip
import io
import lzma
import select
import shutil
import sys
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from compression import zstd
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO, cast

from nmtkit.runtime import files
from nmtkit.runtime.errors import InputError
from nmtkit.runtime.progress import counted
from nmtkit.tables import sgml, structured

COMPRESSIONS: dict[str, Callable[..., Any]] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zst": zstd.open}
MOST_LINE_BYTES = 16 << 20
_BLOCK_BYTES = 1 << 20
_PAUSE_SECONDS = 0.05


def uncompressed(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path


@contextmanager
def reading(path: Path) -> Iterator[io.BufferedReader]:
    if path == files.STANDARD:
        if sys.stdin is None:
            raise InputError("stdin is closed. Name an input file.")
        yield cast(io.BufferedReader, sys.stdin.buffer)
        return
    with COMPRESSIONS.get(path.suffix.lower(), open)(path, "rb") as stream:
        try:
            yield stream
        except (EOFError, OSError, lzma.LZMAError, zlib.error, zstd.ZstdError) as error:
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


@contextmanager
def rewindable(stream: io.BufferedReader) -> Iterator[io.BufferedReader]:
    """The stream, or a temporary copy of a pipe, for formats that cannot be read in one pass."""
    if stream.seekable():
        yield stream
        return
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.seek(0)
        yield cast(io.BufferedReader, copy)


def from_bytes(content: bytes) -> io.BufferedReader:
    return io.BufferedReader(cast(io.RawIOBase, io.BytesIO(content)))


def set_name(path: Path) -> str:
    """`news.parquet` and `news.en.gz` are both the test set `news`. A pipe's number is no name."""
    return uncompressed(path).stem if path.is_file() and path != files.STANDARD else "stdin"


def is_parquet(stream: io.BufferedReader) -> bool:
    return stream.peek(5).startswith(b"PAR1\x15")


def suffix(path: Path) -> str:
    return uncompressed(path).suffix.lower()


def blocks(stream: io.BufferedReader, name: str) -> Iterator[list[str]]:
    """Yield the lines a megabyte at a time, or sooner when the writer pauses, as someone typing does."""
    if is_parquet(stream):
        raise InputError(f"{name} is a Parquet table, but a text file with one sentence a line is expected here.")
    pending, done, end = bytearray(), 0, 0  # whole lines reach as far as `end`
    while data := stream.read1(_BLOCK_BYTES):
        if len(pending) - end + len(data.partition(b"\n")[0]) > MOST_LINE_BYTES:
            line = done + pending.count(b"\n") + 1
            raise InputError(f"{name}, line {line}: longer than {MOST_LINE_BYTES >> 20} MB. Give one sentence a line.")
        pending += data
        if b"\n" in data:
            end = pending.rindex(b"\n") + 1
            if len(pending) >= _BLOCK_BYTES or _paused(stream):
                lines = _decode(pending[:end], name, done)
                del pending[:end]
                done, end = done + len(lines), 0
                yield lines
    lines = _decode(pending, name, done)
    if not done and len(lines) == 1 and "\r" in lines[0] and not end:
        raise InputError(f"{name}: its lines end in CR alone. Save the file with LF or CRLF line ends.")
    if lines:
        yield lines


def _paused(stream: io.BufferedReader) -> bool:
    try:
        return not stream.seekable() and not select.select([stream], [], [], _PAUSE_SECONDS)[0]
    except OSError:  # Windows can wait for sockets alone, so there a line is never held back
        return True


def _decode(data: bytearray, name: str, done: int) -> list[str]:
    try:
        text = data.decode("utf-8" if done else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = done + error.object.count(b"\n", 0, error.start) + 1
        byte = error.object[error.start]
        raise InputError(f"{name}, line {line}: not UTF-8 (byte 0x{byte:02X}). Save the file as UTF-8.") from error
    lines = text.removesuffix("\n").split("\n") if text else []
    return [line.removesuffix("\r") for line in lines] if "\r" in text else lines


def sentences(stream: io.BufferedReader, path: Path) -> Iterator[list[str]]:
    """Blocks of a text's lines, or the segments of an SGML file."""
    found = blocks(stream, files.display(path))
    if suffix(path) in sgml.SUFFIXES:
        return iter([sgml.segments(chain.from_iterable(found), path)])
    refuse_structured(stream, path)
    return found


def refuse_structured(stream: io.BufferedReader, path: Path) -> None:
    structured.refuse(path, suffix(path), stream.peek(1 << 12))


def read_blocks(path: Path) -> Iterator[list[str]]:
    with reading(path) as stream:
        yield from sentences(stream, path)


def read_lines(path: Path) -> list[str]:
    return list(chain.from_iterable(read_blocks(path)))


def aligned(paths: Sequence[Path]) -> Iterator[list[list[str]]]:
    """Equally long blocks of files whose lines belong together."""
    distinct = list(dict.fromkeys(paths))  # a pipe can be read only once
    for found in in_step([(path, read_blocks(path)) for path in distinct]):
        yield [found[distinct.index(path)] for path in paths]


def in_step(texts: Sequence[tuple[Path, Iterable[list[Any]]]]) -> Iterator[list[list[Any]]]:
    """Cut the texts' blocks alike. A difference in length is refused, unless it is only blank lines at the end."""
    _require_one_order([path for path, _ in texts if suffix(path) in sgml.SUFFIXES and path.is_file()])
    first, *rest = (found for _, found in texts)
    others = [chain.from_iterable(other) for other in rest]
    counts = [0] * len(texts)
    uneven = False
    for block in first:
        found = [block, *(list(islice(other, len(block))) for other in others)]
        counts = [count + len(lines) for count, lines in zip(counts, found, strict=True)]
        shared = min(map(len, found))
        uneven = uneven or any(_is_text(line) for lines in found for line in lines[shared:])
        if shared and not uneven:
            yield [lines[:shared] for lines in found]
    for number, other in enumerate(others, 1):
        for line in other:
            counts[number] += 1
            uneven = uneven or _is_text(line)
    if uneven:
        odd = next(number for number, count in enumerate(counts) if count != counts[0])
        raise InputError(
            f"{files.display(texts[0][0])} has {counted(counts[0], 'line')} but {files.display(texts[odd][0])} has "
            f"{counts[odd]:,}. They must match line for line: look for a missing or broken line."
        )


def _is_text(line: str | None) -> bool:
    return bool(line and line.strip())


def _require_one_order(paths: Sequence[Path]) -> None:
    orders = []
    for path in paths:
        with reading(path) as stream:
            orders.append(sgml.documents(chain.from_iterable(blocks(stream, str(path)))))
        if orders[-1] != orders[0] and sorted(orders[-1]) == sorted(orders[0]):
            raise InputError(f"{paths[0]} and {path} hold their documents in different orders. Put them in one order.")


def encode(lines: Iterable[str]) -> bytes:
    return "".join(f"{line}\n" for line in lines).encode()
