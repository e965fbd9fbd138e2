"""The columns and the key of the one long table that every step after training reads and writes."""

from collections.abc import Container
from itertools import count, takewhile
from typing import Any, NamedTuple

import pyarrow as pa

TYPES = {
    "system": pa.string(),
    "step": pa.int64(),
    "test_set": pa.string(),
    "source_lang": pa.string(),
    "target_lang": pa.string(),
    "perturbation": pa.string(),
    "id": pa.int64(),
    "rank": pa.int64(),
    "source": pa.string(),
    "reference": pa.string(),
    "hypothesis": pa.string(),
    "best": pa.bool_(),
    "log_prob": pa.float64(),
}
CLEAN = "none"  # the perturbation of rows that have none
DEFAULTS = {"perturbation": CLEAN, "rank": 0}
type Settings = dict[str, Any]  # by what they produced: a measure, a perturbation or a system


class Group(NamedTuple):
    """The unit of work: all perturbations of one system, step, test set and direction."""

    system: str | None
    step: int | None
    test_set: str
    source_lang: str
    target_lang: str

    @property
    def direction(self) -> tuple[str, str]:
        return self.source_lang, self.target_lang

    def __str__(self) -> str:
        step = None if self.step is None else f"step {self.step}"
        return ", ".join(filter(None, [self.system, step, self.test_set, f"{self.source_lang}-{self.target_lang}"]))


def reference_column(number: int) -> str:
    """The column of a sentence's first, second or further reference."""
    return "reference" if number == 1 else f"reference_{number}"


def reference_columns(names: Container[str]) -> list[str]:
    return list(takewhile(names.__contains__, map(reference_column, count(1))))


def sample_name(test_set: str) -> str:
    return f"{test_set} sample"
