"""Misspelling source sentences, and changing their case."""

from collections.abc import Iterable

import pyarrow as pa

from nmtkit.analysis.perturbing import Perturber
from nmtkit.api.tables import Tables, stream, strings
from nmtkit.runtime import files
from nmtkit.tables.inputs import Text
from nmtkit.text.languages import Asked


def perturb(
    tables: Tables,
    *,
    kind: str | None = None,
    probability: float | None = None,
    seed: int = 1,
    source_lang: str | None = None,
    target_lang: str | None = None,
) -> pa.Table:
    """The rows as they were, and a copy for each `kind`: "misspell", "case", or by default both."""
    perturber = Perturber(kind, probability, seed)
    rows = stream(tables).filter(Asked(source_lang, target_lang), perturber.table, perturber.text)
    perturber.report()
    return rows


def perturb_lines(
    lines: Iterable[str], kind: str, *, probability: float | None = None, seed: int = 1, lang: str | None = None
) -> list[str]:
    """The sources that a table of these lines would get for one `kind` and this seed."""
    blocks = Perturber(kind, probability, seed).text(Text([strings(lines)], files.STANDARD, Asked(lang).named))
    return [line for block in blocks for line in block]
