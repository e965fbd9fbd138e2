"""What every analysis shares: grouping, the columns that it adds, and a summary with intervals."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from nmtkit.errors import InputError
from nmtkit.metrics import bootstrap
from nmtkit.tables import rows
from nmtkit.tables.output import Write
from nmtkit.tables.rows import Group, Rows
from nmtkit.tables.summary import Summary

COUNTS = pa.list_(pa.int32())  # a sentence's sufficient statistics


@dataclass
class Measures:
    """One summary row: bootstrap estimates, plain values, and notes that say why a value is null or misleads."""

    estimates: dict[str, np.ndarray] = field(default_factory=dict)
    values: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    sentences: int | None = None  # a hash of what was measured, for analyses that pair one row with another


Results = dict[tuple[Group, str], Measures]  # by group and perturbation


class Analysis(ABC):
    name: ClassVar[str]
    adds: Mapping[str, pa.DataType]  # the columns that it writes
    decimals: Mapping[str, int]  # the measures that people are shown

    @property
    @abstractmethod
    def signatures(self) -> dict[str, str]:
        """Every setting that affects the values. Tables whose signatures differ cannot be joined."""

    @abstractmethod
    def fit(self, table: Rows) -> None:
        """Check the whole input, and learn from it if need be."""

    @abstractmethod
    def columns(self, group: Group, table: pa.Table) -> dict[str, Any]:
        """Per-sentence values for one group's rows of rank 0. A column left out is null."""

    @abstractmethod
    def summarize(self, group: Group, table: pa.Table) -> Measures:
        """The measures of one perturbation's rows, in order of id, from the columns alone."""

    def compare(self, results: Results) -> None:  # noqa: B027 (optional)
        """Add the measures that relate one summary row to another."""


def run(analysis: Analysis, table: Rows, write: Write | None = None) -> Summary:
    if not table.index:
        raise InputError(f"{table.name} has no rows, so there is nothing to measure.")
    analysis.fit(table)
    table.settings[analysis.name] = analysis.signatures
    results: Results = {}
    for group, whole in table.groups():
        first = np.array(rows.cells(whole, "rank")) == 0
        measured = rows.where(whole, first)
        found = analysis.columns(group, measured) if len(measured) else {}
        added = {name: _array(found.get(name), kind, len(measured)) for name, kind in analysis.adds.items()}
        results |= summaries(analysis, group, rows.with_columns(measured, added))
        if write:
            places = pa.array(np.cumsum(first) - 1, mask=~first)
            write(rows.with_columns(whole, {name: column.take(places) for name, column in added.items()}))
    analysis.compare(results)
    return Summary(list(_summary_rows(results)), analysis.decimals, analysis.signatures)


def summaries(analysis: Analysis, group: Group, table: pa.Table) -> Results:
    results = {}
    for kind, numbers in rows.by_perturbation(table).items():
        measures = results[group, kind] = analysis.summarize(group, table.take(numbers))
        measures.values = {"best": rows.cells(table, "best")[0], "sentences": len(numbers)} | measures.values
    return results


def _summary_rows(results: Results) -> Iterator[dict[str, Any]]:
    for (group, kind), measures in results.items():
        row = group._asdict() | {"perturbation": kind} | measures.values
        for name, estimate in measures.estimates.items():
            row |= zip((name, f"{name}_low", f"{name}_high"), bootstrap.interval(estimate), strict=True)
        yield row | {"notes": measures.notes}


def _array(values: Any, kind: pa.DataType, length: int) -> pa.Array:
    if values is None:
        return pa.nulls(length, kind)
    if isinstance(values, np.ndarray):
        return pa.array(values.tolist(), kind, from_pandas=True)  # NaN becomes null
    return pa.array(values, kind)


def has(table: pa.Table, column: str) -> bool:
    return column in table.column_names and table[column].null_count < len(table)


def totals(table: pa.Table, column: str) -> np.ndarray:
    """A column of counts, summed over the sentences and over each resample. A null row counts nothing."""
    counts = table[column].to_pylist()
    nothing = [0] * len(next(filter(None, counts)))
    return bootstrap.totals(np.array([row or nothing for row in counts]))


def numbers(table: pa.Table, column: str) -> np.ndarray:
    """A column of values, with NaN for null."""
    return np.array(table[column].to_pylist(), np.float64)
