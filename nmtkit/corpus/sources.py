"""Finding the files that `preprocess` is asked to read."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from pathlib import Path
from typing import cast

from nmtkit.corpus import headers
from nmtkit.runtime import progress
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.tables import parallel
from nmtkit.tables.parallel import Pair
from nmtkit.tables.plain import named
from nmtkit.text.languages import Direction, canonical, is_code, matching, require

type Languages = tuple[str, ...]  # sorted
type Files = list[Path]  # a line file for each language, or one table
type Texts = dict[Languages, list[Files]]  # by pair, or by one language for monolingual text
type _Prefix = tuple[Path, Languages]  # of line files, or a table; and the languages to look for there
_VALID = "valid", "dev", "validation", "val"  # the first that is there


@dataclass(frozen=True)
class Sources:
    languages: Languages
    training: Texts
    held_out: dict[str, Texts]  # by the set's name: `valid`, `test` or `test-NAME`

    @property
    def paths(self) -> list[Path]:
        texts = self.training, *self.held_out.values()
        return [path for found in texts for parts in found.values() for files in parts for path in files]


def find(
    folder: Path | None,
    languages: Languages,
    columns: Mapping[str, str],
    train: Sequence[str] = (),
    valid: Sequence[str] = (),
    tests: Sequence[str] = (),
    mono: Sequence[str] = (),
) -> Sources:
    """Each kind of text comes from its option, or else from the files of the folder and of its pairs' subfolders."""
    if folder and not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give a single file or a prefix with --train.")
    folders = {folder: languages} | subfolders(folder, languages) if folder else {}
    present = [found for place, wanted in folders.items() if len(wanted) > 1 for found in _present(place, wanted)]

    def located(kind: str, given: Iterable[tuple[str, Path]]) -> dict[str, Texts]:
        prefixes = [(name, (path, languages)) for name, path in given]
        sets: dict[str, Texts] = {}
        for name, prefix in prefixes or [(name, prefix) for name, prefix in present if name.startswith(kind)]:
            for pair, files in _locate(name, *prefix, columns).items():
                sets.setdefault(name, {}).setdefault(pair, []).append(files)
        return {name: dict(sorted(texts.items())) for name, texts in sets.items()}

    pairs = located("train", (("train", Path(path)) for path in train)).get("train", {})
    validation = located("valid", (("valid", Path(path)) for path in valid))
    test_sets = located("test", map(_named_test, tests))
    _refuse_joined(test_sets)
    sources = Sources(languages, pairs | _mono(folders, languages, mono), validation | test_sets)
    if folder and (unread := [str(path.relative_to(folder)) for path in _unread(folder, folders, sources.paths)]):
        progress.say(f"{folder}: not reading {', '.join(unread)}.")
    if missing := [x for x in languages if not any(x in found for found in sources.training)]:
        where = f"{folder} has no training text" if folder else "No text was given"
        raise InputError(
            f"{where} in {' or '.join(missing)}. Check --langs, or name pairs with --train, "
            f"or monolingual text with --mono {missing[0]}=FILE."
        )
    return sources


def subfolders(folder: Path, languages: Languages) -> dict[Path, Languages]:
    """Those named for a pair, such as `es-aym` or `pt-BR-en`, with the one or two of `languages` in their names."""
    found = {}
    for path in sorted(filter(Path.is_dir, folder.iterdir())):
        splits = ((path.name[: sign.start()], path.name[sign.end() :]) for sign in re.finditer("-", path.name))
        readings = (headers.languages_in(codes, languages) for codes in splits if all(map(is_code, codes)))
        if named_in_it := max(readings, key=len, default=()):
            found[path] = named_in_it
    return found


def _present(folder: Path, languages: Languages) -> list[tuple[str, _Prefix]]:
    """The parallel text in one folder, with the name of the set that each belongs to."""

    def is_wanted(name: str) -> bool:
        kinds = parallel.variants(folder / name)
        count = sum(bool(matching(x, kinds)) for x in languages)
        is_lone = count == sum(map(is_code, kinds)) == 1  # to be refused, unlike a pair with some other language
        return count > 1 or is_lone or not kinds.keys().isdisjoint(parallel.TABLE_SUFFIXES)

    names = sorted({re.sub(r"-(src|ref)$", "", path.name.partition(".")[0]) for path in folder.iterdir()})
    found = [(name, name) for name in names if re.fullmatch(r"train|test(-[\w-]+)?", name) and is_wanted(name)]
    found += [("valid", name) for name in _VALID if is_wanted(name)][:1]
    return [(name, (folder / prefix, languages)) for name, prefix in found]


def _locate(name: str, path: Path, languages: Languages, columns: Mapping[str, str]) -> dict[Pair, Files]:
    """The files for each pair that a prefix or a table has text for."""
    pairs = list(combinations(languages, 2))
    if len(pairs) > 1:
        pairs = list(combinations(headers.languages_in(parallel.variants(path), languages), 2))
    if not pairs:
        if not (table := path if path.exists() and not path.is_dir() else parallel.table_of(path)):
            raise InputError(
                f"Cannot find {path}.LANG for two of {', '.join(languages)}. "
                "Give the prefix of one file per language, or a table such as TSV."
            )
        pairs = headers.pairs_in(table, languages, columns)
    one_way = [pair for pair in pairs if direction(name, pair)]
    return {pair: parallel.locate(path, pair) for pair in one_way or pairs}


def direction(name: str, languages: Languages) -> Direction | None:
    """A test set whose name ends in `en-gu` or `engu` is for that direction alone."""
    ways = permutations(languages, 2)
    return next(((a, b) for a, b in ways if name.lower().endswith((f"-{a}-{b}".lower(), f"-{a}{b}".lower()))), None)


def _named_test(argument: str) -> tuple[str, Path]:
    label, path = named(argument)
    if label is not None and not re.fullmatch(r"[\w.-]+", label):
        raise UsageError(f"--test {argument}: a test set's name may hold only letters, digits, '.', '_' and '-'.")
    return f"test-{label}" if label else "test", path


def _refuse_joined(test_sets: Mapping[str, Texts]) -> None:
    for name, texts in test_sets.items():
        for pair, (first, *others) in texts.items():
            if others:
                raise UsageError(
                    f"{first[0]} and {others[0][0]} would both become {name}.parquet for {'-'.join(pair)}. "
                    "Name each: --test NAME=PATH."
                )


def _mono(folders: Collection[Path], languages: Languages, arguments: Sequence[str]) -> Texts:
    given: dict[str, list[Path]] = {language: [] for language in languages}
    for argument in arguments:
        language, equals, path = argument.partition("=")
        if not equals:
            raise UsageError(f"--mono takes LANG=FILE, such as --mono {languages[0]}={argument}.")
        given[require(language, languages, "--langs")].append(Path(path))

    def in_folder(folder: Path, language: str) -> Path | None:
        line_file = parallel.in_language(folder / "mono", language, cast(Pair, languages))
        return line_file or parallel.table_of(folder / f"mono.{language}")

    found = {x: paths or [file for folder in folders if (file := in_folder(folder, x))] for x, paths in given.items()}
    return {(language,): [[path] for path in paths] for language, paths in found.items() if paths}


def _unread(folder: Path, searched: Collection[Path], paths: Sequence[Path]) -> Iterator[Path]:
    """A subfolder of which nothing is read is named as a whole."""
    read = {path.resolve() for path in paths}
    read |= {parent for path in read for parent in path.parents}
    for entry in sorted(folder.iterdir()):
        if entry in searched and any(path.resolve() in read for path in entry.iterdir()):
            yield from _unread(entry, (), paths)
        elif not entry.name.startswith(".") and entry.resolve() not in read:
            yield entry


def parse_languages(text: str) -> Languages:
    """Read `--langs`. The result is sorted, so that `en,fr` and `fr,en` mean the same."""
    codes = sorted({canonical(code.strip()) for code in text.split(",")})
    if len(codes) < 2:
        raise UsageError(f"--langs takes two different languages or more, such as en,fr; got {text!r}.")
    return tuple(codes)


def parse_columns(items: Iterable[str], languages: Languages) -> dict[str, str]:
    columns: dict[str, str] = {}
    for item in items:
        language, equals, column = item.partition("=")
        if not equals:
            a, b, *_ = languages
            raise UsageError(f"--columns takes a header or a position for each language: {a}=1,{b}=2.")
        language = require(language.strip(), languages, "--langs")
        if columns.setdefault(language, column.strip()) != column.strip():
            raise UsageError(f"--columns gives {language} both {columns[language]} and {column.strip()}. Keep one.")
    return columns
