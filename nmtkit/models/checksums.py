"""A checkpoint's checksums, in the form that `sha256sum -c` reads."""

import hashlib
from pathlib import Path

from nmtkit.runtime import files
from nmtkit.runtime.errors import InputError

FILE = "SHA256SUMS"


def write(folder: Path, known: dict[str, str]) -> None:
    """For every file in the folder. Those `known` already are not read again."""
    paths = sorted(set(folder.iterdir()) - {folder / FILE})
    lines = (f"{known.get(path.name) or of(path)}  {path.name}\n" for path in paths)
    files.write_bytes(folder / FILE, "".join(lines).encode())


def verify(path: Path) -> None:
    if f"{of(path)}  {path.name}".encode() not in path.with_name(FILE).read_bytes().splitlines():
        raise InputError(
            f"{path} is cut off or damaged: it does not match {FILE}. Copy it again, or use another checkpoint."
        )


def of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
