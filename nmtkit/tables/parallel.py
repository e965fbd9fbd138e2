"""Users' parallel and monolingual text in any format: finding its files, and reading it a block at a time."""

import io
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from nmtkit.runtime.errors import InputError
from nmtkit.tables import delimited, lines, parquet, records, sgml, wmt_xml, workbook
from nmtkit.tables.columns import Columns
from nmtkit.tables.parquet import Parquet
from nmtkit.text import languages

type Pair = tuple[str, str]
READERS: dict[str, Callable[[io.BufferedReader, Path, Columns], Iterator[Sequence[str]]]] = {
    ".tsv": delimited.read_tsv,
    ".csv": delimited.read_csv,
    ".xlsx": workbook.read,
    ".jsonl": records.read_jsonl,
    ".ndjson": records.read_jsonl,
    ".json": records.read_jsonl,
    ".tmx": records.read_tmx,
    wmt_xml.SUFFIX: wmt_xml.read,
}
TABLE_SUFFIXES = (*READERS, ".parquet")
_BLOCK_CHARACTERS = 2 << 20


def variants(prefix: Path) -> dict[str, list[Path]]:
    """The files `prefix.X`, plain or compressed, by X: a language or a table's suffix.

    WMT's `prefix-src.X.sgm` and `prefix-ref.X.sgm` count too, and so does `prefix.X.txt`.
    """
    found: dict[str, list[Path]] = {}
    text = re.compile(rf"{re.escape(prefix.name)}(?:-src|-ref)?\.([^.]+)(?i:\.sgml?|\.txt)?")
    for path in sorted(prefix.parent.iterdir()) if prefix.parent.is_dir() else ():
        if path.name.startswith(f"{prefix.name}.") and lines.suffix(path) in TABLE_SUFFIXES:
            found.setdefault(lines.suffix(path), []).append(path)
        elif named := text.fullmatch(lines.uncompressed(path).name):
            language = languages.canonical(named[1]) if languages.is_code(named[1]) else named[1]
            found.setdefault(language, []).append(path)
    return found


def in_language(prefix: Path, language: str, pair: Pair) -> Path | None:
    """The line file of one language. Copies, such as a file beside its archive, must agree."""
    found = variants(prefix)
    paths = [path for code in languages.matching(language, found, pair) for path in found[code]]
    for other in paths[1:]:
        try:
            same = all(one == two for one, two in lines.aligned([paths[0], other]))
        except InputError:
            same = False
        if not same:
            raise InputError(f"{paths[0]} and {other} differ. Move away the one that is not meant.")
    return paths[0] if paths else None


def table_of(prefix: Path) -> Path | None:
    tables = [path for kind, paths in variants(prefix).items() if kind in TABLE_SUFFIXES for path in paths]
    if len(tables) > 1:
        raise InputError(f"Both {tables[0]} and {tables[1]} may be meant. Name one in full.")
    return tables[0] if tables else None


def locate(path: Path, pair: Pair) -> list[Path]:
    """The table file that `path` names, or the two line files that it is a prefix of."""
    found = [in_language(path, language, pair) for language in pair]
    if found[0] and found[1] and found[0] != found[1]:
        return [found[0], found[1]]
    if table := path if path.exists() and not path.is_dir() else table_of(path):
        return [table]
    missing = " and ".join(f"{path}.{x}" for x, file in zip(pair, found, strict=True) if not file or all(found))
    raise InputError(f"Cannot find {missing}. Give the prefix of one file per language, or a table such as TSV.")


def blocks(paths: Sequence[Path], columns: Columns) -> Iterator[pa.Table]:
    """Read what `locate` found, or one file of one language, as tables with a column for each language."""
    if len(paths) > 1:
        yield from (_table(block, columns) for block in lines.aligned(paths))
        return
    with lines.reading(paths[0]) as stream:
        yield from stream_blocks(stream, paths[0], columns)


def stream_blocks(stream: io.BufferedReader, path: Path, columns: Columns) -> Iterator[pa.Table]:
    suffix, alone = lines.suffix(path), len(columns.languages) == 1
    if suffix in sgml.SUFFIXES and not alone:
        raise InputError(f"{path} holds one language. Give the prefix of both files, as in `news` for news-src.en.sgm.")
    if lines.is_parquet(stream) or suffix == ".parquet":
        return _parquet_blocks(Parquet(stream, path), columns)
    if alone and suffix not in READERS:
        return (_table([block], columns) for block in lines.sentences(stream, path))
    return _gathered(READERS.get(suffix, delimited.read_tsv)(stream, path, columns), columns)


def read_pairs(paths: Sequence[Path], pair: Pair, columns: Mapping[str, str]) -> Iterator[Pair]:
    return rows(blocks(paths, Columns(pair, columns)))


def rows(found: Iterable[pa.Table]) -> Iterator[tuple[Any, ...]]:
    return (row for block in found for row in zip(*block.to_pydict().values(), strict=True))


def _table(sides: Iterable[Sequence[str]], columns: Columns) -> pa.Table:
    return pa.table([pa.array(side, pa.string()) for side in sides], list(columns.languages))


def _gathered(rows: Iterable[Sequence[str]], columns: Columns) -> Iterator[pa.Table]:
    block, size = [], 0
    for row in rows:
        block.append(row)
        size += sum(map(len, row)) + 32  # blank rows take room too
        if size > _BLOCK_CHARACTERS:
            yield _table(zip(*block, strict=True), columns)
            block, size = [], 0
    if block:
        yield _table(zip(*block, strict=True), columns)


def _parquet_blocks(table: Parquet, columns: Columns) -> Iterator[pa.Table]:
    names = parquet.flattened(table.schema.empty_table()).column_names
    if not (places := columns.among(names, table.name)):
        raise columns.unknown(table.name, "it has", names)
    for block in map(parquet.flattened, table.blocks()):
        yield pa.table([as_text(block, names[place], table.name) for place in places], list(columns.languages))


def as_text(table: pa.Table, column: str, name: str) -> pa.ChunkedArray:
    try:
        text = table[column].cast(pa.string()).fill_null("")
        text.validate(full=True)
    except pa.ArrowException as error:
        raise InputError(f"{name}: column {column} does not hold one UTF-8 text a row ({error}).") from error
    return text
