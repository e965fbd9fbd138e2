"""Example sentences: early and late in training, under perturbation, and with their relevance maps and alignments."""

from collections.abc import Container
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from nmtkit.alignment import links
from nmtkit.analysis.reorder.fitting import split
from nmtkit.analysis.reorder.measures import Reorder
from nmtkit.report.study import Panel, Study
from nmtkit.tables import arrow
from nmtkit.tables.schema import CLEAN, TYPES
from nmtkit.text.words import letter_runs

_EXAMPLES = 3
_IDEAL_WORDS = 9
_LARGEST_GRID = 45  # rows or columns
type Row = dict[str, Any]


@dataclass(frozen=True)
class Grid:
    """A heat map. Each cell is a CSS class: a letter for its colour, and a strength from 0 to 9."""

    caption: str
    columns: list[str]
    rows: list[tuple[str, list[str]]]


@dataclass
class Output:
    system: str | None
    stages: list[Row]  # the first checkpoint's row, if there are several, and then the last one's
    perturbed: list[Row]
    grids: list[Grid]


@dataclass
class Example:
    row: Row
    perturbed: list[Row]
    outputs: list[Output] = field(default_factory=list)


def examples(study: Study, panel: Panel) -> list[Example]:
    """Sentences are chosen by their source alone, never by how well they were translated."""
    found: dict[int, Example] = {}
    splitter = Reorder.splitter(study.table.settings)
    for system, groups in study.panels[panel].items():
        tables = [study.table.group(group) for group in dict.fromkeys([groups[0], groups[-1]])]
        chosen = list(found) or _choose(tables[-1])
        ends = [_by_id(table, chosen) for table in tables]
        found = found or {number: Example(ends[-1][number][CLEAN], _changed(ends[-1][number])) for number in chosen}
        for number, example in found.items():
            if all(number in end for end in ends):
                stages = [end[number][CLEAN] for end in ends]
                grids = [grid for grid in (*map(_relevance, stages), _alignment(stages[-1], splitter)) if grid]
                fitting = [grid for grid in grids if max(len(grid.rows), len(grid.columns)) <= _LARGEST_GRID]
                example.outputs.append(Output(system, stages, _changed(ends[-1][number]), fitting))
    return list(found.values())


def _choose(table: pa.Table) -> list[int]:
    rows = _by_id(table.select([name for name in table.column_names if name in (*TYPES, "source_pieces")]))
    return sorted(rows, key=lambda number: _suitability(rows[number]))[:_EXAMPLES]


def _by_id(table: pa.Table, ids: Container[int] | None = None) -> dict[int, dict[str, Row]]:
    """Each sentence's rows, by perturbation."""
    wanted = [ids is None or number in ids for number in arrow.cells(table, "id")]
    found: dict[int, dict[str, Row]] = {}
    for row in arrow.where(table, arrow.measured(table) & wanted).to_pylist():
        found.setdefault(row["id"], {})[row.get("perturbation", CLEAN)] = row
    return {number: kinds for number, kinds in found.items() if CLEAN in kinds}


def _changed(kinds: dict[str, Row]) -> list[Row]:
    return [
        row
        for kind, row in kinds.items()
        if kind != CLEAN and (not row.get("source") or row["source"] != kinds[CLEAN]["source"])
    ]


def _suitability(kinds: dict[str, Row]) -> tuple[bool, int, int]:
    row = kinds[CLEAN]
    side, language = ("source", "source_lang") if row.get("source") else ("reference", "target_lang")
    (words,) = split([row.get(side) or ""], row[language])
    length = sum(bool(letter_runs(word)) for word in words)
    return not row.get("source_pieces"), abs(length - _IDEAL_WORDS) // 3, -len(_changed(kinds))


def _relevance(row: Row) -> Grid | None:
    if not row.get("source_map"):
        return None
    lines = []
    for subword, *sides in zip(row["predicted_pieces"], row["source_map"], row["prefix_map"], strict=True):
        source, prefix = ([share or 0.0 for share in side] for side in sides)
        top = max(*source, *prefix, 1e-9)
        cells = [
            f"{letter}{round(9 * share / top)}" for letter, side in (("s", source), ("p", prefix)) for share in side
        ]
        lines.append((subword, cells))
    caption = f"Relevance at step {row['step']}, with the {row['prefix']} prefix"
    return Grid(caption, row["source_pieces"] + row["prefix_pieces"], lines)


def _alignment(row: Row, splitter: str) -> Grid | None:
    if not row.get("links_source"):
        return None
    (source,) = split([row["source"]], row["source_lang"], splitter)
    (output,) = split([row["hypothesis"]], row["target_lang"], splitter)
    linked = set(links.from_pharaoh([row["links_source"]]).values.tolist())
    lines = [
        (word, ["s9" if i * links.BASE + j in linked else "s0" for i in range(len(source))])
        for j, word in enumerate(output)
    ]
    return Grid("Word alignment", list(source), lines)
