"""Finding the files that `preprocess` is asked to read."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from nmtkit.runtime import progress
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.tables import parallel
from nmtkit.tables.parallel import Pair
from nmtkit.tables.plain import named
from nmtkit.text import languages

type Files = list[Path]  # two line files, or one table
_VALID = "valid", "dev", "validation", "val"  # the first that is there


@dataclass(frozen=True)
class Sources:
    train: list[Files]
    valid: Files | None
    tests: dict[str, Files]  # by the name of the Parquet file to write
    mono: dict[str, list[Path]]

    @property
    def paths(self) -> list[Path]:
        return [
            path
            for files in (*self.train, self.valid or [], *self.tests.values(), *self.mono.values())
            for path in files
        ]


def find(
    folder: Path | None,
    pair: Pair,
    train: Sequence[Path] = (),
    valid: Path | None = None,
    tests: Sequence[str] = (),
    mono: Sequence[str] = (),
) -> Sources:
    """Each kind of text comes from its option, or else from the folder's `train`, `valid`, `test` and `mono` files."""
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a single file or a prefix with --train.")
    present = _present(folder, pair) if folder else {}
    found_tests = {name: path for name, path in present.items() if name.startswith("test")}
    valid = valid or next((present[name] for name in _VALID if name in present), None)
    sources = Sources(
        [parallel.locate(path, pair) for path in train or filter(None, [present.get("train")])],
        parallel.locate(valid, pair) if valid else None,
        {name: parallel.locate(path, pair) for name, path in (_named_tests(tests) or found_tests).items()},
        _mono(folder, pair, mono),
    )
    if folder:
        _name_unread(folder, sources)
    if not sources.train and not all(sources.mono.values()):
        a, b = pair
        where = f"{folder} has no train.{a} and train.{b}, nor mono.{a} and mono.{b}" if folder else "No text was given"
        raise InputError(f"{where}. Check --langs, or name the files with --train, or with --mono for each language.")
    return sources


def _name_unread(folder: Path, sources: Sources) -> None:
    read = {path.resolve() for path in sources.paths}
    read |= {parent for path in read for parent in path.parents}
    unread = [x.name for x in sorted(folder.iterdir()) if not x.name.startswith(".") and x.resolve() not in read]
    if unread:
        progress.say(f"{folder}: not reading {', '.join(unread)}.")


def _present(folder: Path, pair: Pair) -> dict[str, Path]:
    names = {re.sub(r"-(src|ref)$", "", path.name.partition(".")[0]) for path in folder.iterdir()}
    names = {name for name in names if re.fullmatch(r"train|test(-[\w-]+)?", name) or name in _VALID}
    found = {name: parallel.variants(folder / name) for name in sorted(names)}
    return {
        name: folder / name
        for name, kinds in found.items()
        if set(kinds) & set(parallel.TABLE_SUFFIXES) or any(languages.matching(x, kinds) for x in pair)
    }


def _named_tests(arguments: Sequence[str]) -> dict[str, Path]:
    tests: dict[str, Path] = {}
    for argument in arguments:
        label, path = named(argument)
        if label is not None and not re.fullmatch(r"[\w.-]+", label):
            raise UsageError(f"--test {argument}: a test set's name may hold only letters, digits, '.', '_' and '-'.")
        if (name := f"test-{label}" if label else "test") in tests:
            raise UsageError(f"{tests[name]} and {path} would both become {name}.parquet. Name each: --test NAME=PATH.")
        tests[name] = path
    return tests


def _mono(folder: Path | None, pair: Pair, arguments: Sequence[str]) -> dict[str, list[Path]]:
    mono: dict[str, list[Path]] = {language: [] for language in pair}
    for argument in arguments:
        language, equals, path = argument.partition("=")
        if not equals:
            raise UsageError(f"--mono takes LANG=FILE, such as --mono {pair[0]}={argument}.")
        mono[languages.require(language, pair, "--langs")].append(Path(path))
    for language in pair:
        if folder and not mono[language]:
            found = parallel.in_language(folder / "mono", language, pair) or parallel.table_of(
                folder / f"mono.{language}"
            )
            mono[language] = [found] if found else []
    return mono


def parse_columns(text: str | None, pair: Pair) -> dict[str, str]:
    columns: dict[str, str] = {}
    for item in text.split(",") if text else ():
        language, equals, column = item.partition("=")
        if not equals:
            raise UsageError(f"--columns takes a header or a position for each language: {pair[0]}=1,{pair[1]}=2.")
        language = languages.require(language.strip(), pair, "--langs")
        if columns.setdefault(language, column.strip()) != column.strip():
            raise UsageError(f"--columns gives {language} both {columns[language]} and {column.strip()}. Keep one.")
    return columns
