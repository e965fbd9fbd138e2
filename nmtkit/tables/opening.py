"""Parquet files as the long table."""

from collections.abc import Callable, Sequence
from pathlib import Path

import pyarrow as pa

from nmtkit import files
from nmtkit.errors import InputError
from nmtkit.tables import lines
from nmtkit.tables.arrow import build, with_columns
from nmtkit.tables.parquet import Parquet
from nmtkit.tables.rows import Part, Rows
from nmtkit.tables.schema import TYPES
from nmtkit.text import languages


def set_name(path: Path) -> str:
    """`news.parquet` and `news.en.gz` are both the test set `news`. A pipe's number is no name."""
    return lines.uncompressed(path).stem if path.is_file() and path != files.STANDARD else "stdin"


def from_parquet(table: Parquet, source: str | None, target: str | None) -> Rows:
    """Open a long table, or turn one with a column per language into the long form, in the directions named."""
    if "source_lang" in table.schema.names:
        parts = [Part(table.name, _reader(table, number)) for number in range(table.parts)]
        return Rows.of_parts(parts, table.schema, table.name, table.record.get("settings", {}))
    columns = _language_columns(table)
    found = languages.directions(list(columns), source, target, table.name)
    if only := table.record.get("direction"):
        if tuple(only) not in found:
            raise InputError(f"{table.name} is a test set for {'-'.join(only)} alone. Leave out --from and --to.")
        found = [tuple(only)]
    wide = table.read()
    others = [name for name in wide.column_names if name not in (*columns.values(), *TYPES)]
    name = table.record.get("name") or set_name(table.path)
    tables = [
        build(
            len(wide), test_set=name, source_lang=a, target_lang=b, source=wide[columns[a]], reference=wide[columns[b]]
        )
        for a, b in found
    ]
    return Rows.of(pa.concat_tables(with_columns(t, {name: wide[name] for name in others}) for t in tables), table.name)


def _reader(table: Parquet, number: int) -> Callable[[Sequence[str] | None], pa.Table]:
    return lambda columns: table.part(number, columns)


def _language_columns(table: Parquet) -> dict[str, str]:
    texts = [column.name for column in table.schema if column.type in (pa.string(), pa.large_string())]
    columns = {languages.canonical(name): name for name in texts if languages.is_code(name)}
    if len(columns) < 2:
        raise InputError(
            f"{table.name} has the columns {', '.join(table.schema.names)}. Expected one column for each of two "
            "languages, such as en and fr, or test_set, id, source_lang, target_lang and source."
        )
    return columns
