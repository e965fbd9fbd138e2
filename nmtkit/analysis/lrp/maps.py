"""Relevance maps of sentences, and the statistics of Voita, Sennrich & Titov (2021) that summarise one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch

from nmtkit.analysis.lrp.lstm import LSTMPass
from nmtkit.analysis.lrp.rules import Rule
from nmtkit.analysis.lrp.sweep import widest
from nmtkit.analysis.lrp.transformer import TransformerPass
from nmtkit.metrics.bootstrap import ratio
from nmtkit.models.network import EncoderDecoder
from nmtkit.ragged import Ragged, length_batches
from nmtkit.runtime.device import ByDevice

_CELLS = ByDevice(cpu=1 << 20, accelerator=1 << 29)  # in a batch; the first is small enough for a cache


@dataclass(frozen=True)
class Map:
    """A row for each step: one for each target subword, and one for the closing `</s>`."""

    source_ids: np.ndarray  # with the markers
    predicted: np.ndarray  # the top-1 subword that each step explains
    source: np.ndarray  # [step, source subword]; with `prefix`, each row sums to 1
    prefix: np.ndarray  # [step, target subword]
    start: np.ndarray  # the start symbol's share of each step, before the rest was renormalised without it

    @property
    def contribution_by_step(self) -> np.ndarray:
        return self.source.sum(1)

    @property
    def source_contribution(self) -> float:
        """From step 2, since at step 1 it is 1 by definition."""
        return _mean(self.contribution_by_step[1:])

    @property
    def source_entropy(self) -> float:
        return _mean(_entropies(self.source))

    @property
    def target_entropy(self) -> float:
        """From step 3, since before it the prefix has no choice of token."""
        return _mean(_entropies(self.prefix[2:]))

    @property
    def influence_by_position(self) -> np.ndarray:
        """Each source subword's mean share of the source's relevance, scaled to average 1."""
        shares = np.nan_to_num(_normalised(self.source)).sum(0)
        return len(shares) * _normalised(shares)


def _normalised(values: np.ndarray) -> np.ndarray:
    return ratio(values, values.sum(-1, keepdims=True))


def _entropies(rows: np.ndarray) -> np.ndarray:
    shares = _normalised(rows)
    return -(shares * np.log(np.where(shares > 0, shares, 1))).sum(1)


def _mean(values: np.ndarray) -> float:
    defined = values[~np.isnan(values)]
    return float(defined.mean()) if len(defined) else np.nan


@torch.inference_mode()
def explain(
    model: EncoderDecoder, rule: Rule, source: Ragged, target: Ragged, languages: tuple[int, int]
) -> Iterator[tuple[int, Map]]:
    """Each sentence's number and map, in order of length."""
    record = LSTMPass if model.config.kind == "lstm" else TransformerPass
    sizes = (np.maximum(source.lengths, target.lengths) + 2) ** 2
    cells = _CELLS.on(model.device)
    for batch in length_batches(sizes, cells // widest(model)):
        recorded = record(model, source.take(batch), target.take(batch), languages)
        to_source, to_prefix = (part.cpu().double().numpy() for part in recorded.relevance(rule))
        predicted = recorded.target.text.with_values(recorded.predicted.cpu().numpy())
        for place, row in enumerate(batch):
            ids, steps = recorded.source.text[place], len(predicted[place])
            start, prefix = to_prefix[place, :steps, 0], to_prefix[place, :steps, 1:steps]
            shares = np.hstack([to_source[place, :steps, : len(ids)], prefix])
            start, shares = ratio(start, start + shares.sum(1)), _normalised(shares)
            yield row, Map(ids, predicted[place], shares[:, : len(ids)], shares[:, len(ids) :], start)
