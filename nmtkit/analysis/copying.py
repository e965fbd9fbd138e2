"""The copy rate, which several analyses show because a copy of the source flatters their measures."""

import numpy as np
import pyarrow as pa

from nmtkit.analysis.base import Measures, has, totals
from nmtkit.metrics import overlap
from nmtkit.tables.arrow import strings
from nmtkit.tables.schema import Group

COLUMN = "copy_rate_counts"
HIGH = 50


def columns(group: Group, table: pa.Table) -> dict[str, np.ndarray]:
    if not has(table, "source"):
        return {}
    return {COLUMN: overlap.copies(strings(table, "hypothesis"), strings(table, "source"), group.target_lang)}


def measure(table: pa.Table, measures: Measures, consequence: str) -> None:
    if has(table, COLUMN):
        rate = measures.estimates["copy_rate"] = overlap.percentage(totals(table, COLUMN))
        if rate[0] >= HIGH:
            measures.notes.append(
                f"Where the copy rate passes {HIGH}, most output is the source itself, {consequence}."
            )
