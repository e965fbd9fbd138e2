"""Plain warnings where a number in the report misleads."""

from collections import defaultdict
from collections.abc import Iterator

from nmtkit.analysis import copying
from nmtkit.analysis.base import SIDES, Measures
from nmtkit.analysis.robustness import NOISY_BLEU
from nmtkit.report import phases
from nmtkit.report.study import COPY, Study
from nmtkit.tables.schema import CLEAN, Group


def cautions(study: Study) -> dict[str, list[str]]:
    """Each warning, with the systems that it concerns."""
    found: dict[str, dict[str | None, list[str]]] = defaultdict(lambda: defaultdict(list))
    for panel, systems in study.panels.items():
        copy = study.copies.get((Group(COPY, None, *panel), CLEAN))
        for system in systems:
            for text in _at_final_checkpoint(study.results[study.final(panel, system), CLEAN], copy):
                found[text][system].append(f"{panel.test_set} {panel.direction}")
    warnings = {text: [f"{system} ({', '.join(where)})" for system, where in by.items()] for text, by in found.items()}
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
    aligners: dict[str, dict[str, None]] = defaultdict(dict)
    for (group, _), measures in study.results.items():
        if aligner := measures.values.get("aligner"):
            aligners[aligner][str(group.system)] = None
    if len(aligners) > 1:
        text = (
            "Word-order scores come from different aligners and do not compare. Give all tables to one call of reorder."
        )
        warnings[text] = [f"{', '.join(systems)} ({aligner})" for aligner, systems in aligners.items()]
    return warnings


def _at_final_checkpoint(measures: Measures, copy: Measures | None) -> Iterator[str]:
    value = {name: estimate[0] for name, estimate in measures.estimates.items() if estimate.ndim == 1}
    if value.get("copy_rate", 0) >= copying.HIGH:
        yield "Most output words are copied from the source. A copy looks monotone, similar and robust."
    if copy and "bleu" in value and value["bleu"] <= copy.estimates["bleu"][0]:
        yield "BLEU is no higher than that of merely copying the source."
    if value.get("bleu_uncased", NOISY_BLEU) < NOISY_BLEU:
        yield f"Clean BLEU is under {NOISY_BLEU}, so robustness, a ratio to it, is mostly noise."
    for side in SIDES:
        if measures.values.get(f"frs_{side}_above_chance") is False:
            yield f"FRS against the {side} is not above that of mismatched pairs, so it is no finding."
