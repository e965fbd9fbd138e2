"""The test sets of sacreBLEU's catalogue, through its readers, so the lines are those that it scores against.

Its own downloader cannot resume, trusts a cut-off file on the second try, and unpacks archives unchecked.
"""

import copy
import posixpath
import shutil
from collections.abc import Sequence
from itertools import permutations
from pathlib import Path
from typing import Any

from sacrebleu.dataset import DATASETS

from nmtkit.corpus.downloads.cache import Cache, Checksum
from nmtkit.corpus.downloads.texts import Download, Member, Text, archive
from nmtkit.runtime import progress
from nmtkit.runtime.errors import InputError, UsageError

NAME = r"(?:wmt|iwslt|mtedx|mtnt|multi30k/)[\w./-]*"
_ARCHIVES = ".tgz", ".tar.gz", ".zip"


def fetch(cache: Cache, name: str, pair: Sequence[str], scratch: Path) -> Download:
    directions = _directions(name, pair)
    if not directions:
        others = ", ".join(other for other in DATASETS if _directions(other, pair))
        kind = InputError if name in DATASETS else UsageError
        raise kind(f"sacreBLEU has no test set {name} for {'-'.join(pair)}. For that pair it has {others or 'none'}.")
    dataset: Any = copy.copy(DATASETS[name])
    origin = " and ".join(dataset.data)
    _unpack(cache, dataset, [dataset.langpairs[f"{a}-{b}"] for a, b in directions], scratch / "raw")
    dataset.data, dataset._outdir, dataset._rawdir = [], str(scratch), str(scratch / "raw")  # nothing left to download
    texts = []
    for a, b in directions:
        source, (reference, *more) = dataset.get_source_file(f"{a}-{b}"), dataset.get_reference_files(f"{a}-{b}")
        if more:
            progress.warn(f"{name} has {1 + len(more)} references for {a}-{b}. Only the first is written.")
        texts.append(Text("test", {a: Member(Path(source)), b: Member(Path(reference))}, (a, b)))
    contents = [{x: member.path.read_bytes() for x, member in text.files.items()} for text in texts]
    if contents[1:] == contents[:1]:  # until 2018, most years had one set for both directions
        texts = [texts[0]._replace(direction=None)]
    licence = "none is stated in sacreBLEU's catalogue; the terms of the set's makers apply."
    return Download(name, texts, origin, licence, dataset.citation or _citation(name))


def _citation(name: str) -> str:
    """For a set that the catalogue gives none."""
    if name.startswith("wmt"):
        return f"the Findings of the Conference on Machine Translation of 20{name[3:5]}."
    whole = DATASETS[name.partition("/")[0]]
    return str(whole.citation or whole.description)


def _directions(name: str, pair: Sequence[str]) -> list[tuple[str, str]]:
    return [(a, b) for a, b in permutations(pair, 2) if name in DATASETS and f"{a}-{b}" in DATASETS[name].langpairs]


def _unpack(cache: Cache, dataset: Any, entries: list[Any], raw: Path) -> None:
    """Copy out the files that the catalogue names, and no others."""
    paths = (path for entry in entries for path in ([entry["path"]] if isinstance(entry, dict) else entry))
    wanted = {path.rpartition(":")[2] for path in paths}  # `2:FILE` is a column of FILE
    found: dict[str, Member] = {}
    raw.mkdir()
    for url, digest in zip(dataset.data, dataset.md5, strict=True):
        path = cache.file(url, Checksum("md5", digest))
        if url.endswith(_ARCHIVES):
            with archive(path) as members:
                found |= {name: Member(path, name) for name in members}
        else:
            wanted.discard(path.copy(raw / f"{dataset.name.replace('/', '_')}.{posixpath.basename(url)}").name)
    for name in wanted:
        (raw / name).parent.mkdir(parents=True, exist_ok=True)
        with found.get(name, Member(path, name)).open() as stream, (raw / name).open("wb") as file:
            shutil.copyfileobj(stream, file)
