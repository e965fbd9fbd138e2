"""`--bitext`: each language pair's own parallel text, from whatever the user names."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from nmtkit.corpus.folder import MANIFEST_FILE, DataFolder
from nmtkit.corpus.headers import languages_in
from nmtkit.corpus.sources import subfolders
from nmtkit.runtime import progress
from nmtkit.runtime.errors import InputError
from nmtkit.tables import parallel
from nmtkit.tables.parallel import Pair
from nmtkit.text import languages


def texts(path: Path, pairs: Sequence[Pair]) -> dict[Pair, Iterator[Pair]]:
    """The sentences of those pairs that `path` has. Unless it is a folder of many pairs, it must have one."""
    found: dict[Pair, Iterator[Pair]] = {}
    if (path / MANIFEST_FILE).exists():
        data = DataFolder(path)
        for pair in pairs:
            if own := next((own for own in data.pairs if languages_in(own, pair) == pair), None):
                found[pair] = _read(path / f"{data.name('train', own)}.parquet", pair)
    elif path.is_dir() and any(_folders(path, pair) for pair in pairs):
        for pair in pairs:
            prefixes = [folder / "train" for folder in (path, *_folders(path, pair))]
            if held := [prefix for prefix in prefixes if _holds(prefix, pair)]:
                found[pair] = chain(*(_read(prefix, pair) for prefix in held))
    else:
        return _of_one_text(path / "train" if path.is_dir() else path, pairs)
    if missing := [pair for pair in pairs if pair not in found]:
        progress.warn(f"{path} has no parallel text for {languages.listed(missing)}.")
    return found


def _of_one_text(path: Path, pairs: Sequence[Pair]) -> dict[Pair, Iterator[Pair]]:
    """Only reading a table tells which languages it has."""
    found: dict[Pair, Iterator[Pair]] = {}
    errors: dict[Pair, InputError] = {}
    for pair in pairs:
        try:
            rows = _read(path, pair)
            found[pair] = chain(list(islice(rows, 1)), rows)
        except InputError as error:
            errors[pair] = error
    if errors:
        first = next(iter(errors.values()))
        if not found:
            raise first
        progress.warn(f"{path} gives no text for {languages.listed(errors)}. {first}")
    return found


def _folders(path: Path, pair: Pair) -> list[Path]:
    return [folder for folder, named in subfolders(path, pair).items() if named == pair]


def _read(path: Path, pair: Pair) -> Iterator[Pair]:
    return parallel.read_pairs(parallel.locate(path, pair), pair, {})


def _holds(prefix: Path, pair: Pair) -> bool:
    return bool(parallel.table_of(prefix)) or all(parallel.in_language(prefix, x, pair) for x in pair)
