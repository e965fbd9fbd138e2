"""Users' tables and text as the long table."""

import io
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nmtkit.runtime import files
from nmtkit.runtime.errors import InputError
from nmtkit.tables import lines, parallel, parquet
from nmtkit.tables.arrow import cells, with_columns
from nmtkit.tables.columns import Columns
from nmtkit.tables.parquet import Parquet
from nmtkit.tables.rows import REQUIRED, SLICE_ROWS, Part, Rows
from nmtkit.tables.schema import TYPES, Group
from nmtkit.tables.spool import Spool
from nmtkit.text import languages
from nmtkit.text.languages import Direction

type Label = Callable[[str | None, str | None], Direction]  # the direction that --from and --to mean
type Origins = Mapping[str, tuple[Spool, str]]  # for each column, the spool that holds it and its name there


def set_name(path: Path) -> str:
    """`news.parquet` and `news.en.gz` are both the test set `news`. A pipe's number is no name."""
    return lines.uncompressed(path).stem if path.is_file() and path != files.STANDARD else "stdin"


def from_parquet(table: Parquet, source: str | None, target: str | None, label: Label | None = None) -> Rows:
    """Open a long table, or turn one with a column per language into the long form, in the directions named.

    A long table that names no languages gets those that `label` makes of `source` and `target`.
    """
    if not is_long(table.schema):
        return _from_language_columns(table, source, target)
    settings = table.record.get("settings", {})
    if not set(REQUIRED) <= set(table.schema.names):
        direction = ((is_unlabelled(table.schema) and label) or languages.named_direction)(source, target)
        blocks = table.blocks() if sum(table.sizes) else [table.read()]
        spool = Spool(with_keys(blocks, direction, set_name(table.path)))
        return Rows.of_parts(_parts(spool, table.name), spool[0].schema, table.name, settings)
    if max(table.sizes, default=0) <= SLICE_ROWS:
        parts = [Part(table.name, partial(table.part, number)) for number in range(len(table.sizes))]
    else:  # one row group may hold every group of rows
        parts = _parts(Spool(table.blocks()), table.name)
    return Rows.of_parts(parts, table.schema, table.name, settings)


def _parts(spool: Spool, name: str) -> list[Part]:
    return [Part.made(name, partial(spool.__getitem__, number)) for number in range(len(spool.sizes))]


def is_long(schema: pa.Schema) -> bool:
    """Beside a column for each language, `source` says where the text came from."""
    if not {"source_lang", "hypothesis"}.isdisjoint(schema.names):
        return True
    return not {"source", "reference"}.isdisjoint(schema.names) and len(_coded_columns(schema)) < 2


def is_unlabelled(schema: pa.Schema) -> bool:
    return is_long(schema) and "source_lang" not in schema.names


def is_unlabelled_file(path: Path) -> bool:
    """A pipe cannot be looked at first, so its languages must be named in full."""
    return path.is_file() and is_unlabelled(Parquet.open(path).schema)


def with_keys(blocks: Iterable[pa.Table], direction: Direction, name: str | None = None) -> Iterator[pa.Table]:
    """Fill in the key columns that a table made by hand lacks. `name` is its system's, or else its test set's."""
    seen = Counter[tuple[Any, ...]]()
    for block in blocks:
        if "hypothesis" in block.column_names:
            keys = labels("table", direction) | {"system": name or "system"}
        else:
            keys = labels(name or "table", direction)
        block = with_columns(block, {key: value for key, value in keys.items() if key not in block.column_names})
        if "id" not in block.column_names:
            ids = []
            for row in zip(*(cells(block, key) for key in (*Group._fields, "perturbation", "rank")), strict=True):
                ids.append(seen[row])
                seen[row] += 1
            block = with_columns(block, {"id": ids})
        yield block


def _from_language_columns(table: Parquet, source: str | None, target: str | None) -> Rows:
    empty = parquet.flattened(table.schema.empty_table())
    columns = _language_columns(table, [languages.canonical(code) for code in (source, target) if code])
    found = languages.directions(list(columns), source, target, table.name)
    if only := table.record.get("direction"):
        if tuple(only) not in found:
            raise InputError(f"{table.name} is a test set for {'-'.join(only)} alone. Leave out --from and --to.")
        found = [tuple(only)]
    spool = Spool([empty] if not sum(table.sizes) else map(parquet.flattened, table.blocks()))
    others = {name: (spool, name) for name in empty.column_names if name not in (*columns.values(), *TYPES)}
    test_set = table.record.get("name") or set_name(table.path)
    copies = [
        (labels(test_set, (a, b)), {"source": (spool, columns[a]), "reference": (spool, columns[b])} | others)
        for a, b in found
    ]
    return from_spools(copies, table.name)


def from_pairs(stream: io.BufferedReader, path: Path, named: Direction, direction: Direction) -> Rows:
    """A test set in any format that `preprocess` reads: its `named` columns, labelled with `direction`."""
    spool = Spool(parallel.stream_blocks(stream, path, Columns(named)))
    origins = {"source": (spool, named[0]), "reference": (spool, named[1])}
    return from_spools([(labels(set_name(path), direction), origins)], str(path))


def from_text(blocks: Iterable[list[str]], path: Path, direction: Direction) -> Rows:
    spool = Spool(map(text_table, blocks))
    return from_spools([(labels(set_name(path), direction), {"source": (spool, "text")})], files.display(path))


def text_table(block: list[str]) -> pa.Table:
    return pa.table({"text": pa.array(block, pa.string())})


def labels(test_set: str, direction: Direction) -> dict[str, Any]:
    return {"test_set": test_set, "source_lang": direction[0], "target_lang": direction[1]}


def from_spools(copies: Sequence[tuple[Mapping[str, Any], Origins]], name: str) -> Rows:
    """One copy of the rows for each set of values that they share and of columns, whose spools are cut alike."""
    sizes = next(iter(copies[0][1].values()))[0].sizes
    starts = [0, *accumulate(sizes)]

    def block(shared: Mapping[str, Any], origins: Origins, number: int) -> pa.Table:
        read = {spool: spool[number] for spool in {spool for spool, _ in origins.values()}}
        ids = pa.table({"id": np.arange(starts[number], starts[number + 1])})
        return with_columns(
            ids, {**shared, **{column: read[spool][there] for column, (spool, there) in origins.items()}}
        )

    if not sizes:
        shared, origins = copies[0]
        return Rows(name, pa.schema([(column, TYPES[column]) for column in ("id", *shared, *origins)]))
    parts = [Part.made(name, partial(block, *copy, number)) for copy in copies for number in range(len(sizes))]
    return Rows.of_parts(parts, parts[0].read(None).schema, name, {})


def _text_columns(schema: pa.Schema) -> list[str]:
    return [column.name for column in parquet.translations(schema) or schema if _is_text(column.type)]


def _coded_columns(schema: pa.Schema) -> dict[str, str]:
    return {languages.canonical(name): name for name in _text_columns(schema) if languages.is_code(name)}


def _language_columns(table: Parquet, named: Sequence[str]) -> dict[str, str]:
    columns = _coded_columns(table.schema)
    for code in named:
        if not languages.matching(code, columns):  # its column may be headed by its name
            columns |= dict(zip([code], languages.matching(code, _text_columns(table.schema)), strict=False))
    if len(columns) < 2:
        raise InputError(
            f"{table.name} has the columns {', '.join(table.schema.names)}. Expected one column for each of two "
            "languages, such as en and fr, or a column source or hypothesis."
        )
    return columns


def _is_text(kind: pa.DataType) -> bool:
    return (
        getattr(kind, "value_type", kind) in (pa.string(), pa.large_string(), pa.string_view()) and not kind.num_fields
    )
