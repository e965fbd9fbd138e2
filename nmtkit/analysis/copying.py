"""The copy rate, which several analyses show because a copy of the source flatters their measures."""

import numpy as np
import pyarrow as pa

from nmtkit.analysis.base import COUNTS, Measures, has, totals
from nmtkit.metrics import overlap
from nmtkit.tables.arrow import strings
from nmtkit.tables.schema import Group

COLUMN = "copy_rate_counts"
ADDS = {COLUMN: (COUNTS, "Output words found in the source, and output words")}
HIGH = 50


def columns(group: Group, table: pa.Table) -> dict[str, np.ndarray]:
    if not has(table, "source"):
        return {}
    return {COLUMN: overlap.copies(strings(table, "hypothesis"), strings(table, "source"), group.target_lang)}


def measure(table: pa.Table, measures: Measures, consequence: str = "") -> None:
    if not has(table, COLUMN):
        return
    rate = measures.estimates["copy_rate"] = overlap.percentage(totals(table, COLUMN))
    if rate[0] >= HIGH:
        measures.warnings.append(
            "Most output words are copied from the source. A copy looks monotone, similar and robust."
        )
        if consequence:
            measures.notes.append(
                f"Where the copy rate passes {HIGH}, most output is the source itself, {consequence}."
            )
