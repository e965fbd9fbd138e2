"""The analysis: which rows to explain, with which checkpoint and prefix, and their summary."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from nmtkit.analysis.base import Analysis, Measures, has, note_first_reference, numbers, with_values
from nmtkit.analysis.lrp import faithfulness, maps
from nmtkit.analysis.lrp.rules import AlphaBeta, Rule
from nmtkit.decoding.batched import Search
from nmtkit.decoding.job import only_trained, weights_key
from nmtkit.decoding.system import Trained
from nmtkit.decoding.translator import Translator
from nmtkit.metrics import bootstrap
from nmtkit.models import checkpoint as checkpoints
from nmtkit.models.checkpoint import Checkpoint
from nmtkit.runtime import progress
from nmtkit.runtime.device import Compute
from nmtkit.runtime.distributed import ALONE, Workers
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.tables import arrow
from nmtkit.tables.arrow import strings
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import Group

MEASURES = ("source_contribution", "source_entropy", "target_entropy")
CURVES = ("contribution_by_step", "influence_by_position")
_FALLS = ("faithfulness", "faithfulness_random")
_NUMBER, _VALUES, _SUBWORDS = pa.float64(), pa.list_(pa.float32()), pa.list_(pa.string())
_TEXT = "text of the prefix"  # a column that only the rows to explain fill
_ROWS_AT_ONCE = 1000
_LIKE_LENGTH = 0.2  # curves come from the sentences within this share of the median length


@dataclass
class Relevance(Analysis):
    model: Path
    compute: Compute
    rule: Rule
    prefix: str | None = None  # by default the reference, or the model's output where there is none
    limit: int | None = 200
    which: str | None = None
    faithfulness: bool = False
    workers: Workers = ALONE

    name, title, page = "lrp", "Source and prefix", "lrp.md"
    adds = {  # noqa: RUF012
        "prefix": (pa.string(), "`reference`, `model` or `random`; null for a row outside `--limit`"),
        "source_contribution": (_NUMBER, "The source's share of relevance, averaged from step 2"),
        "source_entropy": (_NUMBER, "How widely that share is spread, in nats"),
        "target_entropy": (_NUMBER, "The same for the prefix"),
        "start_share": (_NUMBER, "What the start symbol took at step 1"),
        "faithfulness": (_NUMBER, "With `--faithfulness`: log-probability lost by masking the most relevant subwords"),
        "faithfulness_random": (_NUMBER, "The same for random subwords"),
        "contribution_by_step": (_VALUES, "The source's share at each step"),
        "influence_by_position": (_VALUES, "Each source subword's influence, averaging 1"),
        "source_pieces": (_SUBWORDS, "The source as the model read it"),
        "prefix_pieces": (_SUBWORDS, "The prefix as the model read it"),
        "predicted_pieces": (_SUBWORDS, "The top-1 subword at each step, which is the one explained"),
        "source_map": (pa.list_(_VALUES), "For each step, each source subword's share"),
        "prefix_map": (pa.list_(_VALUES), "For each step, each earlier prefix subword's share"),
    }
    bulky = "prefix_pieces", "predicted_pieces", "source_map", "prefix_map"
    decimals = {"explained": 0} | dict.fromkeys((*MEASURES, *_FALLS), 3)
    curves = MEASURES
    advice = "The source's share of a prediction's relevance, and how widely it is spread. Read changes, not levels."
    also_in_summary = "`start_share`, `contribution_by_step` and `influence_by_position`"

    def __post_init__(self) -> None:
        self._checkpoints: dict[int | None, Checkpoint] = {
            c.metadata.step: c for c in checkpoints.find(self.model, "all")
        }
        self.trained = Trained(next(iter(self._checkpoints.values())), self.model)
        self._loaded: tuple[int | None, Translator] | None = None

    @property
    def signatures(self) -> dict[str, str]:
        rule = self.rule
        name = "attnlrp"
        if isinstance(rule, AlphaBeta):
            name = f"alpha-beta|alpha:{rule.alpha:g}|beta:{rule.beta:g}|bias:{'exact' if rule.exact_bias else 'split'}"
        return {"lrp": f"rule:{name}|prefix:{self.prefix}"}

    def prepare(self, table: Rows) -> Rows:
        """Rows that no checkpoint wrote are explained with each one chosen."""
        if any(group.system or group.step is not None for group in table.index):
            if self.which:
                raise UsageError(f"{table.name} names the checkpoint of each row. Leave --checkpoints out.")
            return table
        chosen = checkpoints.find(self.model, self.which)
        system = checkpoints.system_name(self.model, chosen[0])
        table = only_trained(table, self.trained.among, system)
        table.settings |= {weights_key(system, found.metadata.step): found.metadata.weights for found in chosen}
        return table.repeated([{"system": system, "step": found.metadata.step, "best": found.best} for found in chosen])

    def fit(self, table: Rows) -> None:
        self.prefix = self.prefix or ("reference" if "reference" in table.schema.names else "model")
        table.require("source", *(["reference"] if self.prefix == "reference" else []))
        for group in table.index:
            found = self._checkpoints.get(group.step)
            if not found or table.settings.get(weights_key(group.system, group.step)) != found.metadata.weights:
                raise InputError(
                    f"{table.name} holds rows of {group}, which {self.model} did not write. "
                    "Explain each model's table with that model, or give the test set itself."
                )

    def blocks(self, group: Group, table: pa.Table) -> Iterator[pa.Table]:
        places = np.flatnonzero(arrow.sampled(table, self.limit))
        prefixes = np.full(len(table), None)
        if len(places):
            prefixes[places] = self._prefixes(group, table.take(places))
        table = table.append_column(_TEXT, pa.array(prefixes, pa.string()))
        for start, stop in pairwise([0, *places[_ROWS_AT_ONCE::_ROWS_AT_ONCE], len(table)]):
            yield with_values(self, group, table[start:stop])

    def columns(self, group: Group, table: pa.Table) -> dict[str, Any]:
        places = np.flatnonzero(table[_TEXT].is_valid())
        columns: dict[str, list[Any]] = {name: [None] * len(table) for name in self.adds}
        for place in places:
            columns["prefix"][place] = self.prefix
        for row, values in self._explain(group, table.take(places)):
            for name, value in values.items():
                columns[name][places[row]] = value
        return columns

    @classmethod
    def summarize(cls, group: Group, table: pa.Table) -> Measures:
        names = (*MEASURES, "start_share", *(name for name in _FALLS if has(table, name)))
        asked = len(table) - table["prefix"].null_count
        table = arrow.where(table, table["source_pieces"].is_valid().to_numpy())
        measures = Measures({name: bootstrap.mean(numbers(table, name)) for name in names}, {"explained": len(table)})
        if len(table) < asked:
            measures.notes.append(
                f"{group}: {progress.counted(asked - len(table), 'row')} could not be explained, "
                "having a side that is blank or longer than the model's positions."
            )
        if {"reference", "random"}.intersection(arrow.cells(table, "prefix")):
            note_first_reference(table, measures)
        for name in CURVES if len(table) else ():
            measures.estimates[name] = _curve(arrow.cells(table, name))
        return measures

    def _explain(self, group: Group, table: pa.Table) -> Iterator[tuple[int, dict[str, Any]]]:
        twins: dict[tuple[str, str], list[int]] = {}  # a perturbation often leaves a row as it was
        for row, texts in enumerate(zip(strings(table, "source"), strings(table, _TEXT), strict=True)):
            twins.setdefault(texts, []).append(row)
        distinct = [(*texts, table["id"][rows[0]].as_py()) for texts, rows in twins.items()]
        for rows, values in zip(
            twins.values(), self.workers.ask(self._explain_share, group, items=distinct), strict=True
        ):
            yield from ((row, values) for row in rows)

    def _explain_share(self, group: Group, sentences: Sequence[tuple[str, str, int]]) -> list[dict[str, Any]]:
        """The columns for each source, prefix and id; none for one that the model cannot read."""
        translator, direction = self._translator(group.step), group.direction
        *texts, ids = zip(*sentences, strict=True)
        source, target = (translator.encode(*side) for side in zip(texts, direction, strict=True))
        fit = np.flatnonzero(translator.fits(source) & translator.fits(target))
        model, pair, subwords = translator.model, translator.numbers(direction), translator.vocabulary.pieces
        results: list[dict[str, Any]] = [{} for _ in sentences]
        with progress.bar(str(group), len(fit)) as advance:
            for number, found in maps.explain(model, self.rule, source.take(fit), target.take(fit), pair):
                values, prefix = results[fit[number]], target[fit[number]]
                values |= {name: getattr(found, name) for name in MEASURES} | {
                    "start_share": found.start[0],
                    **{name: getattr(found, name).tolist() for name in CURVES},
                    "source_pieces": subwords(found.source_ids),
                    "prefix_pieces": subwords(prefix),
                    "predicted_pieces": subwords(found.predicted),
                    "source_map": list(found.source.astype(np.float32)),
                    "prefix_map": [row[:step] for step, row in enumerate(found.prefix.astype(np.float32))],
                }
                if self.faithfulness:
                    values |= zip(_FALLS, faithfulness.falls(model, found, prefix, pair, ids[fit[number]]), strict=True)
                advance(1)
        return results

    def _translate_share(self, group: Group, lines: Sequence[str]) -> list[str]:
        search = Search(**self._checkpoints[group.step].metadata.training.get("search", {}))
        found = self._translator(group.step).translate(lines, group.direction, search)
        return [hypotheses[0].text for hypotheses in found]

    def _prefixes(self, group: Group, table: pa.Table) -> list[str]:
        if self.prefix != "model" and "reference" in table.column_names:
            targets = strings(table, "reference")
        elif "hypothesis" in table.column_names:
            targets = strings(table, "hypothesis")
        else:
            targets = self.workers.ask(self._translate_share, group, items=strings(table, "source"))
        if self.prefix != "random":
            return targets
        return [
            targets[other] if other >= 0 else "" for other in arrow.mismatches(table, list(map(str.strip, targets)))
        ]

    def _translator(self, step: int | None) -> Translator:
        if not self._loaded or self._loaded[0] != step:
            self._loaded = None  # so that two models are never held at once
            self._loaded = step, Translator.load(self._checkpoints[step], self.compute)
        return self._loaded[1]


def _curve(values: list[list[float | None]]) -> np.ndarray:
    """An estimate for each position. Values depend on length, so only sentences of about the median length count."""
    median = sorted(map(len, values))[len(values) // 2]
    alike = [row for row in values if abs(len(row) - median) <= _LIKE_LENGTH * median]
    shortest = min(map(len, alike))
    return np.array([bootstrap.mean(column) for column in np.array([row[:shortest] for row in alike], np.float64).T])
