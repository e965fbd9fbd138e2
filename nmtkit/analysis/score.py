"""Output quality: BLEU, chrF, TER, accuracy and copying, with paired tests against a baseline."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from nmtkit.analysis import copying
from nmtkit.analysis.base import COUNTS, Analysis, Measures, Results, has, require_comparable, totals
from nmtkit.errors import InputError
from nmtkit.metrics import bleu, bootstrap, chrf, overlap, ter
from nmtkit.tables.arrow import strings
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import Group
from nmtkit.text import casing

_MEASURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "bleu": bleu.score,
    "chrf": chrf.score,
    "ter": ter.score,
    "exact_match": overlap.percentage,
    "token_accuracy": overlap.percentage,
    "copy_rate": overlap.percentage,
}


class Score(Analysis):
    name = "score"
    adds = {f"{measure}_counts": COUNTS for measure in _MEASURES}  # noqa: RUF012
    decimals = dict.fromkeys(_MEASURES, 1) | {"bleu": 2, "p_value": 3}

    def __init__(self, tokenize: str = "13a", lowercase: bool = False, baseline: str | None = None) -> None:
        self.tokenize, self.lowercase, self.baseline = tokenize, lowercase, baseline

    @property
    def signatures(self) -> dict[str, str]:
        return {
            "bleu": bleu.signature(self.tokenize, self.lowercase),
            "chrf": chrf.signature(self.lowercase),
            "ter": ter.SIGNATURE,
        }

    def fit(self, table: Rows) -> None:
        require_comparable(table)
        self.check_baseline(table)

    def check_baseline(self, table: Rows) -> None:
        systems = sorted({str(group.system) for group in table.index})
        if self.baseline is not None and self.baseline not in systems:
            raise InputError(f"--baseline {self.baseline} is not in {table.name}. It has {', '.join(systems)}.")

    def columns(self, group: Group, table: pa.Table) -> dict[str, Any]:
        counts = {}
        if has(table, "reference"):
            texts = strings(table, "hypothesis"), strings(table, "reference")
            tokens = [bleu.tokens(text, group.target_lang, self.tokenize, self.lowercase) for text in texts]
            cased = [[casing.lower(line, group.target_lang) for line in t] if self.lowercase else t for t in texts]
            counts = {
                "bleu": bleu.statistics(*tokens),
                "chrf": chrf.statistics(*cased),
                "ter": ter.statistics(*texts),
                "exact_match": overlap.exact_matches(*tokens),
                "token_accuracy": overlap.position_matches(*tokens),
            }
        return {f"{measure}_counts": values for measure, values in counts.items()} | copying.columns(table)

    @classmethod
    def summarize(cls, group: Group, table: pa.Table) -> Measures:
        sums = {measure: totals(table, f"{measure}_counts") for measure in _MEASURES if has(table, f"{measure}_counts")}
        measures = Measures({measure: _MEASURES[measure](sums[measure]) for measure in sums})
        if "bleu" not in sums:
            measures.notes.append("Without references only the copy rate can be measured.")
            return measures
        measures.sentences = hash((*table["id"].to_pylist(), *strings(table, "reference")))
        length, reference_length, *_, four_grams = sums["bleu"][:, 0]
        if not reference_length:
            measures.notes.append("TER is null because every reference is blank.")
        if not length:
            measures.notes.append("BLEU is 0 because every translation is blank.")
        elif not four_grams:
            measures.notes.append("BLEU is 0 because no translation has four words. Use chrF for such short text.")
        return measures

    def compare(self, results: Results) -> None:
        for (group, _), measures in results.items():
            if self.lowercase and casing.has_two_is(group.target_lang):
                measures.notes.append("Lower-casing turns I into ı and İ into i here, which sacreBLEU does not.")
        if self.baseline is None:
            return
        scored = {key: measures for key, measures in results.items() if "bleu" in measures.estimates}
        # The baseline is its checkpoint chosen on validation, or else its latest.
        ordered = sorted(scored.items(), key=lambda item: (bool(item[1].values["best"]), item[0][0].step or 0))
        baselines = {(*group[2:], kind): found for (group, kind), found in ordered if group.system == self.baseline}
        for (group, kind), measures in scored.items():
            baseline = baselines.get((*group[2:], kind))
            measures.values["p_value"] = None
            if baseline is None or baseline.sentences != measures.sentences:
                measures.notes.append(
                    f"p_value is null for {group}: {self.baseline} did not translate those sentences."
                )
            elif baseline is not measures:
                p = bootstrap.p_value(measures.estimates["bleu"], baseline.estimates["bleu"])
                # A few sentences hardly vary when resampled, but could all favour one system by this chance.
                measures.values["p_value"] = max(p, 0.5 ** (measures.values["sentences"] - 1))
