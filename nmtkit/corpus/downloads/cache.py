"""Fetching files once: resumed where they broke off, checked, and kept under their host and path."""

import hashlib
import http.client
import os
import time
import urllib.request
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple
from urllib.error import HTTPError

from filelock import FileLock

from nmtkit.runtime import progress
from nmtkit.runtime.errors import InputError, UsageError

_ATTEMPTS = 3  # in a row that get no further
_PAUSES = 1, 4, 16, 60  # seconds before each new request to a busy server, unless it asks for more
_LONGEST_PAUSE = 300
_TIMEOUT_SECONDS = 30
_BLOCK_BYTES = 1 << 20
_NETWORK_ERRORS = OSError, http.client.HTTPException


class Checksum(NamedTuple):
    algorithm: str
    digest: str


class Unavailable(InputError):
    """The server cannot be reached, or will not answer."""


class Missing(InputError):
    """The server has no such file."""


class _BrokenOff(Exception):
    """The transfer ended early, and may go on from there."""


@dataclass(frozen=True)
class Cache:
    folder: Path
    mirror: str | None = None

    def __post_init__(self) -> None:
        if self.mirror and not self.mirror.startswith(("http://", "https://")):
            raise UsageError(f"The mirror {self.mirror} is no http or https address. For a folder, use --cache.")

    @staticmethod
    def at(folder: Path | None, mirror: str | None) -> Cache:
        return Cache(folder or Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "nmtkit", mirror)

    def file(self, url: str, checksum: Checksum | None = None) -> Path:
        """The file at `url`, downloaded unless it is here already."""
        path = self._place(url)
        if not path.exists():
            self._download(url, path)
        if checksum:
            with path.open("rb") as file:
                found = hashlib.file_digest(file, checksum.algorithm).hexdigest()
            if found != checksum.digest:
                raise damaged(path, f"its {checksum.algorithm} is {found}, not {checksum.digest}")
        return path

    def answer(self, url: str) -> Path:
        """The answer to a query, which may change: a fresh one, or offline the last."""
        path = self._place(url)
        try:
            self._download(url, path, again=True)
        except Unavailable:
            if not path.exists():
                raise
            progress.warn(f"cannot reach {self._address(url)}, so its last answer is used.")
        return path

    def _place(self, url: str) -> Path:
        return self.folder / url.partition("://")[2].replace("?", "")

    def _address(self, url: str) -> str:
        return f"{self.mirror.rstrip('/')}/{url.partition('://')[2]}" if self.mirror else url

    def _download(self, url: str, path: Path, again: bool = False) -> None:
        address, part = self._address(url), _beside(path, "part")
        cure = f"Run the command again when online, name a --mirror, or fetch {url} elsewhere and save it as {path}."
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(_beside(path, "lock")):
            if path.exists() and not again:  # another process fetched it meanwhile
                return
            failures, furthest = 0, _size(part)
            while True:
                try:
                    _transfer(address, part, cure)
                    break
                except _BrokenOff as error:
                    failures = 0 if _size(part) > furthest else failures + 1
                    furthest = max(furthest, _size(part))
                    if failures == _ATTEMPTS:
                        raise Unavailable(
                            f"{address} keeps breaking off ({error}). "
                            f"Run the command again to go on from byte {_size(part):,}."
                        ) from error
            part.replace(path)
            _beside(part, "version").unlink(missing_ok=True)


def damaged(path: Path, reason: object) -> InputError:
    """Forget a cached file, so that the next try does not meet it again."""
    path.unlink(missing_ok=True)
    return InputError(
        f"{path} is damaged ({reason}), and has been removed. Run the command again; "
        "if it fails again, the server's copy has changed, so try a --mirror."
    )


def _transfer(address: str, part: Path, cure: str) -> None:
    """Fetch what `part` lacks. If-Range makes the server start again if its file has changed since."""
    version, headers = _beside(part, "version"), {"User-Agent": "nmtkit"}
    if _size(part) and _size(version):
        headers |= {"Range": f"bytes={_size(part)}-", "If-Range": version.read_text()}
    try:
        response = _open(urllib.request.Request(address, headers=headers))
    except HTTPError as error:
        if error.code == 416 and "Range" in headers:  # nothing is left, so the part cannot be told from a longer file
            part.unlink()
            raise _BrokenOff(error) from error
        if error.code == 404:
            raise Missing(f"{address} does not exist.") from error
        raise Unavailable(f"{address} answers {error.code} {error.reason}. {cure}") from error
    except _NETWORK_ERRORS as error:
        raise Unavailable(f"Cannot reach {address} ({getattr(error, 'reason', error)}). {cure}") from error
    with response, part.open("ab" if response.status == 206 else "wb") as file:
        version.write_text(response.headers["ETag"] or response.headers["Last-Modified"] or "")
        total = None if response.length is None else file.tell() + response.length
        progress.say(f"{'Resuming' if file.tell() else 'Downloading'} {address}")
        with progress.bar("bytes", total, file.tell()) as advance:
            while block := _read(response):
                advance(file.write(block))
        if total is not None and file.tell() < total:
            raise _BrokenOff(f"{file.tell():,} of {total:,} bytes arrived")


def _open(request: urllib.request.Request) -> http.client.HTTPResponse:
    for pause in _PAUSES:
        try:
            return urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)
        except HTTPError as error:
            error.close()
            asked = error.headers.get("Retry-After", "")
            seconds = max(pause, int(asked) if asked.isdecimal() else 0)
            if (error.code != 429 and error.code < 500) or seconds > _LONGEST_PAUSE:
                raise
            progress.say(f"{request.full_url} answers {error.code} {error.reason}. Asking again in {seconds} s.")
            time.sleep(seconds)
    return urllib.request.urlopen(request, timeout=_TIMEOUT_SECONDS)


def _read(response: http.client.HTTPResponse) -> bytes:
    try:
        return response.read1(_BLOCK_BYTES)
    except _NETWORK_ERRORS as error:
        raise _BrokenOff(error) from error


def _beside(path: Path, ending: str) -> Path:
    return path.with_name(f"{path.name}.{ending}")


def _size(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0
