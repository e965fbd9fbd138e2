"""Semantic similarity: the ratio margin-based similarity score, RMSS (Artetxe & Schwenk 2019)."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor
from torch.nn import functional as F

from nmtkit.analysis import copying
from nmtkit.analysis.base import (
    SIDES,
    Analysis,
    Measures,
    for_sides,
    has,
    language_of,
    note_first_reference,
    numbers,
    require_comparable,
)
from nmtkit.metrics import bootstrap
from nmtkit.models.encoders import Encoder, token_vectors
from nmtkit.ragged import Ragged, numbered
from nmtkit.runtime import progress
from nmtkit.runtime.device import upload
from nmtkit.tables import arrow
from nmtkit.tables.arrow import strings
from nmtkit.tables.rows import Rows
from nmtkit.tables.schema import Group

_COSINES_AT_ONCE = 1 << 24
type Key = tuple[str, tuple[int, ...]]  # a sentence's language and tokens


class Similarity(Analysis):
    name, title, page = "similarity", "Semantic similarity", "similarity.md"
    adds = for_sides({"rmss_{}": (pa.float64(), "The margin-based similarity of hypothesis and {}")}) | copying.ADDS
    decimals = {"rmss_source": 3, "rmss_reference": 3, "copy_rate": 1}  # noqa: RUF012
    labels = {f"rmss_{side}": f"RMSS, {side}" for side in SIDES}  # noqa: RUF012
    tables, curves = {title: tuple(labels)}, tuple(labels)
    advice = "The scale is narrow, and a copy of the source outscores a true translation of it."
    also_in_summary = "`undefined_source` and `undefined_reference`"

    def __init__(self, encoder: Encoder, neighbours: int = 4) -> None:
        self.encoder, self.neighbours = encoder, neighbours
        self._last_use: dict[int, Group] = {}  # by a sentence's hash, so that its vector is kept no longer than needed
        self._vectors: dict[Key, Tensor] = {}

    @property
    def signatures(self) -> dict[str, str]:
        return {"rmss": f"{self.encoder.signature}|pool:mean|k:{self.neighbours}"}

    def fit(self, table: Rows) -> None:
        require_comparable(table)
        for group, part in table.groups():
            for _, keys in self._keys(group, part):
                self._last_use |= dict.fromkeys(map(hash, keys), group)

    def columns(self, group: Group, table: pa.Table) -> dict[str, Any]:
        texts = dict(self._keys(group, table))
        self._embed([key for keys in texts.values() for key in keys], str(group))
        columns = copying.columns(group, table)
        for side in SIDES:
            if side in texts and "hypothesis" in texts:
                scores = columns[f"rmss_{side}"] = np.full(len(table), np.nan)
                for pool in arrow.by_perturbation(table).values():
                    pairs = {row: (texts[side][row], texts["hypothesis"][row]) for row in pool}
                    if pairs := {row: pair for row, pair in pairs.items() if pair[0][1] and pair[1][1]}:
                        scores[list(pairs)] = self._margins(*zip(*pairs.values(), strict=True))
        self._vectors = {key: vector for key, vector in self._vectors.items() if self._last_use[hash(key)] != group}
        return columns

    @classmethod
    def summarize(cls, group: Group, table: pa.Table) -> Measures:
        measures = Measures()
        for side in (side for side in SIDES if has(table, side)):
            scores = numbers(table, f"rmss_{side}")
            measures.estimates[f"rmss_{side}"] = bootstrap.mean(scores)
            measures.values[f"undefined_{side}"] = undefined = int(np.isnan(scores).sum())
            if undefined:
                measures.notes.append(f"{group}: rmss_{side} leaves out {progress.counted(undefined, 'blank row')}.")
        note_first_reference(table, measures)
        copying.measure(table, measures, "and a copy outscores a true translation on rmss_source")
        return measures

    def _keys(self, group: Group, table: pa.Table) -> Iterator[tuple[str, list[Key]]]:
        """Sentences are told apart by their tokens, so two spellings that the encoder reads alike are one."""
        for column in (column for column in ("hypothesis", *SIDES) if has(table, column)):
            language = language_of(group, column)
            label = language if self.encoder.reads_language else ""
            yield column, [(label, tuple(row)) for row in self.encoder.tokenize(strings(table, column), language)]

    def _embed(self, keys: list[Key], description: str) -> None:
        fresh = [key for key in dict.fromkeys(keys) if key[1] and key not in self._vectors]
        with progress.bar(description, sum(len(tokens) for _, tokens in fresh)) as advance:
            for language in dict.fromkeys(language for language, _ in fresh):
                some = [key for key in fresh if key[0] == language]
                text = Ragged.from_rows([tokens for _, tokens in some])
                owners = upload(text.rows, self.encoder.device)
                sums = torch.zeros(len(some), self.encoder.width, device=self.encoder.device)
                for places, vectors in token_vectors(self.encoder, text, language):
                    sums.index_add_(0, owners[places], vectors)
                    advance(len(places))
                self._vectors |= zip(some, map(torch.clone, F.normalize(sums)), strict=True)

    def _margins(self, first: tuple[Key, ...], second: tuple[Key, ...]) -> np.ndarray:
        (i, x), (j, y) = (self._pool(keys) for keys in (first, second))
        near_x, near_y = nearness(x, y, self.neighbours)
        return ((x[i] * y[j]).sum(1) / ((near_x[i] + near_y[j]) / 2)).cpu().numpy()

    def _pool(self, keys: tuple[Key, ...]) -> tuple[Tensor, Tensor]:
        """Each row's place among the distinct sentences, and their vectors."""
        places, distinct = numbered([keys])
        return upload(places.values, self.encoder.device), torch.stack([self._vectors[key] for key in distinct])


def nearness(x: Tensor, y: Tensor, neighbours: int) -> tuple[Tensor, Tensor]:
    """Each unit vector's mean cosine to its nearest on the other side, found a block of cosines at a time."""
    near_x, best_y = [], x.new_empty(0, len(y))
    for block in x.split(max(1, _COSINES_AT_ONCE // len(y))):
        cosines = block @ y.T
        near_x.append(cosines.topk(min(neighbours, len(y))).values.mean(1))
        rivals = torch.cat([best_y, cosines])
        best_y = rivals.topk(min(neighbours, len(rivals)), dim=0).values
    return torch.cat(near_x), best_y.mean(0)
