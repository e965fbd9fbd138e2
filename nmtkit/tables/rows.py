"""The one long table that every step after training reads and writes."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from nmtkit import files
from nmtkit.errors import InputError
from nmtkit.tables import lines
from nmtkit.tables.parquet import Parquet
from nmtkit.text import languages

TYPES = {
    "system": pa.string(),
    "step": pa.int64(),
    "test_set": pa.string(),
    "source_lang": pa.string(),
    "target_lang": pa.string(),
    "perturbation": pa.string(),
    "id": pa.int64(),
    "rank": pa.int64(),
    "source": pa.string(),
    "reference": pa.string(),
    "hypothesis": pa.string(),
    "best": pa.bool_(),
    "log_prob": pa.float64(),
}
CLEAN = "none"  # the perturbation of rows that have none
_DEFAULTS = {"perturbation": CLEAN, "rank": 0}
Settings = dict[str, Any]  # by what they produced: a measure, a perturbation or a system


class Group(NamedTuple):
    """The unit of work: all perturbations of one system, step, test set and direction."""

    system: str | None
    step: int | None
    test_set: str
    source_lang: str
    target_lang: str

    def __str__(self) -> str:
        step = None if self.step is None else f"step {self.step}"
        return ", ".join(filter(None, [self.system, step, self.test_set, f"{self.source_lang}-{self.target_lang}"]))


@dataclass(frozen=True)
class Part:
    """Some rows of one input, read only when asked for."""

    origin: str
    read: Callable[[Sequence[str] | None], pa.Table]

    @staticmethod
    def of(table: pa.Table, origin: str) -> "Part":
        return Part(origin, lambda columns: table if columns is None else table.select(columns))

    def only(self, numbers: np.ndarray) -> "Part":
        return Part(self.origin, lambda columns: self.read(columns).take(numbers))

    def with_columns(self, values: Mapping[str, Any]) -> "Part":
        return Part(self.origin, lambda columns: with_columns(self.read(columns), values))


@dataclass
class Rows:
    """A long table that is held one group at a time, so memory does not grow with the number of checkpoints."""

    name: str
    schema: pa.Schema
    settings: Settings = field(default_factory=dict)
    index: dict[Group, list[Part]] = field(default_factory=dict)

    @staticmethod
    def of(table: pa.Table, name: str, settings: Settings | None = None) -> "Rows":
        return Rows.of_parts([Part.of(table, name)], table.schema, name, settings or {})

    @staticmethod
    def of_parts(parts: Sequence[Part], schema: pa.Schema, name: str, settings: Settings) -> "Rows":
        typed = pa.schema([(column.name, TYPES.get(column.name, column.type)) for column in schema])
        rows = Rows(name, typed, settings)
        rows.require("test_set", "id", "source_lang", "target_lang")
        for part in parts:
            keys = _conform(part.read([key for key in Group._fields if key in schema.names]), _GROUP_SCHEMA, name)
            numbers = defaultdict(list)
            for number, key in enumerate(zip(*(cells(keys, name) for name in Group._fields), strict=True)):
                numbers[key].append(number)
            for key, found in numbers.items():
                rows.index.setdefault(Group(*key), []).append(part.only(np.array(found)) if len(numbers) > 1 else part)
        return rows

    @staticmethod
    def merge(inputs: Sequence["Rows"], replaced: Sequence[str] = ()) -> "Rows":
        """Join tables, refusing different settings for anything but the measures about to be `replaced`."""
        name = " + ".join(rows.name for rows in inputs)
        try:
            merged = Rows(name, pa.unify_schemas([rows.schema for rows in inputs], promote_options="permissive"))
        except pa.ArrowException as error:
            raise InputError(
                f"The tables {name} give one column different types ({error}). Rename it in one."
            ) from error
        origins: dict[str, str] = {}
        for rows in inputs:
            for group, parts in rows.index.items():
                merged.index.setdefault(group, []).extend(parts)
            for key, value in rows.settings.items():
                origin = origins.setdefault(key, rows.name)
                if merged.settings.setdefault(key, value) != value and key not in replaced:
                    raise InputError(
                        f"{origin} and {rows.name} were made with different settings for {key}: "
                        f"{merged.settings[key]} and {value}. Make one again, or give the systems different names."
                    )
        return merged

    def require(self, *columns: str) -> None:
        if missing := [column for column in columns if column not in self.schema.names]:
            raise InputError(
                f"{self.name} has no column {', '.join(missing)}; it has {', '.join(self.schema.names)}. "
                + _CURES.get(missing[0], "Give a table that nmtkit wrote.")
            )

    def select(self, source: str | None, target: str | None) -> "Rows":
        """Keep the directions that `--from` and `--to` name."""
        available = sorted({language for group in self.index for language in (group.source_lang, group.target_lang)})
        source, target = (code and languages.require(code, available, self.name) for code in (source, target))
        index = {
            group: parts
            for group, parts in self.index.items()
            if source in (None, group.source_lang) and target in (None, group.target_lang)
        }
        if self.index and not index:
            found = ", ".join(sorted({f"{group.source_lang}-{group.target_lang}" for group in self.index}))
            raise InputError(f"{self.name} has no rows in that direction. It has {found}.")
        return Rows(self.name, self.schema, self.settings, index)

    def filtered(self, keep: Callable[[pa.Table], np.ndarray]) -> "Rows":
        """The rows of each group that `keep` picks."""

        def part(group: Group) -> Part:
            return Part(self.name, lambda _: where(table := self.group(group), keep(table)))

        return Rows(self.name, self.schema, self.settings, {group: [part(group)] for group in self.index})

    def sample(self, count: int) -> "Rows":
        """A fixed sample of each test set, under a name of its own, since its scores are not the whole set's."""
        index = {}
        for group, parts in self.filtered(lambda table: sampled(table, count)).index.items():
            name = sample_name(group.test_set)
            index[group._replace(test_set=name)] = [part.with_columns({"test_set": name}) for part in parts]
        return Rows(self.name, self.schema, self.settings, index)

    def repeated(self, copies: Sequence[Mapping[str, Any]]) -> "Rows":
        """All rows once for each of `copies`, which gives their `system`, `step` and `best`."""
        index = {
            group._replace(system=values["system"], step=values["step"]): [part.with_columns(values) for part in parts]
            for values in copies
            for group, parts in self.index.items()
        }
        return Rows(self.name, with_columns(self.schema.empty_table(), copies[0]).schema, self.settings, index)

    def groups(self) -> Iterator[tuple[Group, pa.Table]]:
        return ((group, self.group(group)) for group in self.index)

    def group(self, group: Group) -> pa.Table:
        parts = self.index[group]
        tables = [_conform(part.read(None), self.schema, part.origin) for part in parts]
        _refuse_duplicates(group, tables, [part.origin for part in parts])
        return pa.concat_tables(tables)


_GROUP_SCHEMA = pa.schema([(name, TYPES[name]) for name in Group._fields])
_CURES = {
    "hypothesis": "Pass it through `nmtkit translate` first, or give --hypothesis FILE.",
    "perturbation": "Make it with `nmtkit perturb | nmtkit translate`.",
    "reference": "Give references with --reference.",
    "source": "Give the sources with --source.",
}


def build(length: int, **columns: Any) -> pa.Table:
    return with_columns(pa.table({"id": pa.array(np.arange(length))}), columns)


def with_columns(table: pa.Table, columns: Mapping[str, Any]) -> pa.Table:
    """Add or replace columns. Anything but a list or an array is repeated in every row."""
    for name, values in columns.items():
        if isinstance(values, list | np.ndarray):
            values = pa.array(values, TYPES.get(name))
        elif not isinstance(values, pa.Array | pa.ChunkedArray):
            values = pa.repeat(pa.scalar(values, TYPES.get(name)), len(table))
        if name in table.column_names:
            table = table.set_column(table.column_names.index(name), name, values)
        else:
            table = table.append_column(name, values)
    return table


def cells(table: pa.Table, column: str) -> list[Any]:
    """A column's values; a key column that the table lacks has its default."""
    return table[column].to_pylist() if column in table.column_names else [_DEFAULTS.get(column)] * len(table)


def where(table: pa.Table, mask: Sequence[bool] | np.ndarray) -> pa.Table:
    return table if np.all(mask) else table.filter(pa.array(mask, pa.bool_()))


def measured(table: pa.Table, only_clean: bool = False) -> np.ndarray:
    """Which rows an analysis uses: those of rank 0, and if asked only the unperturbed."""
    keys = zip(cells(table, "rank"), cells(table, "perturbation"), strict=True)
    return np.array([rank == 0 and (kind == CLEAN or not only_clean) for rank, kind in keys], bool)


def sampled(table: pa.Table, count: int | None) -> np.ndarray:
    """Which rows have one of `count` ids. The choice depends on the ids alone, and a smaller lies inside a larger."""
    ids = cells(table, "id")
    wanted = set(sorted(set(ids), key=lambda number: hashlib.blake2b(str(number).encode()).digest())[:count])
    return np.array([number in wanted for number in ids], bool)


def mismatches(table: pa.Table, usable: Sequence[object]) -> np.ndarray:
    """For each usable row, another usable one with the same perturbation, chosen by a fixed seed; else -1."""
    others = np.full(len(table), -1)
    for numbers in by_perturbation(table).values():
        ring = np.random.default_rng(0).permutation([number for number in numbers if usable[number]])
        if len(ring) > 1:
            others[ring] = np.roll(ring, 1)
    return others


def by_perturbation(table: pa.Table) -> dict[str, np.ndarray]:
    """Row numbers for each perturbation, in order of id, so that equal places hold the same sentence."""
    numbers = defaultdict(list)
    for number, kind in enumerate(cells(table, "perturbation")):
        numbers[kind].append(number)
    ids = table["id"].to_numpy()
    return {kind: np.array(found)[np.argsort(ids[found], kind="stable")] for kind, found in numbers.items()}


def sample_name(test_set: str) -> str:
    return f"{test_set} sample"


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


def _conform(table: pa.Table, schema: pa.Schema, origin: str) -> pa.Table:
    columns = []
    for column in schema:
        if column.name not in table.column_names:
            columns.append(pa.repeat(pa.scalar(_DEFAULTS.get(column.name), column.type), len(table)))
        elif table[column.name].type == column.type:
            columns.append(table[column.name])
        else:
            try:
                columns.append(table[column.name].cast(column.type))
            except pa.ArrowException as error:
                raise InputError(f"{origin}: column {column.name} must hold {column.type} values ({error}).") from error
    return pa.table(columns, schema=schema)


def _refuse_duplicates(group: Group, tables: Sequence[pa.Table], origins: Sequence[str]) -> None:
    seen: dict[tuple[str, int, int], str] = {}
    for table, origin in zip(tables, origins, strict=True):
        for key in zip(*(cells(table, name) for name in ("perturbation", "id", "rank")), strict=True):
            if key in seen:
                raise InputError(
                    f"{seen[key]} and {origin} both hold row {key[1]} of {group}. "
                    "Give each input once, and each system its own name."
                )
            seen[key] = origin
