"""What every analysis shares: grouping, the columns that it adds, and a summary with intervals."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np
import pyarrow as pa

from nmtkit.analysis import signatures
from nmtkit.metrics import bootstrap
from nmtkit.tables import arrow
from nmtkit.tables.output import Write
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import Group, reference_column, reference_columns
from nmtkit.tables.summary import Summary

SIDES = "source", "reference"  # what a translation can be compared with
COUNTS = pa.list_(pa.int32())  # a sentence's sufficient statistics


@dataclass
class Measures:
    """One summary row."""

    estimates: dict[str, np.ndarray] = field(default_factory=dict)  # each a value and its bootstrap resamples
    values: dict[str, Any] = field(default_factory=dict)  # those without an interval
    notes: list[str] = field(default_factory=list)  # under the summary: why a value is null or misleads
    warnings: list[str] = field(default_factory=list)  # at the top of the report, if this is a final checkpoint
    noisy: set[str] = field(default_factory=set)  # estimates that the report leaves out of its curves
    sentences: int | None = None  # a hash of what was measured, for analyses that pair one row with another


type Results = dict[tuple[Group, str], Measures]  # by group and perturbation


class Analysis(ABC):
    """All that the commands, the report and the column reference know of an analysis. `ANALYSES` lists them."""

    name: ClassVar[str]
    title: ClassVar[str]  # of its part of the report
    adds: ClassVar[Mapping[str, tuple[pa.DataType, str]]]  # the columns that it writes, with their types and meanings
    decimals: ClassVar[Mapping[str, int]]  # the measures that people are shown
    bulky: ClassVar[Sequence[str]] = ()  # columns that are let go once written, since no summary reads them
    labels: ClassVar[Mapping[str, str]] = {}  # in the report, for measures whose names will not do
    tables: ClassVar[Mapping[str, Sequence[str]]] = {}  # the report's, by title; by default one with every measure
    curves: ClassVar[Sequence[str]] = ()  # the measures drawn over training; by default all
    advice: ClassVar[str] = ""  # on reading those curves
    is_of_perturbed: ClassVar[bool] = False  # the report shows its perturbed rows, not its clean ones
    page: ClassVar[str] = ""  # of the docs
    also_in_summary: ClassVar[str] = ""  # for the docs: what only JSON and TSV hold

    @property
    def signatures(self) -> dict[str, str]:
        """Every setting that affects the values. Tables whose signatures differ cannot be joined."""
        return {}

    def prepare(self, table: Rows) -> Rows:
        """The rows to measure, if not those given."""
        return table

    @abstractmethod
    def fit(self, table: Rows) -> None:
        """Check all rows to be measured, and learn from it if need be."""

    @abstractmethod
    def columns(self, group: Group, table: pa.Table) -> dict[str, Any]:
        """Per-sentence values for one group's rows of rank 0. A column left out is null."""

    def blocks(self, group: Group, table: pa.Table) -> Iterator[pa.Table]:
        """Those rows with their values, in order: all at once, unless the values are too large to hold."""
        yield with_values(self, group, table)

    @classmethod
    @abstractmethod
    def summarize(cls, group: Group, table: pa.Table) -> Measures:
        """The measures of one perturbation's rows, in order of id, from the columns alone."""

    def compare(self, results: Results) -> None:  # noqa: B027 (optional)
        """Add the measures that relate one summary row to another."""

    @classmethod
    def warnings(cls, results: Results) -> dict[str, list[str]]:
        """The report's warnings about several summary rows together, each with the systems that it concerns."""
        return {}

    @classmethod
    def label(cls, measure: str, in_table: bool = False) -> str:
        return cls.labels.get(measure, measure.replace("_", " "))


def for_sides(columns: Mapping[str, tuple[pa.DataType, str]]) -> dict[str, tuple[pa.DataType, str]]:
    """Each column twice, with the source and then the reference for `{}` in its name and meaning."""
    return {name.format(x): (kind, meaning.format(x)) for x in SIDES for name, (kind, meaning) in columns.items()}


def run(analysis: Analysis, table: Rows, write: Write, only_clean: bool = False) -> Summary:
    table.require_rows()
    table = analysis.prepare(table)
    analysis.fit(table.filtered(lambda part: arrow.measured(part, only_clean)))
    table.settings[analysis.name] = analysis.signatures
    results: Results = {}
    for group, whole in table.groups():
        measured = arrow.measured(whole, only_clean)
        starts, kept = np.append(np.flatnonzero(measured), len(whole)), []
        done = start = 0
        for block in analysis.blocks(group, arrow.where(whole, measured)):
            # A block is written along with the unmeasured rows among its own, which get nulls.
            done += len(block)
            rows, start = slice(start, starts[done]), starts[done]
            places = pa.array(np.cumsum(measured[rows]) - 1, mask=~measured[rows])
            write(arrow.with_columns(whole[rows], {name: block[name].take(places) for name in analysis.adds}))
            kept.append(block.drop_columns(analysis.bulky))
        results |= summaries(analysis.summarize, group, pa.concat_tables(kept))
    analysis.compare(results)
    shown = signatures.shown(analysis.signatures, sorted({group.target_lang for group in table.index}))
    return Summary(list(summary_rows(results)), analysis.decimals, shown)


def with_values(analysis: Analysis, group: Group, table: pa.Table) -> pa.Table:
    found = analysis.columns(group, table) if len(table) else {}
    return arrow.with_columns(
        table, {name: _array(found.get(name), kind, len(table)) for name, (kind, _) in analysis.adds.items()}
    )


def summaries(summarize: Callable[[Group, pa.Table], Measures], group: Group, table: pa.Table) -> Results:
    results = {}
    for kind, numbers in arrow.by_perturbation(table).items():
        measures = results[group, kind] = summarize(group, table.take(numbers))
        measures.values = {"best": arrow.cells(table, "best")[0], "sentences": len(numbers)} | measures.values
    return results


def summary_rows(results: Results) -> Iterator[dict[str, Any]]:
    for (group, kind), measures in results.items():
        row = group._asdict() | {"perturbation": kind} | measures.values
        for name, estimate in measures.estimates.items():
            values: Iterable[Any] = (  # a curve has an estimate for each of its points
                bootstrap.interval(estimate)
                if estimate.ndim == 1
                else map(list, zip(*map(bootstrap.interval, estimate), strict=True))
            )
            row |= zip((name, f"{name}_low", f"{name}_high"), values, strict=True)
        yield row | {"notes": measures.notes}


def _array(values: Any, kind: pa.DataType, length: int) -> pa.Array:
    if values is None:
        return pa.nulls(length, kind)
    cells = values.tolist() if isinstance(values, np.ndarray) else values
    return pa.array(cells, kind, from_pandas=True)  # which makes NaN null


def require_comparable(table: Rows) -> None:
    """Translations, and at least one side to compare them with."""
    table.require("hypothesis", "source" if "source" in table.schema.names else "reference")


def references(table: pa.Table) -> list[list[str]]:
    """Each set of references. A sentence that has fewer than others repeats its first, which changes no match."""
    first = arrow.strings(table, "reference")
    further = (arrow.cells(table, name) for name in reference_columns(table.column_names)[1:])
    return [first, *([own if x is None else x for own, x in zip(first, cells, strict=True)] for cells in further)]


def given_references(table: pa.Table) -> np.ndarray:
    """[sentence, set]: which of `references` are not such repeats."""
    further = (table[name].is_valid().to_numpy() for name in reference_columns(table.column_names)[1:])
    return np.column_stack([np.ones(len(table), bool), *further])


def target_texts(table: Rows) -> dict[str, list[str]]:
    """Some text in each target language: references, which all systems share, or else translations."""
    groups = {group.target_lang: group for group in table.index}
    parts = ((language, table.group(group)) for language, group in groups.items())
    return {x: arrow.strings(part, "reference" if has(part, "reference") else "hypothesis") for x, part in parts}


def note_first_reference(table: pa.Table, measures: Measures) -> None:
    """For an analysis that compares a translation with one sentence."""
    if has(table, reference_column(2)):
        measures.notes.append("Of several references, only the first is used here.")


def language_of(group: Group, column: str) -> str:
    return group.source_lang if column == "source" else group.target_lang


def has(table: pa.Table, column: str) -> bool:
    return column in table.column_names and table[column].null_count < len(table)


def totals(table: pa.Table, column: str) -> np.ndarray:
    """A column of counts, summed over the sentences and over each resample. A null row counts nothing."""
    cells = table[column].combine_chunks()
    present = cells.is_valid().to_numpy(zero_copy_only=False)
    values = cells.flatten().to_numpy().reshape(present.sum(), -1)
    counts = np.zeros((len(table), values.shape[1]))
    counts[present] = values
    return bootstrap.totals(counts)


def numbers(table: pa.Table, column: str) -> np.ndarray:
    """A column of values, with NaN for null."""
    return table[column].to_numpy().astype(np.float64)
