"""Users' tables and text as the long table."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nmtkit import files
from nmtkit.errors import InputError
from nmtkit.tables import lines, parallel, parquet
from nmtkit.tables.arrow import with_columns
from nmtkit.tables.columns import Columns
from nmtkit.tables.parquet import Parquet
from nmtkit.tables.rows import SLICE_ROWS, Part, Rows
from nmtkit.tables.schema import TYPES
from nmtkit.tables.spool import Spool
from nmtkit.text import languages
from nmtkit.text.languages import Direction

type Origins = Mapping[str, tuple[Spool, str]]  # for each column, the spool that holds it and its name there


def set_name(path: Path) -> str:
    """`news.parquet` and `news.en.gz` are both the test set `news`. A pipe's number is no name."""
    return lines.uncompressed(path).stem if path.is_file() and path != files.STANDARD else "stdin"


def from_parquet(table: Parquet, source: str | None, target: str | None) -> Rows:
    """Open a long table, or turn one with a column per language into the long form, in the directions named."""
    if "source_lang" in table.schema.names:
        if max(table.sizes, default=0) <= SLICE_ROWS:
            parts = [Part(table.name, partial(table.part, number)) for number in range(len(table.sizes))]
        else:  # one row group may hold every group of rows
            spool = Spool(table.blocks())
            parts = [Part.made(table.name, partial(spool.__getitem__, number)) for number in range(len(spool.sizes))]
        return Rows.of_parts(parts, table.schema, table.name, table.record.get("settings", {}))
    empty = parquet.flattened(table.schema.empty_table())
    columns = _language_columns(table)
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


def from_pairs(path: Path, direction: Direction) -> Rows:
    """A test set in any format that `preprocess` reads."""
    spool = Spool(parallel.blocks([path], Columns(direction)))
    origins = {"source": (spool, direction[0]), "reference": (spool, direction[1])}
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


def _language_columns(table: Parquet) -> dict[str, str]:
    fields = parquet.translations(table.schema) or table.schema
    columns = {languages.canonical(x.name): x.name for x in fields if _is_text(x.type) and languages.is_code(x.name)}
    if len(columns) < 2:
        raise InputError(
            f"{table.name} has the columns {', '.join(table.schema.names)}. Expected one column for each of two "
            "languages, such as en and fr, or test_set, id, source_lang, target_lang and source."
        )
    return columns


def _is_text(kind: pa.DataType) -> bool:
    return (
        getattr(kind, "value_type", kind) in (pa.string(), pa.large_string(), pa.string_view()) and not kind.num_fields
    )
