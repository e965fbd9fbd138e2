"""Judging a model on held-out text. Each judge gives a `score`, higher being better, and what it rests on."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch

from nmtkit.decoding.batched import Search
from nmtkit.decoding.translator import Translator
from nmtkit.metrics import bleu, overlap
from nmtkit.metrics.tokenizers import Tokenizer
from nmtkit.models.network import Network
from nmtkit.runtime.distributed import ALONE, Workers
from nmtkit.runtime.memory import Splitter
from nmtkit.runtime.ragged import length_batches
from nmtkit.text.languages import Direction
from nmtkit.text.vocabulary import Vocabulary
from nmtkit.training.data.batches import Batch
from nmtkit.training.data.texts import Dataset
from nmtkit.training.objectives.base import CausalLM
from nmtkit.training.objectives.masked_lm import Windows
from nmtkit.training.settings.config import Config

type Report = dict[str, float]
_TROUBLE = {  # percentages, with the level from which each is a sign of failure
    "copy_rate": (60, "of output words are copied from the source. A few hundred real pairs usually cure this"),
    "empty_rate": (20, "of outputs are empty. Try a lower optimizer.rate"),
    "alike_rate": (30, "of outputs are one and the same sentence. Train for longer, or at a lower optimizer.rate"),
}


class Validator(Protocol):
    def __call__(self) -> Report: ...


@dataclass
class TranslationValidator:
    """Greedy BLEU each way. Without references, BLEU of the round trip, scaled down by the share of words copied."""

    translator: Translator
    texts: Sequence[Sequence[str]]
    parallel: bool
    directions: Sequence[Direction]
    workers: Workers = ALONE

    def __call__(self) -> Report:
        languages = self.translator.vocabulary.languages
        report: Report = {}
        signs = []
        for a, b in self.directions:
            source = self.texts[languages.index(a)]
            output = self._translate(source, (a, b))
            if self.parallel:
                report[f"bleu_{a}-{b}"] = _bleu(output, self.texts[languages.index(b)], b)
            else:
                report[f"round_trip_bleu_{a}"] = _bleu(self._translate(output, (b, a)), source, a)
            signs.append(warning_signs(source, output, b))
        mean = {name: float(np.mean([found[name] for found in signs])) for name in _TROUBLE}
        score = float(np.mean(list(report.values())))
        return {"score": score if self.parallel else score * (1 - mean["copy_rate"] / 100)} | report | mean

    def _translate(self, lines: Sequence[str], direction: Direction) -> list[str]:
        found = self.workers.map(lambda some: self.translator.translate(some, direction, Search(beam=1)), lines)
        return [hypotheses[0].text for hypotheses in found]


def _bleu(outputs: Sequence[str], references: Sequence[str], language: str) -> float:
    tokenize = Tokenizer.of(language, references)
    return float(bleu.score(bleu.statistics(tokenize(outputs), tokenize(references)).sum(0)))


def warning_signs(sources: Sequence[str], outputs: Sequence[str], language: str) -> Report:
    written = [output for source, output in zip(sources, outputs, strict=True) if source.strip()]
    ((_, commonest),) = Counter(written).most_common(1) or [("", 0)]
    return {
        "copy_rate": float(np.nan_to_num(overlap.percentage(overlap.copies(outputs, sources, language).sum(0)))),
        "empty_rate": 100 * written.count("") / max(len(written), 1),
        "alike_rate": 100 * commonest / len(written) if commonest > 1 else 0.0,
    }


def troubles(report: Mapping[str, float]) -> dict[str, str]:
    return {
        name: f"{report[name]:.0f}% {meaning}."
        for name, (level, meaning) in _TROUBLE.items()
        if report.get(name, 0) >= level
    }


@dataclass
class PerplexityValidator:
    model: Network
    batches: Mapping[str, Sequence[Batch]]  # by language

    @staticmethod
    def of(
        model: Network, vocabulary: Vocabulary, texts: Sequence[Sequence[str]], config: Config
    ) -> PerplexityValidator:
        """Of each next token, or of masked tokens with the same masks every time."""
        batches: dict[str, Sequence[Batch]] = {}
        rng, masking = np.random.default_rng(0), config.masking
        for number, (language, lines) in enumerate(zip(vocabulary.languages, texts, strict=True)):
            text = vocabulary.encode(map(str.strip, lines), language)
            if config.method == "clm":
                pool = Dataset.of(text.keep(text.positions < config.model.positions - 2))
                groups = length_batches(pool.text.lengths + 1, 4096)
                batches[language] = [CausalLM(pool, number).examples(rows, 0, rng) for rows in groups]
            else:
                windows = Windows(text, number, len(vocabulary), masking)
                groups = np.array_split(np.arange(len(windows)), -(-len(windows) // masking.windows))
                batches[language] = [windows.batch(rows, rng) for rows in groups]
        return PerplexityValidator(model, batches)

    def __post_init__(self) -> None:
        self._split = Splitter("Use a smaller --arch.")

    def __call__(self) -> Report:
        losses = {
            language: sum(map(self._loss, batches)) / sum(batch.tokens for batch in batches)
            for language, batches in self.batches.items()
        }
        perplexities = {f"perplexity_{language}": math.exp(loss) for language, loss in losses.items()}
        return {"score": -float(np.mean(list(losses.values())))} | perplexities

    @torch.no_grad()
    def _loss(self, batch: Batch) -> float:
        def loss(rows: np.ndarray) -> float:
            return sum(float(found.loss(self.model)) for found in batch.take(rows).predictions(self.model, 0.0))

        return sum(self._split.map(loss, np.arange(len(batch))))
