"""What the readers give, as the long table: its keys filled in, and a column for each language turned into rows."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nmtkit.runtime import files, progress
from nmtkit.runtime.errors import InputError
from nmtkit.tables import parquet
from nmtkit.tables.arrow import cells, with_columns
from nmtkit.tables.lines import set_name
from nmtkit.tables.parquet import InMemory, Parquet
from nmtkit.tables.rows import REQUIRED, SLICE_ROWS, Part, Rows
from nmtkit.tables.schema import TYPES, Group
from nmtkit.tables.spool import Spool
from nmtkit.text import languages
from nmtkit.text.languages import Asked, Direction

type Origins = Mapping[str, tuple[Spool, str]]  # for each column, the spool that holds it and its name there
_LIKE_CODES = {"id", "idx", "uid", "key", "doc", "url", "uri", "src", "tgt", "ref", "tag"}  # but seldom languages


def from_table(table: Parquet | InMemory, asked: Asked) -> Rows:
    """A long table, or one with a column for each language in the directions asked for."""
    if not _is_long(table.schema):
        return _from_language_columns(table, asked)
    schema = table.schema
    if not set(REQUIRED) <= set(schema.names):
        direction = asked.named if "source_lang" in schema.names else asked.direction()
        spool = Spool(_with_keys(_blocks(table), direction, table.title))
        parts, schema = _parts(spool, table.name), spool[0].schema
    elif max(table.sizes, default=0) <= SLICE_ROWS:
        parts = [Part(table.name, partial(table.part, number)) for number in range(len(table.sizes))]
    else:  # one row group may hold every group of rows
        parts = _parts(Spool(table.blocks()), table.name)
    return Rows.of_parts(parts, schema, table.name, table.record.get("settings", {}))


def _blocks(table: Parquet | InMemory) -> Iterable[pa.Table]:
    """At least one, so that an empty table keeps its columns."""
    return table.blocks() if sum(table.sizes) else [table.schema.empty_table()]


def _parts(spool: Spool, name: str) -> list[Part]:
    return [Part.made(name, partial(spool.__getitem__, number)) for number in range(len(spool.sizes))]


def _is_long(schema: pa.Schema) -> bool:
    """A `source` column is no proof: beside a column for each language, it names where the text came from."""
    if not {"source_lang", "hypothesis"}.isdisjoint(schema.names):
        return True
    return not {"source", "reference"}.isdisjoint(schema.names) and len(_coded_columns(schema)) < 2


def _with_keys(blocks: Iterable[pa.Table], direction: Direction, name: str | None) -> Iterator[pa.Table]:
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


def _from_language_columns(table: Parquet | InMemory, asked: Asked) -> Rows:
    columns = _language_columns(table, [languages.canonical(code) for code in (asked.source, asked.target) if code])
    found = languages.every_direction(list(columns), asked.source, asked.target, table.name)
    if only := table.record.get("direction"):
        if tuple(only) not in found:
            raise InputError(f"{table.name} is a test set for {'-'.join(only)} alone. Leave out --from and --to.")
        found = [tuple(only)]
    spool = Spool(map(parquet.flattened, _blocks(table)))
    others = {name: (spool, name) for name in spool[0].column_names if name not in (*columns.values(), *TYPES)}
    test_set = table.record.get("name") or table.title or "table"
    copies = [
        (labels(test_set, (a, b)), {"source": (spool, columns[a]), "reference": (spool, columns[b])} | others)
        for a, b in found
    ]
    return from_spools(copies, table.name)


def from_pairs(blocks: Iterable[pa.Table], path: Path, asked: Asked) -> Rows:
    """A test set from blocks that have a column for each of the two languages asked for."""
    spool = Spool(blocks)
    origins = {"source": (spool, asked.named[0]), "reference": (spool, asked.named[1])}
    return from_spools([(labels(set_name(path), asked.direction()), origins)], str(path))


def from_text(blocks: Iterable[list[str]], path: Path, direction: Direction) -> Rows:
    spool = Spool(map(text_table, blocks))
    return from_spools([(labels(set_name(path), direction), {"source": (spool, "text")})], files.display(path))


def text_table(block: list[str]) -> pa.Table:
    return pa.table({"text": pa.array(block, pa.string())})


def labels(test_set: str, direction: Direction) -> dict[str, Any]:
    return {"test_set": test_set, "source_lang": direction[0], "target_lang": direction[1]}


def from_spools(copies: Sequence[tuple[Mapping[str, Any], Origins]], name: str) -> Rows:
    """Rows for each of `copies`: values that all its rows share, and its columns. All spools must be cut alike."""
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


def _language_columns(table: Parquet | InMemory, named: Sequence[str]) -> dict[str, str]:
    columns = _coded_columns(table.schema)
    doubtful = [code for code in columns if code in _LIKE_CODES and code not in named]
    if doubtful and len(columns) - len(doubtful) >= 2:
        if len(named) < 2:
            progress.say(f"{table.name}: not taking {', '.join(doubtful)} for a language, unless --from or --to does.")
        columns = {code: name for code, name in columns.items() if code not in doubtful}
    for code in named:
        if not languages.matching(code, columns):  # its column may be headed by its name
            columns |= dict(zip([code], languages.matching(code, _text_columns(table.schema)), strict=False))
    if len(columns) < 2:
        raise InputError(
            f"{table.name} has the columns {', '.join(table.schema.names)}. Expected a column for each of two or more "
            "languages, such as en and fr, or a column source or hypothesis."
        )
    return columns


def _is_text(kind: pa.DataType) -> bool:
    return (
        getattr(kind, "value_type", kind) in (pa.string(), pa.large_string(), pa.string_view()) and not kind.num_fields
    )
