"""What every public corpus gives: its credit, and text read from cached files."""

import gzip
import posixpath
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from nmtkit.corpus.downloads.cache import damaged
from nmtkit.tables.lines import COMPRESSIONS
from nmtkit.text.languages import Direction


class Member(NamedTuple):
    """A file, plain or gzipped, or one inside a zip or tar archive."""

    path: Path
    name: str | None = None

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """Reading to the end checks the file's CRC. Nothing is unpacked, so an archive never chooses a path."""
        if not self.path.stat().st_size:  # which gzip would read without complaint
            raise damaged(self.path, "it is empty")
        if self.name is None:
            with _checked(self.path), COMPRESSIONS.get(self.path.suffix, open)(self.path, "rb") as stream:
                yield stream
            return
        with archive(self.path) as members:
            if self.name not in members:
                raise damaged(self.path, f"it holds no {self.name}")
            with members[self.name]() as stream:
                yield stream


class Text(NamedTuple):
    split: str  # train, valid, test or mono
    files: Mapping[str, Member]  # by language; line for line, unless the split is mono
    direction: Direction | None = None  # of a test set that was made for one alone


@dataclass(frozen=True)
class Download:
    name: str
    texts: list[Text]
    origin: str
    licence: str
    citation: str
    notices: str = ""  # the corpus's own, in full

    @property
    def credit(self) -> str:
        return f"{self.name}, from {self.origin}\nLicence: {self.licence}\nCite: {self.citation}\n"


@contextmanager
def archive(path: Path) -> Iterator[dict[str, Callable[[], IO[bytes]]]]:
    """Yield a way to open each file of a zip or tar archive, by its name."""
    with _checked(path):
        if path.suffix == ".zip":
            with zipfile.ZipFile(path) as zipped:
                yield {name: partial(zipped.open, name) for name in zipped.namelist()}
        else:
            with tarfile.open(path) as tar:
                yield {posixpath.normpath(member.name): partial(_in_tar, tar, member) for member in tar}


def _in_tar(tar: tarfile.TarFile, member: tarfile.TarInfo) -> IO[bytes]:
    """A link is followed only to another member."""
    with suppress(KeyError):
        if stream := tar.extractfile(member):
            return stream
    raise tarfile.ReadError(f"{member.name} is not a file inside it")


@contextmanager
def _checked(path: Path) -> Iterator[None]:
    try:
        yield
    except (EOFError, gzip.BadGzipFile, tarfile.TarError, zipfile.BadZipFile, zlib.error) as error:
        raise damaged(path, error) from error
