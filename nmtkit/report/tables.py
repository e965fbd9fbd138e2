"""The report's tables, at each system's final checkpoint."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from nmtkit.analysis import base, registered, signatures
from nmtkit.analysis.base import Analysis, Results
from nmtkit.analysis.score import Score
from nmtkit.report.study import COPY, Study
from nmtkit.tables.schema import CLEAN, Group, sample_name
from nmtkit.tables.summary import KEY, Summary


@dataclass(frozen=True)
class Table:
    title: str
    test_set: str
    summary: Summary

    @property
    def sentences(self) -> str:
        """Directions may differ in size."""
        sizes = [row["sentences"] for row in self.summary.rows]
        return " to ".join(f"{size:,}" for size in sorted({min(sizes), max(sizes)}))


def tables(study: Study) -> list[Table]:
    return [
        table
        for analysis in registered()
        for title, measures in (analysis.tables or {analysis.title: list(analysis.decimals)}).items()
        for table in _by_test_set(study, analysis, title, measures)
    ]


def _by_test_set(study: Study, analysis: type[Analysis], title: str, measures: Iterable[str]) -> Iterator[Table]:
    decimals = {measure: analysis.decimals[measure] for measure in measures}
    sets: dict[str, Results] = {}
    for panel, systems in study.panels.items():
        for key in ((study.final(panel, system), kind) for kind in study.kinds(analysis) for system in systems):
            if key in study.results and not study.results[key].estimates.keys().isdisjoint(decimals):
                sets.setdefault(panel.test_set, {})[key] = study.results[key]
        if analysis is Score and (copy := (Group(COPY, None, *panel), CLEAN)) in study.copies:
            sets.setdefault(panel.test_set, {})[copy] = study.copies[copy]

    def held(results: Results) -> set[tuple[object, ...]]:
        return {(group.system, *group[3:]) for group, _ in results}

    # A sample adds nothing beside the whole test set.
    covered = {sample_name(name) for name in sets if held(sets.get(sample_name(name), {})) <= held(sets[name])}
    for name in (name for name in sets if name not in covered):
        rows = list(base.summary_rows(sets[name]))
        # The copy is scored here, so it may have measures that the release that scored the systems lacked.
        known = [x for x in decimals if any(row.get(x) is not None for row in rows if row["system"] != COPY)]
        wanted = {*KEY, "sentences", *(x + end for x in known for end in ("", "_low", "_high", "_above_chance"))}
        rows = [{key: value for key, value in row.items() if key in wanted} for row in rows]
        targets = sorted({row["target_lang"] for row in rows})
        shown = signatures.shown(study.table.settings.get(analysis.name, {}), targets)
        heading = partial(analysis.label, in_table=True)
        if known:
            yield Table(title, name, Summary(rows, decimals, shown, heading, ("test set",)))
