"""Misspelling source sentences, and changing their case."""

from collections.abc import Iterable
from pathlib import Path

import pyarrow as pa

from nmtkit.analysis.perturbing import Perturber
from nmtkit.api.tables import Tables, joined, stream, strings
from nmtkit.runtime.errors import UsageError
from nmtkit.tables import opening
from nmtkit.text import languages
from nmtkit.text.perturb import DEFAULT_PROBABILITY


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
    chosen, rows = perturber(kind, probability, seed), stream(tables).rows(source_lang, target_lang)
    parts = list(chosen.table(rows))
    chosen.report()
    return joined(parts, rows.settings)


def perturb_lines(
    lines: Iterable[str], kind: str, *, probability: float | None = None, seed: int = 1, lang: str | None = None
) -> list[str]:
    """The sources that a table of these lines would get for one `kind` and this seed."""
    chosen = perturber(kind, probability, seed)
    if len(chosen.probabilities) > 1:
        raise UsageError("Text takes one perturbation at a time: misspell or case.")
    direction = languages.canonical(lang or languages.UNKNOWN), languages.UNKNOWN
    blocks = chosen.text(opening.from_text([strings(lines)], Path("-"), direction), *chosen.probabilities)
    return [line for block in blocks for line in block]


def perturber(kind: str | None, probability: float | None, seed: int) -> Perturber:
    kinds = kind.replace(" ", "").split(",") if kind else list(DEFAULT_PROBABILITY)
    if not set(kinds) <= set(DEFAULT_PROBABILITY):
        raise UsageError(f"--kind {kind}: use {' or '.join(DEFAULT_PROBABILITY)}, or both with a comma.")
    if probability is not None and not 0 <= probability <= 1:
        raise UsageError("--probability lies between 0 and 1.")
    return Perturber({k: DEFAULT_PROBABILITY[k] if probability is None else probability for k in kinds}, seed)
