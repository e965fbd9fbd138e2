"""Reading, adding and choosing among the rows of one Arrow table in memory."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from nmtkit.tables.schema import CLEAN, DEFAULTS, TYPES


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
    return table[column].to_pylist() if column in table.column_names else [DEFAULTS.get(column)] * len(table)


def strings(table: pa.Table, column: str) -> list[str]:
    """A column as text; a missing cell is blank."""
    return ["" if cell is None else str(cell) for cell in table[column].to_pylist()]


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
