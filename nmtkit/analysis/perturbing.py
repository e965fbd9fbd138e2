"""Perturbed copies of text and tables, which `robustness` compares with the clean ones."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

import pyarrow as pa

from nmtkit import progress
from nmtkit.errors import InputError
from nmtkit.tables import arrow
from nmtkit.tables.arrow import strings
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import CLEAN
from nmtkit.text.languages import UNKNOWN
from nmtkit.text.perturb import Alphabet, Perturbation

_LATER_COLUMNS = ("hypothesis", "perturbation")


class Perturber:
    def __init__(self, probabilities: Mapping[str, float], seed: int) -> None:
        self.probabilities, self.seed = probabilities, seed
        self._rows: Counter[tuple[str, str]] = Counter()
        self._changed: Counter[tuple[str, str]] = Counter()

    def lines(self, lines: Sequence[str], kind: str, language: str, ids: Sequence[int] | None = None) -> list[str]:
        if kind == "case" and language == UNKNOWN and any("ı" in line or "İ" in line for line in lines):
            raise InputError("The text holds ı or İ, whose case depends on the language. Name it with --from.")
        alphabet = Alphabet(lines if kind == "misspell" else ())
        perturb = Perturbation(kind, self.probabilities[kind], self.seed, language, alphabet)
        result = list(map(perturb, lines, range(len(lines)) if ids is None else ids))
        self._rows[kind, language] += len(lines)
        self._changed[kind, language] += sum(map(str.__ne__, lines, result))
        return result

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
        for group, clean in table.groups():
            yield arrow.with_columns(clean, {"perturbation": CLEAN})
            for kind in self.probabilities:
                source = self.lines(strings(clean, "source"), kind, group.source_lang, arrow.cells(clean, "id"))
                yield arrow.with_columns(clean, {"perturbation": kind, "source": source})

    def report(self) -> None:
        for (kind, language), total in self._rows.items():
            share = self._changed[kind, language] / max(total, 1)
            where = "" if language == UNKNOWN else f" in {language}"
            progress.say(f"{kind}: changed {share:.1%} of {progress.counted(total, 'row')}{where}")
            if kind == "case" and total and share < self.probabilities[kind] / 5:
                progress.warn(f"changing case does next to nothing{where}: a script without case gives robustness 1.")
