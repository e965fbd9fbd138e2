"""The analysis: links and order scores for each row, beside those of mismatched pairs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nmtkit.alignment import links, order
from nmtkit.alignment.encoder import EncoderAligner
from nmtkit.alignment.links import MOST_WORDS, Aligner, Sentences
from nmtkit.alignment.saved import KINDS, Aligners
from nmtkit.analysis import copying, signatures
from nmtkit.analysis.base import (
    COUNTS,
    SIDES,
    Analysis,
    Measures,
    Results,
    for_sides,
    has,
    language_of,
    note_first_reference,
    numbers,
    require_comparable,
    target_texts,
    totals,
)
from nmtkit.analysis.reorder import fitting
from nmtkit.metrics import bootstrap, ter
from nmtkit.models import encoders
from nmtkit.ragged import Ragged, numbered
from nmtkit.runtime.device import Compute
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.runtime.progress import counted
from nmtkit.tables import arrow
from nmtkit.tables.arrow import strings
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import Group, Settings
from nmtkit.text.words import unspaced_script

_MEANS = ("frs_{}", "frs_{}_chance", "kendall_{}", "kendall_{}_chance")
_SHARES = ("aligned_{}", "aligned_{}_chance")
_SHOWN = (*_MEANS[:3], *_SHARES, "ter_{}")
_LABELS = {"frs": "FRS", "kendall": "Kendall", "ter": "TER", "aligned": "aligned share"}
_BY_CHANCE = "The same with another row's hypothesis"
_AT_CHANCE = "~ marks a score that is not above that of mismatched pairs: it is no finding of like order."
_HMM_CHANCE = " The HMM links those sparsely and in order, so its chance level is high; fast-align's is lower."


@dataclass
class Reorder(Analysis):
    compute: Compute
    kind: str = "hmm"  # or a folder with a saved aligner
    bitext: Sequence[Path] = ()
    pretokenized: bool = False
    save: Path | None = None
    encoder: str | None = None
    layer: int | None = None

    name, title, page = "reorder", "Word order", "word-order.md"
    adds = {  # noqa: RUF012
        "aligner": (pa.string(), "The aligner's fingerprint"),
        **for_sides({
            "links_{}": (pa.string(), "Word links in Pharaoh format, the {} first"),
            "frs_{}": (pa.float64(), "The fuzzy reordering score against the {}"),
            "frs_{}_chance": (pa.float64(), _BY_CHANCE),
            "kendall_{}": (pa.float64(), "The Kendall score against the {}"),
            "kendall_{}_chance": (pa.float64(), _BY_CHANCE),
            "aligned_{}_counts": (COUNTS, "The {}'s linked words, and all its words"),
            "aligned_{}_chance_counts": (COUNTS, _BY_CHANCE),
        }),
        "ter_source_counts": (COUNTS, "Edits that sort the ranks, and the number of ranks"),
        "ter_reference_counts": (COUNTS, "Edits, and reference words"),
        **copying.ADDS,
    }  # fmt: skip
    decimals = {name.format(side): 1 if "ter" in name else 2 for side in SIDES for name in _SHOWN} | {"copy_rate": 1}
    tables = {f"Word order against the {side}": [name.format(side) for name in _SHOWN] for side in SIDES}  # noqa: RUF012
    curves = "frs_source", "frs_reference", "ter_source", "ter_reference"
    advice = (
        "A high FRS and a low TER mean like order. Hollow points are not above the score of mismatched pairs. "
        "Against the source, TER is that of the aligned words' ranks."
    )
    also_in_summary = (
        "`aligner`, and for each side `kendall_X_chance`, `frs_X_above_chance`, `kendall_X_above_chance` and "
        "`undefined_X`"
    )

    def __post_init__(self) -> None:
        if self.kind not in KINDS and (self.bitext or self.save):
            raise UsageError(f"--aligner {self.kind} is not trained here, so it takes no --bitext or --save-aligner.")
        self._splitter = "spaces" if self.pretokenized else "icu"
        self._unspaced: list[str] = []  # target languages whose TER cannot count by spaces
        self._encoder: encoders.Encoder | None = None
        self._learnt = Aligners(self.kind, {})
        if self.kind == "encoder":
            self._encoder = encoders.load(self.encoder or encoders.DEFAULT, self.layer, self.compute)
        elif self.encoder or self.layer is not None:
            raise UsageError("--encoder and --layer need --aligner encoder.")
        elif self.kind not in KINDS:
            self._learnt = Aligners.load(Path(self.kind), self.compute.device)

    @property
    def signatures(self) -> dict[str, str]:
        own = dict.fromkeys(self._unspaced, ter.signature("other"))  # whose tokens are real words
        return {"word order": f"words:{self._splitter}"} | signatures.by_language("ter", ter.signature(), own)

    @classmethod
    def splitter(cls, settings: Settings) -> str:
        """How the links in a table with these settings count words."""
        return settings.get(cls.name, {}).get("word order", "icu").removeprefix("words:")

    def fit(self, table: Rows) -> None:
        require_comparable(table)
        if not self.pretokenized:
            self._unspaced = [language for language, text in target_texts(table).items() if unspaced_script(text)]
        if self.kind in KINDS:
            self._learnt = fitting.fit(table, self.kind, self.bitext, self._splitter, self.compute.device)
            if self.save:
                self._learnt.save(self.save)

    def columns(self, group: Group, table: pa.Table) -> dict[str, Any]:
        columns: dict[str, Any] = copying.columns(group, table)
        columns["aligner"] = [self._encoder.signature if self._encoder else self._learnt.fingerprint] * len(table)
        output = fitting.split(strings(table, "hypothesis"), group.target_lang, self._splitter)
        others = arrow.mismatches(table, [0 < len(words) <= MOST_WORDS for words in output])
        mismatched = [output[other] if other >= 0 else () for other in others]
        for side in (side for side in SIDES if has(table, side)):
            given = fitting.split(strings(table, side), language_of(group, side), self._splitter)
            both, usable = self._links(group, side, given * 2, output + mismatched), links.alignable(given, output)
            true, by_chance = map(both.take, np.arange(len(both)).reshape(2, -1))
            ranks, chance_ranks = order.ranks(true), order.ranks(by_chance)
            columns |= _order_columns(side, ranks, given, output)
            columns |= _order_columns(f"{side}_chance", chance_ranks, given, mismatched)
            columns[f"links_{side}"] = np.where(usable, links.to_pharaoh(true), np.array(None))
            if side == "source":
                columns["ter_source_counts"] = order.ter_statistics(ranks)
            elif group.target_lang in self._unspaced:
                lowered = [[word.lower() for word in words] for words in output + given]
                columns["ter_reference_counts"] = ter.edit_statistics(numbered(lowered)[0])
            else:
                columns["ter_reference_counts"] = ter.statistics(strings(table, "hypothesis"), strings(table, side))
        return columns

    @classmethod
    def summarize(cls, group: Group, table: pa.Table) -> Measures:
        measures = Measures(values={"aligner": arrow.cells(table, "aligner")[0]})
        for side in (side for side in SIDES if has(table, f"aligned_{side}_counts")):
            found = {name: bootstrap.mean(numbers(table, name)) for name in (mean.format(side) for mean in _MEANS)}
            for name in (share.format(side) for share in _SHARES):
                found[name] = bootstrap.ratio(*totals(table, f"{name}_counts"))
            found[f"ter_{side}"] = ter.score(totals(table, f"ter_{side}_counts"))
            measures.estimates |= found
            for name in (f"frs_{side}", f"kendall_{side}"):
                _, margin, _ = bootstrap.interval(found[name] - found[f"{name}_chance"])
                measures.values[f"{name}_above_chance"] = above = margin is not None and margin > 0
                if not above and np.isfinite(found[name][0]):
                    measures.notes.append(_AT_CHANCE + _HMM_CHANCE * measures.values["aligner"].startswith("hmm"))
            if not measures.values[f"frs_{side}_above_chance"]:
                measures.warnings.append(
                    f"FRS against the {side} is not above that of mismatched pairs, so it is no finding."
                )
            measures.values[f"undefined_{side}"] = undefined = int(np.isnan(numbers(table, f"frs_{side}")).sum())
            if undefined:
                measures.notes.append(
                    f"{group}: against the {side}, order is undefined for {counted(undefined, 'row')} "
                    f"with under 2 aligned words or over {MOST_WORDS} words."
                )
        note_first_reference(table, measures)
        copying.measure(table, measures, "and a copy looks perfectly monotone")
        return measures

    @classmethod
    def warnings(cls, results: Results) -> dict[str, list[str]]:
        used = {(x.values["aligner"], group.system) for (group, _), x in results.items() if x.values.get("aligner")}
        if len({aligner for aligner, _ in used}) < 2:
            return {}
        text = "Word-order scores come from different aligners and do not compare. Give all tables to one reorder call."
        return {text: sorted(f"{system} ({aligner})" for aligner, system in used)}

    @classmethod
    def label(cls, measure: str, in_table: bool = False) -> str:
        """A table's title names the side already."""
        name, side, *by_chance = measure.split("_")
        return "chance" if by_chance else _LABELS[name] if in_table else f"{_LABELS[name]}, {side}"

    def _links(self, group: Group, side: str, first: Sentences, second: Sentences) -> Ragged:
        """Each distinct pair is aligned once. A pair that cannot be has no links."""
        places, distinct = numbered([list(zip(first, second, strict=True))])
        usable = links.alignable(*zip(*distinct, strict=True))
        found = Ragged.from_rows([[]])
        if pairs := [pair for pair, ok in zip(distinct, usable, strict=True) if ok]:
            a, b = zip(*pairs, strict=True)
            aligned = self._aligner(group, side).align(a, b, (language_of(group, side), group.target_lang))
            found = Ragged.concatenate([found, aligned])
        return found.take((np.cumsum(usable) * usable)[places.values])

    def _aligner(self, group: Group, side: str) -> Aligner:
        if self._encoder:
            return EncoderAligner(self._encoder)
        name, known = fitting.aligner_name(group, side), self._learnt.by_name
        if name not in known:
            raise InputError(
                f"{self.kind} has no aligner for {name}, only for {'; '.join(known)}. Fit one on these tables."
            )
        return known[name]


def _order_columns(ending: str, ranks: Ragged, given: Sentences, output: Sentences) -> dict[str, np.ndarray]:
    """Words count as unaligned if the translation is blank, but not at all if the pair was too long to try."""
    words = [len(a) if max(len(a), len(b)) <= MOST_WORDS else 0 for a, b in zip(given, output, strict=True)]
    return {
        f"frs_{ending}": order.fuzzy_reordering(ranks),
        f"kendall_{ending}": order.kendall(ranks),
        f"aligned_{ending}_counts": np.column_stack([ranks.lengths, words]),
    }
