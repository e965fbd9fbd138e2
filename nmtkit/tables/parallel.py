"""Users' parallel and monolingual text: line files named by language, TSV and Parquet."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from nmtkit.errors import InputError
from nmtkit.tables import lines
from nmtkit.tables.parquet import Parquet
from nmtkit.text import languages

Pair = tuple[str, str]
TABLE_SUFFIXES = (".tsv", ".parquet")


def variants(prefix: Path) -> dict[str, Path]:
    """The files `prefix.X`, plain or compressed, by X: a language code or a table's suffix."""
    found: dict[str, Path] = {}
    for path in sorted(prefix.parent.iterdir()) if prefix.parent.is_dir() else ():
        plain = lines.uncompressed(path)
        if plain.suffix and plain.name.startswith(f"{prefix.name}."):
            ending = plain.name.removeprefix(f"{prefix.name}.")
            if plain.suffix.lower() in TABLE_SUFFIXES:
                kind = plain.suffix.lower()
            elif languages.is_code(ending):
                kind = languages.canonical(ending)
            else:
                continue
            if found.setdefault(kind, path) != path and lines.read_lines(found[kind]) != lines.read_lines(path):
                raise InputError(f"{found[kind]} and {path} differ. Move away the one that is not meant.")
    return found


def locate(path: Path, pair: Pair) -> list[Path]:
    """The table file that `path` names, or the two line files that it is a prefix of."""
    found = variants(path)
    if all(language in found for language in pair):
        return [found[language] for language in pair]
    if path.exists() and not path.is_dir():
        return [path]
    if tables := [found[suffix] for suffix in TABLE_SUFFIXES if suffix in found]:
        return tables[:1]
    missing = " and ".join(f"{path}.{language}" for language in pair if language not in found)
    raise InputError(f"Cannot find {missing}. Give the prefix of one file per language, or a TSV or Parquet file.")


def read_pairs(paths: Sequence[Path], pair: Pair, columns: Mapping[str, str]) -> list[Pair]:
    """Read what `locate` found. `columns` picks a language's column by header or by position from 1."""
    if len(paths) == 2:
        return list(zip(*lines.read_aligned(paths), strict=True))
    (path,) = paths
    with lines.reading(path) as stream:
        if lines.is_parquet(stream):
            table = Parquet(stream, path)
            places = _places(table.schema.names, pair, columns)
            if places is None:
                raise _unnamed(path, pair, f"its columns are {', '.join(table.schema.names)}")
            return list(zip(*(table.strings(table.schema.names[place]) for place in places), strict=True))
        rows = [line.split("\t") for block in lines.blocks(stream, str(path)) for line in block]
    return _tsv_pairs(path, rows, pair, columns)


def read_mono(path: Path, language: str) -> list[str]:
    with lines.reading(path) as stream:
        if not lines.is_parquet(stream):
            return [line for block in lines.blocks(stream, str(path)) for line in block]
        table = Parquet(stream, path)
    names = table.schema.names
    place = 0 if len(names) == 1 else _named(names, language)
    if place is None:
        raise InputError(f"{path} has no column {language}; its columns are {', '.join(names)}. Rename one.")
    return list(table.strings(names[place]))


def _tsv_pairs(path: Path, rows: list[list[str]], pair: Pair, columns: Mapping[str, str]) -> list[Pair]:
    filled = [number for number, row in enumerate(rows) if "".join(row).strip()]
    if not filled:
        return []
    first = rows[filled[0]]
    if len(first) < 2:
        raise InputError(
            f"{path}, line {filled[0] + 1}: no tab, but a tab-separated table is expected. "
            f"For one file per language, give their common prefix, as in `train` for train.{pair[0]}."
        )
    places = _places(first, pair, columns) or _places_in_name(path, pair, len(first))
    if places is None:
        raise _unnamed(path, pair, "its first row holds no such names")
    wanted = [columns.get(language, language) for language in pair]
    has_header = any(all(_named(first, name) is not None for name in names) for names in (pair, wanted))
    pairs = []
    for number in range(filled[0] + 1 if has_header else 0, len(rows)):
        row = rows[number]
        if len(row) != len(first) and "".join(row).strip():
            raise InputError(
                f"{path}, line {number + 1}: {len(row)} tab-separated cells where line {filled[0] + 1} has "
                f"{len(first)}. Add the missing tab, or remove the one inside a sentence."
            )
        pairs.append((row[places[0]], row[places[1]]) if len(row) == len(first) else ("", ""))
    return pairs


def _named(header: Sequence[str], name: str) -> int | None:
    folded = [cell.strip().casefold().replace("_", "-") for cell in header]
    name = name.casefold().replace("_", "-")
    return folded.index(name) if name in folded else None


def _places(header: Sequence[str], pair: Pair, columns: Mapping[str, str]) -> list[int] | None:
    places = []
    for language in pair:
        name = columns.get(language, language)
        place = int(name) - 1 if name.isdecimal() else _named(header, name)
        if place is None or not 0 <= place < len(header) or place in places:
            return None
        places.append(place)
    return places


def _places_in_name(path: Path, pair: Pair, width: int) -> list[int] | None:
    """`news.fr-en.tsv` holds French first. The order of --langs never decides, since it means nothing."""
    parts = path.name.casefold().replace("_", "-").split(".")
    for places in ([0, 1], [1, 0]):
        direction = "-".join(pair[place] for place in places).casefold()
        if width == 2 and any(f"-{part}".endswith(f"-{direction}") for part in parts):
            return places
    return None


def _unnamed(path: Path, pair: Pair, found: str) -> InputError:
    a, b = pair
    return InputError(f"Cannot tell which columns of {path} hold {a} and {b}: {found}. Use --columns {a}=1,{b}=2.")
