"""The report's tables, at each system's final checkpoint."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from nmtkit.analysis import base, signatures
from nmtkit.analysis.base import Results
from nmtkit.analysis.lrp.relevance import Relevance
from nmtkit.analysis.reorder.measures import Reorder
from nmtkit.analysis.robustness import Robustness
from nmtkit.analysis.score import Score
from nmtkit.report.names import label, unsided_label
from nmtkit.report.study import COPY, Study
from nmtkit.tables.schema import CLEAN, Group, sample_name
from nmtkit.tables.summary import Summary

_QUALITY = {
    name: Score.decimals[name]
    for name in ("bleu", "p_value", "chrf", "chrf_p_value", "chrf_plus_plus", "ter", "length_ratio", "copy_rate")
}
_CLEAN_TABLES: list[tuple[str, str, Mapping[str, int]]] = [
    ("Quality", "score", _QUALITY),
    *(
        (f"Word order against the {side}", "reorder", {k: v for k, v in Reorder.decimals.items() if side in k})
        for side in base.SIDES
    ),
    ("Semantic similarity", "similarity", {"rmss_source": 3, "rmss_reference": 3}),
    ("Source and prefix", "lrp", Relevance.decimals),
]


@dataclass(frozen=True)
class Table:
    title: str
    test_set: str
    summary: Summary


def tables(study: Study) -> list[Table]:
    found: list[Table] = []
    for title, analysis, decimals in _CLEAN_TABLES:
        found += _by_test_set(study, title, analysis, decimals, [CLEAN])
        if analysis == "score":
            found += _by_test_set(study, "Robustness", "robustness", Robustness.decimals, study.perturbations)
    return found


def _by_test_set(
    study: Study, title: str, analysis: str, decimals: Mapping[str, int], kinds: list[str]
) -> Iterator[Table]:
    sets: dict[str, Results] = {}
    for panel, systems in study.panels.items():
        for key in ((study.final(panel, system), kind) for kind in kinds for system in systems):
            if key in study.results and not study.results[key].estimates.keys().isdisjoint(decimals):
                sets.setdefault(panel.test_set, {})[key] = study.results[key]
        if analysis == "score" and (copy := (Group(COPY, None, *panel), CLEAN)) in study.copies:
            sets[panel.test_set][copy] = study.copies[copy]

    def held(results: Results) -> set[tuple[object, ...]]:
        return {(group.system, *group[3:]) for group, _ in results}

    # A sample adds nothing beside the whole test set.
    covered = {sample_name(name) for name in sets if held(sets.get(sample_name(name), {})) <= held(sets[name])}
    for name in (name for name in sets if name not in covered):
        wanted = {
            "sentences",
            *(measure + end for measure in decimals for end in ("", "_low", "_high", "_above_chance")),
        }
        rows = [
            {key: value for key, value in row.items() if key in (*Group._fields, "perturbation", *wanted)}
            for row in base.summary_rows(sets[name])
        ]
        heading = unsided_label if analysis == "reorder" else label
        shown = signatures.shown(study.table.settings.get(analysis, {}), sorted({row["target_lang"] for row in rows}))
        summary = Summary(rows, decimals, shown, heading, ("test set",))
        yield Table(title, name, summary)
