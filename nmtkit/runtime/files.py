"""Safe writing: everything is written beside its place and then renamed. Also versioned JSON records."""

import errno
import filecmp
import os
import shutil
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import msgspec
lazy import filelock

from nmtkit.runtime.errors import InputError, UsageError

STANDARD = Path("-")  # stdin or stdout
_STDIN = Path("/dev/stdin")
_PARTIAL = ".partial-"
_LOCK = ".lock"
_SECONDS_TO_LOCK = 60


def display(path: Path) -> str:
    return "stdin" if path == STANDARD else str(path)


def refuse_overwriting(output: Path | None, inputs: Iterable[Path | None]) -> None:
    if output is None or output == STANDARD or not (output.is_file() or output.is_dir()):
        return
    for path in filter(None, inputs):
        path = _STDIN if path == STANDARD else path  # it may be redirected from a file
        if path.exists() and output.samefile(path):
            raise UsageError(f"{output} is both an input and the output. Give -o another name.")


@contextmanager
def staging(place: Path) -> Iterator[Path]:
    """Yield a scratch folder beside `place`, from which a rename cannot half succeed."""
    with ExitStack() as stack:
        try:
            place.parent.mkdir(parents=True, exist_ok=True)
            clear_abandoned(place.parent)
            folder = Path(tempfile.mkdtemp(prefix=_PARTIAL, dir=place.parent))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            stack.enter_context(filelock.FileLock(folder / _LOCK))  # the system frees it however this process ends
            (scratch := folder / "scratch").mkdir()
        except OSError as error:
            raise InputError(f"Cannot write {place}: {error.strerror}. Choose another place with -o.") from error
        with _blaming(place):
            yield scratch


def clear_abandoned(parent: Path, even_new: bool = False) -> None:
    """Remove the scratch folders of killed processes."""
    for folder in parent.glob(_PARTIAL + "?" * 8):  # as mkdtemp names them
        with suppress(OSError):  # it is locked, gone meanwhile, or another user's
            is_new = not even_new and time.time() - folder.stat().st_mtime < _SECONDS_TO_LOCK
            if folder.is_symlink() or (is_new and set(os.listdir(folder)) <= {_LOCK}):  # its maker is about to lock it
                continue
            with filelock.FileLock(folder / _LOCK, timeout=0):
                pass
            shutil.rmtree(folder)


@contextmanager
def _blaming(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            error.filename = error.filename or str(place)  # a failed write names no file
        raise


@contextmanager
def writing(path: Path, *, stream: bool = False) -> Iterator[BinaryIO]:
    """Yield a file whose content reaches `path` only if the block succeeds.

    A pipe cannot be renamed into, so it gets a copy at the end, or with `stream` each write as it comes.
    """
    if path != STANDARD and (path.is_file() or not path.exists()):
        path = path.resolve()  # keep a symbolic link pointing at its target
        with staging(path) as scratch:
            with (scratch / path.name).open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            (scratch / path.name).replace(path)
        return
    with _pipe(path) as pipe:
        if stream:
            yield pipe
            return
        with tempfile.TemporaryFile() as spool:
            yield spool
            spool.seek(0)
            shutil.copyfileobj(spool, pipe)


@contextmanager
def _pipe(path: Path) -> Iterator[BinaryIO]:
    if path == STANDARD:
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with _blaming(path), path.open("wb") as pipe:
            yield pipe


def move_all(staged: Path, folder: Path, overwrite: bool) -> list[Path]:
    """Move the files to the same places under `folder`, or none if one would replace other text."""
    places = {path: folder / path.relative_to(staged) for path in sorted(staged.rglob("*")) if path.is_file()}
    for path, place in places.items():
        if place.exists() and not overwrite and not filecmp.cmp(path, place, shallow=False):
            raise InputError(f"{place} exists and holds other text. Give -o a new folder, or add --overwrite.")
    for path, place in places.items():
        place.parent.mkdir(parents=True, exist_ok=True)
        path.replace(place)
    return list(places.values())


def write_bytes(path: Path, content: bytes) -> None:
    with writing(path) as file:
        file.write(content)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def write_record(path: Path, record: msgspec.Struct) -> None:
    write_bytes(path, msgspec.json.format(msgspec.json.encode(record)) + b"\n")


class _Versioned(msgspec.Struct):
    version: int


def read_record[Record: msgspec.Struct](path: Path, kind: type[Record], version: int) -> Record:
    content = path.read_bytes()
    try:
        check_version(path, msgspec.json.decode(content, type=_Versioned).version, version)
        return msgspec.json.decode(content, type=kind)
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is damaged or was not written by nmtkit ({error}). Make it again.") from error


def check_version(name: Path | str, found: int, known: int) -> None:
    if found > known:
        raise InputError(f"{name} has format version {found}, and this nmtkit reads up to {known}. Upgrade nmtkit.")
