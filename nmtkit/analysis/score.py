"""Output quality: BLEU, chrF, TER, accuracy and copying, with paired tests against a baseline."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from nmtkit.analysis import copying, signatures
from nmtkit.analysis.base import (
    COUNTS,
    Analysis,
    Measures,
    Results,
    given_references,
    has,
    references,
    require_comparable,
    target_texts,
    totals,
)
from nmtkit.metrics import bleu, bootstrap, chrf, overlap, ter
from nmtkit.metrics.tokenizers import USUAL, Tokenizer
from nmtkit.runtime.errors import InputError
from nmtkit.tables.arrow import strings
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import Group, reference_columns
from nmtkit.text import casing
from nmtkit.text.languages import Direction
from nmtkit.text.words import unspaced_script

_MEASURES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "bleu": bleu.score,
    "chrf": chrf.score,
    "chrf_plus_plus": chrf.score,
    "ter": ter.score,
    "exact_match": overlap.percentage,
    "token_accuracy": overlap.percentage,
    "copy_bleu": bleu.score,
    "copy_chrf": chrf.score,
}
# The measures that are tested against a baseline, and the name of each p-value.
TESTS = {"bleu": "p_value"} | {
    measure: f"{measure}_p_value"
    for measure in ("chrf", "chrf_plus_plus", "ter", "exact_match", "token_accuracy", "copy_rate", "length_ratio")
}
_DECIMALS = {"bleu": 2, "chrf": 1, "chrf_plus_plus": 1, "ter": 1, "length_ratio": 3}
_DECIMALS |= {"exact_match": 1, "token_accuracy": 1, "copy_rate": 1, "copy_bleu": 2, "copy_chrf": 1}
_COUNTED = {
    "bleu": "Both lengths, then four matched and four possible n-gram counts",
    "chrf": "Hypothesis, reference and shared n-grams, six orders each",
    "chrf_plus_plus": "The same with two orders of words after those of characters",
    "ter": "Edits, and reference words. With several references, a multiple of the fewest and of the mean",
    "exact_match": "Whether the tokens equal the reference's, and 1",
    "token_accuracy": "Tokens equal by position, and the longer length",
    "copy_bleu": "BLEU's counts for the source itself",
    "copy_chrf": "chrF's counts for the source itself",
}


class Score(Analysis):
    name, title, page = "score", "Quality", "scoring.md"
    adds = {f"{measure}_counts": (COUNTS, meaning) for measure, meaning in _COUNTED.items()} | copying.ADDS
    decimals = _DECIMALS | dict.fromkeys(TESTS.values(), 3)
    labels = {"bleu": "BLEU", "chrf": "chrF", "chrf_plus_plus": "chrF++", "ter": "TER"} | {
        "p_value": "p",
        "chrf_p_value": "p, chrF",
        "source_gain": "source gain (nats)",
    }
    tables = {title: ("bleu", "p_value", "chrf", "chrf_p_value", "chrf_plus_plus", "ter", "length_ratio", "copy_rate")}  # noqa: RUF012
    curves = "bleu", "copy_rate", "source_gain"
    advice = "Source gain is how much likelier a reference is given its own source than given another one."

    def __init__(self, tokenize: str | None = None, lowercase: bool = False, baseline: str | None = None) -> None:
        self.tokenize, self.lowercase, self.baseline = tokenize, lowercase, baseline
        self._copies: dict[Direction, tuple[object, dict[str, np.ndarray]]] = {}  # the last text, and its counts

    @staticmethod
    def as_used_on(table: Rows, baseline: str | None) -> Score:
        """With the settings that a table was scored with."""
        settings = table.settings.get(Score.name, {})
        signature = settings.get("bleu", "tok:13a|")
        name = re.findall(r"tok:(.*?)(?:-\d|\|)", signature)[0]
        score = Score(None if signatures.has_exceptions(settings, "bleu") else name, "case:lc" in signature, baseline)
        score._learn(table)
        return score

    def fit(self, table: Rows) -> None:
        require_comparable(table)
        self._learn(table)

    def _learn(self, table: Rows) -> None:
        systems = sorted({str(group.system) for group in table.index})
        if self.baseline is not None and self.baseline not in systems:
            raise InputError(f"--baseline {self.baseline} is not in {table.name}. It has {', '.join(systems)}.")
        texts = target_texts(table)
        self._references = max(1, len(reference_columns(table.schema.names)))
        self._tokenizers = {language: Tokenizer.of(language, text, self.tokenize) for language, text in texts.items()}
        self._scripts = {language: unspaced_script(text) for language, text in texts.items()}

    @property
    def signatures(self) -> dict[str, str]:
        count, usual = self._references, Tokenizer.of("en", [], self.tokenize or USUAL)
        signature = partial(bleu.signature, lowercase=self.lowercase, references=count)
        bleus = {language: signature(tokenizer) for language, tokenizer in self._tokenizers.items()}
        ters = {language: ter.signature(script, count) for language, script in self._scripts.items()}
        return {
            **signatures.by_language("bleu", signature(usual), bleus),
            "chrf": chrf.signature(self.lowercase, count),
            "chrf_plus_plus": chrf.signature(self.lowercase, count, words=True),
            **signatures.by_language("ter", ter.signature(None, count), ters),
        }

    def columns(self, group: Group, table: pa.Table) -> dict[str, Any]:
        counts, language = {}, group.target_lang
        if has(table, "reference"):
            texts = strings(table, "hypothesis"), *references(table)
            tokens = [self._tokenizers[language](text, self.lowercase) for text in texts]
            counts = {
                "bleu": bleu.statistics(*tokens),
                **dict(zip(("chrf", "chrf_plus_plus"), self._chrf(texts, language), strict=True)),
                "ter": ter.statistics(*texts, script=self._scripts[language], given=given_references(table)),
                "exact_match": overlap.exact_matches(*tokens),
                "token_accuracy": overlap.position_matches(*tokens),
            }
            if has(table, "source"):
                counts |= self._copy((strings(table, "source"), *texts[1:]), group.direction)
        return {f"{measure}_counts": values for measure, values in counts.items()} | copying.columns(group, table)

    def _chrf(self, texts: tuple[list[str], ...], language: str) -> tuple[np.ndarray, np.ndarray]:
        return chrf.statistics(
            *([casing.lower(x, language) for x in text] if self.lowercase else text for text in texts)
        )

    def _copy(self, texts: tuple[list[str], ...], direction: Direction) -> dict[str, np.ndarray]:
        """What the source itself scores, which is the same for every system and checkpoint."""
        if direction not in self._copies or self._copies[direction][0] != texts:
            counts = bleu.statistics(*(self._tokenizers[direction[1]](text, self.lowercase) for text in texts))
            self._copies[direction] = texts, {"copy_bleu": counts, "copy_chrf": self._chrf(texts, direction[1])[0]}
        return self._copies[direction][1]

    @classmethod
    def summarize(cls, group: Group, table: pa.Table) -> Measures:
        sums = {measure: totals(table, f"{measure}_counts") for measure in _MEASURES if has(table, f"{measure}_counts")}
        measures = Measures({measure: _MEASURES[measure](sums[measure]) for measure in sums})
        copying.measure(table, measures)
        if "bleu" not in sums:
            measures.notes.append("Without references only the copy rate can be measured.")
            return measures
        measures.sentences = hash((*table["id"].to_pylist(), *strings(table, "reference")))
        measures.estimates["length_ratio"] = bootstrap.ratio(sums["bleu"][0], sums["bleu"][1])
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
            tested = [measure for measure in TESTS if measure in measures.estimates]
            measures.values |= dict.fromkeys(map(TESTS.__getitem__, tested))
            if baseline is None or baseline.sentences != measures.sentences:
                measures.notes.append(
                    f"p_value is null for {group}: {self.baseline} did not translate those sentences."
                )
            elif baseline is not measures:
                for measure in filter(baseline.estimates.__contains__, tested):
                    pair = measures.estimates[measure], baseline.estimates[measure]
                    measures.values[TESTS[measure]] = bootstrap.p_value(*pair, measures.values["sentences"])
