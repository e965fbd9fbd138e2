"""Plain warnings where a number in the report misleads."""

from collections import defaultdict

from nmtkit.analysis import registered
from nmtkit.report import phases
from nmtkit.report.study import COPY, Panel, Study
from nmtkit.tables.schema import CLEAN, Group


def find(study: Study) -> dict[str, list[str]]:
    """Each warning, with the systems that it concerns."""
    found: dict[str, dict[str | None, list[Panel]]] = defaultdict(lambda: defaultdict(list))
    for panel, systems in study.panels.items():
        copy = study.copies.get((Group(COPY, None, *panel), CLEAN))
        for system in systems:
            final = study.results[study.final(panel, system), CLEAN]
            texts = list(dict.fromkeys(final.warnings))
            if copy and "bleu" in final.estimates and final.estimates["bleu"][0] <= copy.estimates["bleu"][0]:
                texts.append("BLEU is no higher than that of merely copying the source.")
            for text in texts:
                found[text][system].append(panel)
    warnings = {text: [f"{x} ({_where(study, panels)})" for x, panels in by.items()] for text, by in found.items()}
    curved = {system for systems in study.panels.values() for system, groups in systems.items() if len(groups) > 1}
    if warm := [
        f"{x} (until step {study.warm_start(x)})"
        for x in study.systems
        if x in curved and phases.first(study, x) == phases.WORD_BY_WORD
    ]:
        warnings[
            "A word-by-word warm start makes a word-by-word stage and a high FRS by construction. "
            "Rest claims about stages and word order on runs without it."
        ] = warm
    for analysis in registered():
        warnings |= analysis.warnings(study.results)
    return warnings


def _where(study: Study, panels: list[Panel]) -> str:
    places = []
    for name, whole in study.test_sets.items():
        if directions := [panel.direction for panel in whole if panel in panels]:
            is_all = len(directions) == len(whole) > 2
            places.append(f"{name} {'in every direction' if is_all else ', '.join(directions)}")
    return "; ".join(places)
