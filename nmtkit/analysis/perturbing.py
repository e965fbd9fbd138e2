"""Perturbed copies of text and tables, which `robustness` compares with the clean ones."""

from collections import Counter
from collections.abc import Iterator

import pyarrow as pa

from nmtkit.runtime import progress
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.runtime.process_pool import ProcessPool
from nmtkit.tables import arrow
from nmtkit.tables.arrow import strings
from nmtkit.tables.inputs import Text
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import CLEAN
from nmtkit.text.languages import UNKNOWN
from nmtkit.text.perturb import DEFAULT_PROBABILITY, Alphabet, Perturbation, graphemes
from nmtkit.text.words import composed

_LATER_COLUMNS = ("hypothesis", "perturbation")
_BLOCK_ROWS = 10_000


class Perturber:
    """Misspelling draws on the letters of the whole text, so the text is read twice."""

    def __init__(self, kind: str | None, probability: float | None, seed: int) -> None:
        kinds = kind.replace(" ", "").split(",") if kind else list(DEFAULT_PROBABILITY)
        if not set(kinds) <= set(DEFAULT_PROBABILITY):
            raise UsageError(f"--kind {kind}: use {' or '.join(DEFAULT_PROBABILITY)}, or both with a comma.")
        if probability is not None and not 0 <= probability <= 1:
            raise UsageError("--probability lies between 0 and 1.")
        self.probabilities = {x: DEFAULT_PROBABILITY[x] if probability is None else probability for x in kinds}
        self.seed = seed
        self._rows: Counter[tuple[str, str]] = Counter()
        self._changed: Counter[tuple[str, str]] = Counter()

    def text(self, text: Text) -> Iterator[list[str]]:
        """The perturbed sources alone, in blocks."""
        kind, *others = self.probabilities
        if others:
            raise UsageError("Text takes one perturbation at a time. Add --kind misspell or --kind case.")
        table = text.rows()
        with ProcessPool() as pool:
            for group in table.index:
                yield from (strings(part, "source") for part in self._copy(table.only(group), kind, pool))

    def table(self, table: Rows) -> Iterator[pa.Table]:
        """Each group's rows as they were, and then a copy for each kind."""
        table.require("source")
        table.require_rows()
        for column in _LATER_COLUMNS:
            if column in table.schema.names:
                raise InputError(f"{table.name} already has a {column} column. Perturb the plain test set, once.")
        table.settings |= {
            f"perturbation {kind}": {"probability": probability, "seed": self.seed}
            for kind, probability in self.probabilities.items()
        }
        with ProcessPool() as pool:
            for rows in map(table.only, table.index):
                yield from (arrow.with_columns(clean, {"perturbation": CLEAN}) for _, clean in rows.slices())
                for kind in self.probabilities:
                    yield from self._copy(rows, kind, pool)

    def _copy(self, rows: Rows, kind: str, pool: ProcessPool) -> Iterator[pa.Table]:
        """One group, perturbed."""
        language = next(iter(rows.index)).source_lang
        signs: set[str] = set()
        if kind == "misspell" or language == UNKNOWN:
            for found in pool.map(graphemes, ((strings(part, "source"),) for _, part in rows.slices(_BLOCK_ROWS))):
                signs |= found
        if kind == "case" and signs & {"ı", "İ"}:
            raise InputError("The text holds ı or İ, whose case depends on the language. Name it with --from.")
        perturb = Perturbation(kind, self.probabilities[kind], self.seed, language, Alphabet(signs))
        for part, changed in pool.map(_perturbed, ((part, perturb) for _, part in rows.slices(_BLOCK_ROWS))):
            self._rows[kind, language] += len(part)
            self._changed[kind, language] += changed
            yield part

    def report(self) -> None:
        for (kind, language), total in self._rows.items():
            share = self._changed[kind, language] / max(total, 1)
            where = "" if language == UNKNOWN else f" in {language}"
            progress.say(f"{kind}: changed {share:.1%} of {progress.counted(total, 'row')}{where}")
            if kind == "case" and total and share < self.probabilities[kind] / 5:
                progress.warn(f"changing case does next to nothing{where}: a script without case gives robustness 1.")


def _perturbed(clean: pa.Table, perturb: Perturbation) -> tuple[pa.Table, int]:
    """The copy, and how many of its rows differ."""
    lines = strings(clean, "source")
    source = list(map(perturb, lines, arrow.cells(clean, "id"), strict=True))
    copy = arrow.with_columns(clean, {"perturbation": perturb.kind, "source": source})
    return copy, sum(composed(line) != composed(new) for line, new in zip(lines, source, strict=True))
