"""Robustness and consistency under perturbed input (Niu et al. 2020)."""

from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from nmtkit.analysis import signatures
from nmtkit.analysis.base import COUNTS, Analysis, Measures, has, references, target_texts, totals
from nmtkit.metrics import bleu, bootstrap
from nmtkit.metrics.tokenizers import Tokenizer
from nmtkit.runtime.errors import InputError
from nmtkit.tables import arrow
from nmtkit.tables.arrow import strings
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import CLEAN, Group, reference_columns

NOISY_BLEU = 3  # ratios of scores below this are mostly chance


class Robustness(Analysis):
    name, title, page = "robustness", "Robustness", "scoring.md"
    adds = {  # noqa: RUF012 (each row carries its clean twin's counts, so that a summary needs no other row)
        "bleu_uncased_counts": (COUNTS, "BLEU's counts, ignoring case"),
        "bleu_clean_counts": (COUNTS, "Those of the row's unperturbed twin"),
        "consistency_counts": (COUNTS, "BLEU's counts of this hypothesis against the twin's"),
        "consistency_reverse_counts": (COUNTS, "And of the twin's against this one"),
    }
    decimals = {"bleu_uncased": 2, "robustness": 3, "consistency": 1}  # noqa: RUF012
    labels = {"bleu_uncased": "uncased BLEU"}  # noqa: RUF012
    curves, is_of_perturbed = ("robustness", "consistency"), True
    advice = (
        "Robustness is BLEU on perturbed input over BLEU on clean input; it is left out where clean BLEU is under 3. "
        "Consistency compares the two translations, so a model that ignores its input is perfectly consistent."
    )

    def fit(self, table: Rows) -> None:
        table.require("hypothesis", "perturbation")
        self._references = max(1, len(reference_columns(table.schema.names)))
        self._tokenizers = {language: Tokenizer.of(language, text) for language, text in target_texts(table).items()}

    @property
    def signatures(self) -> dict[str, str]:
        signature = partial(bleu.signature, lowercase=True, references=self._references)
        own = {language: signature(tokenizer) for language, tokenizer in self._tokenizers.items()}
        return signatures.by_language("bleu_uncased", signature(Tokenizer()), own)

    def columns(self, group: Group, table: pa.Table) -> dict[str, Any]:
        ids, kinds = arrow.cells(table, "id"), arrow.cells(table, "perturbation")
        clean = {ids[row]: row for row, kind in enumerate(kinds) if kind == CLEAN}
        if missing := [number for number in ids if number not in clean]:
            raise InputError(
                f"{group} has no translation of clean row {missing[0]}. Keep the rows that `perturb` gives."
            )
        twins = [clean[number] for number in ids]
        tokenize = partial(self._tokenizers[group.target_lang], lowercase=True)
        outputs = tokenize(strings(table, "hypothesis"))
        clean_outputs = [outputs[twin] for twin in twins]
        columns = {
            "consistency_counts": bleu.statistics(outputs, clean_outputs),
            "consistency_reverse_counts": bleu.statistics(clean_outputs, outputs),
        }
        if has(table, "reference"):
            counts = bleu.statistics(outputs, *map(tokenize, references(table)))
            columns |= {"bleu_uncased_counts": counts, "bleu_clean_counts": counts[twins]}
        return columns

    @classmethod
    def summarize(cls, group: Group, table: pa.Table) -> Measures:
        sums = {name: totals(table, name) for name in cls.adds if has(table, name)}
        scores = {name: bleu.score(counts) for name, counts in sums.items()}
        measures = Measures()
        if "bleu_uncased_counts" in scores:
            perturbed, clean = scores["bleu_uncased_counts"], scores["bleu_clean_counts"]
            measures.estimates = {"bleu_uncased": perturbed, "robustness": bootstrap.ratio(perturbed, clean)}
            if clean[0] < NOISY_BLEU:
                noise = f"Robustness is mostly noise where BLEU on clean input is under {NOISY_BLEU}."
                measures.notes.append(noise if clean[0] else "Robustness is null where BLEU on clean input is 0.")
                measures.warnings.append(noise)
                measures.noisy.add("robustness")
        else:
            measures.notes.append("Without references only consistency can be measured.")
        one, other = scores["consistency_counts"], scores["consistency_reverse_counts"]
        consistency = np.nan_to_num(bootstrap.ratio(2 * one * other, one + other))
        too_short = sums["consistency_counts"][-1] + sums["consistency_reverse_counts"][-1] == 0
        measures.estimates["consistency"] = np.where(too_short, np.nan, consistency)
        if too_short[0]:
            measures.notes.append("Consistency is null where no translation has four words, as BLEU needs.")
        return measures
