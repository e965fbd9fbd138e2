"""The long table as a whole: joined from its inputs, indexed by group, and read a group at a time."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from nmtkit.runtime.errors import InputError
from nmtkit.tables.arrow import cells, sampled, where, with_columns
from nmtkit.tables.schema import DEFAULTS, TYPES, Group, Settings, sample_name
from nmtkit.text import languages
from nmtkit.text.languages import Direction

SLICE_ROWS = 50_000


@dataclass(frozen=True)
class Part:
    """Some rows of one input, read only when asked for."""

    origin: str
    read: Callable[[Sequence[str] | None], pa.Table]

    @staticmethod
    def made(origin: str, make: Callable[[], pa.Table]) -> Part:
        return Part(origin, lambda columns: make() if columns is None else make().select(columns))

    def only(self, numbers: np.ndarray) -> Part:
        return Part(self.origin, lambda columns: self.read(columns).take(numbers))

    def with_columns(self, values: Mapping[str, Any]) -> Part:
        return Part(self.origin, lambda columns: with_columns(self.read(columns), values))


@dataclass
class Rows:
    """A long table that is held one group at a time, so memory does not grow with the number of checkpoints."""

    name: str
    schema: pa.Schema
    settings: Settings = field(default_factory=dict)
    index: dict[Group, list[Part]] = field(default_factory=dict)

    @staticmethod
    def of_parts(parts: Sequence[Part], schema: pa.Schema, name: str, settings: Settings) -> Rows:
        typed = pa.schema([(column.name, TYPES.get(column.name, column.type)) for column in schema])
        rows = Rows(name, typed, settings)
        rows.require(*REQUIRED)
        for part in parts:
            keys = _conform(part.read([key for key in _KEY_SCHEMA.names if key in schema.names]), _KEY_SCHEMA, name)
            if blank := [column for column in REQUIRED if keys[column].null_count]:
                raise InputError(f"{name}: column {blank[0]} has empty cells. Every row needs one.")
            numbers = defaultdict(list)
            for number, key in enumerate(zip(*(cells(keys, name) for name in Group._fields), strict=True)):
                numbers[key].append(number)
            for key, found in numbers.items():
                rows.index.setdefault(Group(*key), []).append(part.only(np.array(found)) if len(numbers) > 1 else part)
        return rows

    @staticmethod
    def merge(inputs: Sequence[Rows], replaced: Sequence[str] = ()) -> Rows:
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
            rows.require(*{"hypothesis"}.intersection(merged.schema.names))  # else its rows would count as blank
            for group, parts in rows.index.items():
                merged.index.setdefault(group, []).extend(parts)
            for key, value in rows.settings.items():
                origin = origins.setdefault(key, rows.name)
                known = merged.settings.setdefault(key, value)
                if isinstance(known, dict) and isinstance(value, dict) and known | value == value | known:
                    merged.settings[key] = known | value  # one may have a measure or a language that the other lacks
                elif known != value and key not in replaced:
                    raise InputError(
                        f"{origin} and {rows.name} were made with different settings for {key}: "
                        f"{known} and {value}. Make one again, or give the systems different names."
                    )
        return merged

    def require_rows(self) -> None:
        if not self.index:
            raise InputError(f"{self.name} has no rows. Give at least one sentence.")

    def require(self, *columns: str) -> None:
        if missing := [column for column in columns if column not in self.schema.names]:
            raise InputError(
                f"{self.name} has no column {', '.join(missing)}; it has {', '.join(self.schema.names)}. "
                + _CURES.get(missing[0], "Give a table that nmtkit wrote.")
            )

    @property
    def directions(self) -> list[Direction]:
        return list(dict.fromkeys(group.direction for group in self.index))

    def select(self, source: str | None, target: str | None) -> Rows:
        """Keep the directions that `--from` and `--to` name."""
        available = sorted({language for direction in self.directions for language in direction})
        source, target = (code and languages.require(code, available, self.name) for code in (source, target))
        kept = [(a, b) for a, b in self.directions if source in (None, a) and target in (None, b)]
        if self.index and not kept:
            found = languages.listed(sorted(self.directions))
            raise InputError(f"{self.name} has no rows in that direction. It has {found}.")
        return self.in_directions(kept)

    def in_directions(self, directions: Sequence[Direction]) -> Rows:
        index = {group: parts for group, parts in self.index.items() if group.direction in directions}
        return Rows(self.name, self.schema, self.settings, index)

    def filtered(self, keep: Callable[[pa.Table], np.ndarray]) -> Rows:
        """The rows of each group that `keep` picks."""

        def part(group: Group) -> Part:
            return Part(self.name, lambda _: where(table := self.group(group), keep(table)))

        return Rows(self.name, self.schema, self.settings, {group: [part(group)] for group in self.index})

    def sample(self, count: int) -> Rows:
        """A fixed sample of each test set, under a name of its own, since its scores are not the whole set's."""
        index = {}
        for group, parts in self.filtered(lambda table: sampled(table, count)).index.items():
            name = sample_name(group.test_set)
            index[group._replace(test_set=name)] = [part.with_columns({"test_set": name}) for part in parts]
        return Rows(self.name, self.schema, self.settings, index)

    def repeated(self, copies: Sequence[Mapping[str, Any]]) -> Rows:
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
        tables = list(self._tables(group))
        _refuse_duplicates(group, tables, self.index[group])
        return pa.concat_tables(tables)

    def slices(self, most: int = SLICE_ROWS) -> Iterator[tuple[Group, pa.Table]]:
        """The groups, a large one in several tables, for work that needs no row's neighbours."""
        for group, parts in self.index.items():
            _refuse_duplicates(group, self._tables(group), parts)
            held: list[pa.Table] = []
            for table in self._tables(group):
                if held and sum(map(len, held)) + len(table) > most:
                    yield group, pa.concat_tables(held)
                    held = []
                held.append(table)
            yield group, pa.concat_tables(held)

    def only(self, group: Group) -> Rows:
        return Rows(self.name, self.schema, self.settings, {group: self.index[group]})

    def _tables(self, group: Group) -> Iterator[pa.Table]:
        return (_conform(part.read(None), self.schema, part.origin) for part in self.index[group])


REQUIRED = "test_set", "id", "source_lang", "target_lang"
_KEY_SCHEMA = pa.schema([(name, TYPES[name]) for name in (*Group._fields, "id")])
_CURES = {
    "hypothesis": "Pass it through `nmtkit translate` first, or give --hypothesis FILE.",
    "perturbation": "Make it with `nmtkit perturb | nmtkit translate`.",
    "reference": "Give references with --reference.",
    "source": "Give the sources with --source.",
}


def _conform(table: pa.Table, schema: pa.Schema, origin: str) -> pa.Table:
    columns = []
    for column in schema:
        if column.name not in table.column_names:
            columns.append(pa.repeat(pa.scalar(DEFAULTS.get(column.name), column.type), len(table)))
        elif table[column.name].type == column.type:
            columns.append(table[column.name])
        else:
            try:
                columns.append(table[column.name].cast(column.type))
            except pa.ArrowException as error:
                raise InputError(f"{origin}: column {column.name} must hold {column.type} values ({error}).") from error
    return pa.table(columns, schema=schema)


def _refuse_duplicates(group: Group, tables: Iterable[pa.Table], parts: Sequence[Part]) -> None:
    versions: dict[tuple[str, int], int] = {}  # of a row: its perturbation and rank, numbered
    keys = []
    for table in tables:
        found = zip(cells(table, "perturbation"), cells(table, "rank"), strict=True)
        keys.append(
            np.array([table["id"].to_numpy(), [versions.setdefault(x, len(versions)) for x in found]], np.int64)
        )
    ends, joined = np.cumsum([key.shape[1] for key in keys]), np.concatenate(keys, axis=1)
    order = np.lexsort(joined)
    repeats = np.flatnonzero(np.logical_and(*(np.diff(key[order]) == 0 for key in joined)))
    if len(repeats):
        rows = order[repeats[0] : repeats[0] + 2]
        one, other = (parts[number].origin for number in np.searchsorted(ends, rows, side="right"))
        raise InputError(
            f"{one} and {other} both hold row {joined[0, rows[0]]} of {group}. "
            "Give each input once, and each system its own name."
        )
