"""Every summary that a set of tables allows, computed from their columns alone."""

from dataclasses import dataclass
from functools import cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from nmtkit.analysis import base, copying, registered
from nmtkit.analysis.base import Analysis, Measures, Results, has, numbers
from nmtkit.analysis.score import Score
from nmtkit.decoding.job import system_key
from nmtkit.metrics import bootstrap
from nmtkit.runtime.errors import InputError
from nmtkit.tables import arrow
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import CLEAN, Group, reference_columns
from nmtkit.text.languages import UNKNOWN

COPY = "(copy of the source)"
_FEW_DIRECTIONS = 4  # up to which each has its own plot of every measure


class Panel(NamedTuple):
    """One test set in one direction."""

    test_set: str
    source_lang: str
    target_lang: str

    @property
    def direction(self) -> str:
        named = {self.source_lang, self.target_lang} != {UNKNOWN}
        return f"{self.source_lang}-{self.target_lang}" if named else "unnamed languages"


class Curve(NamedTuple):
    steps: np.ndarray
    estimates: np.ndarray  # [checkpoint, the value and its resamples]


@dataclass
class Study:
    table: Rows
    baseline: str | None = None

    def __post_init__(self) -> None:
        self.table.require("hypothesis")
        self.results: Results = {}
        self.copies: Results = {}  # what merely copying the source scores
        score = Score.as_used_on(self.table, self.baseline)
        for group, whole in self.table.groups():
            part = arrow.where(whole, arrow.measured(whole))
            self.results |= base.summaries(_summarize, group, part)
            copy = group._replace(system=COPY, step=None)
            if (copy, CLEAN) not in self.copies and has(part, "bleu_counts") and has(part, "source"):
                clean = arrow.where(part, arrow.measured(part, only_clean=True))
                texts = clean.select(["id", "source", *reference_columns(clean.column_names)])
                clean = arrow.with_columns(texts, {"hypothesis": clean["source"]})
                self.copies |= base.summaries(score.summarize, copy, base.with_values(score, copy, clean))
        score.compare(self.results)
        if not any(measures.estimates for measures in self.results.values()):
            raise InputError(f"{self.table.name} holds no measure to report. Pass it through `nmtkit score -o FILE`.")

    @cached_property
    def systems(self) -> list[str | None]:
        return list(dict.fromkeys(group.system for group, _ in self.results))

    @cached_property
    def panels(self) -> dict[Panel, dict[str | None, list[Group]]]:
        """The checkpoints of each system in each panel, in order."""
        panels: dict[Panel, dict[str | None, list[Group]]] = {}
        for group in sorted(self.table.index, key=lambda g: (g[2:], self.systems.index(g.system), g.step or 0)):
            if (group, CLEAN) in self.results:
                panels.setdefault(Panel(*group[2:]), {}).setdefault(group.system, []).append(group)
        return panels

    @cached_property
    def test_sets(self) -> dict[str, list[Panel]]:
        return {name: list(panels) for name, panels in groupby(self.panels, lambda panel: panel.test_set)}

    def has_many_directions(self, test_set: str) -> bool:
        return len(self.test_sets[test_set]) > _FEW_DIRECTIONS

    def kinds(self, analysis: type[Analysis]) -> list[str]:
        """The perturbations for which an analysis is shown."""
        return list(dict.fromkeys(kind for _, kind in self.results if (kind != CLEAN) == analysis.is_of_perturbed))

    def final(self, panel: Panel, system: str | None) -> Group:
        """The checkpoint chosen on validation, or else the latest."""
        return max(self.panels[panel][system], key=lambda g: (bool(self.results[g, CLEAN].values["best"]), g.step or 0))

    def by_step(self, panel: Panel, system: str | None) -> dict[int | None, Measures]:
        """The results on clean input."""
        return {group.step: self.results[group, CLEAN] for group in self.panels[panel][system]}

    def curve(self, panel: Panel, system: str | None, measure: str, kind: str = CLEAN) -> Curve | None:
        found = ((group.step, self.results.get((group, kind))) for group in self.panels[panel].get(system, ()))
        points = [
            (step, m.estimates[measure]) for step, m in found if step is not None and m and measure in m.estimates
        ]
        if len(points) < 2 or not any(np.isfinite(estimate[0]) for _, estimate in points):
            return None
        return Curve(*map(np.array, zip(*points, strict=True)))

    def warm_start(self, system: str | None) -> int:
        """The step at which the word-by-word warm start ended, or 0."""
        return self.table.settings.get(system_key(system), {}).get("warm_start_steps", 0)


def _summarize(group: Group, table: pa.Table) -> Measures:
    measures = Measures()
    copying.measure(table, measures)  # several analyses add its column, which therefore proves none of them
    for analysis in registered():
        if any(has(table, column) for column in analysis.adds if column != copying.COLUMN):
            found = analysis.summarize(group, table)
            measures.estimates |= found.estimates
            measures.values |= found.values
            measures.warnings += found.warnings
            measures.noisy |= found.noisy
            measures.sentences = measures.sentences or found.sentences
    if has(table, "reference_log_prob"):
        gains = numbers(table, "reference_log_prob") - numbers(table, "mismatched_log_prob")
        measures.estimates["source_gain"] = bootstrap.mean(gains)
    return measures
