"""The first phase of a run, which its method sets, unlike the stages that are found in its curves."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

from nmtkit.decoding.job import system_key
from nmtkit.report.study import Study


class Phase(NamedTuple):
    label: str  # of the line at its end
    dashes: Literal["dotted", "dashed"]  # as both matplotlib and CSS name them


WORD_BY_WORD = Phase("end of word-by-word warm start", "dotted")
PAIRS_ALONE = Phase("end of training on real pairs alone", "dashed")


def first(study: Study, system: str | None) -> Phase | None:
    if not study.warm_start(system):
        return None
    return PAIRS_ALONE if study.table.settings[system_key(system)].get("method") == "round-trip" else WORD_BY_WORD


def among(study: Study, systems: Iterable[str | None]) -> list[Phase]:
    return list(dict.fromkeys(phase for system in systems if (phase := first(study, system))))
