"""Validating on held-out text. Each validator gives a `score`, higher being better, and what it rests on."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
import torch

from nmtkit.corpus.folder import DataFolder
from nmtkit.decoding.batched import Search
from nmtkit.decoding.translator import Translator
from nmtkit.metrics import bleu, overlap
from nmtkit.metrics.tokenizers import Tokenizer
from nmtkit.models.network import Network
from nmtkit.ragged import length_batches
from nmtkit.runtime.distributed import ALONE, Workers
from nmtkit.runtime.memory import Splitter
from nmtkit.tables.output import printable
from nmtkit.text.languages import Direction
from nmtkit.training.data.batches import Batch, CrossEntropy, Examples
from nmtkit.training.data.masking import Masker, stream_starts
from nmtkit.training.objectives.language_modelling import empty_sources
from nmtkit.training.settings.config import Config

type Report = dict[str, float]
_FEWEST_SENTENCES = 100  # of a direction
_SAMPLES, _SAMPLE_LENGTH = 2, 60
_TROUBLE = {  # percentages, with the level from which each is a sign of failure
    "copy_rate": (60, "of output words are copied from the source. A few hundred real pairs usually cure this"),
    "empty_rate": (20, "of outputs are empty. Try a lower optimizer.rate"),
    "alike_rate": (30, "of outputs are one and the same sentence. Train for longer, or at a lower optimizer.rate"),
}


class Validator(Protocol):
    samples: list[str]  # of the latest output, to show

    def __call__(self) -> Report: ...


@dataclass
class TranslationValidator:
    """Mean greedy BLEU. A direction without references has BLEU of the round trip, scaled down by its copy rate."""

    translator: Translator
    texts: Mapping[Direction, Sequence[Sequence[str]]]  # sources, and then any references
    workers: Workers = ALONE
    samples: list[str] = field(default_factory=list)
    _turn: int = 0

    @staticmethod
    def of(
        translator: Translator, data: DataFolder, directions: Sequence[Direction], sentences: int, workers: Workers
    ) -> TranslationValidator:
        """Many directions share the sentences that two would have."""
        most = min(sentences, max(_FEWEST_SENTENCES, 2 * sentences // len(directions)))
        texts = {
            (a, b): data.valid((a, b), most) if (min(a, b), max(a, b)) in data.valid_pairs else [data.held_out(a, most)]
            for a, b in directions
        }
        return TranslationValidator(translator, texts, workers)

    def __call__(self) -> Report:
        report, signs, scores, samples = {}, [], [], []
        for (a, b), (source, *references) in self.texts.items():
            output = self._translate(source, (a, b))
            signs.append(warning_signs(source, output, b))
            if references:
                score = report[f"bleu_{a}-{b}"] = _bleu(output, references[0], b)
            else:
                name = a if len(self.translator.vocabulary.languages) == 2 else f"{a}-{b}"
                score = report[f"round_trip_bleu_{name}"] = _bleu(self._translate(output, (b, a)), source, a)
                score *= 1 - signs[-1]["copy_rate"] / 100  # since a copy makes a perfect round trip
            scores.append(score)
            samples.append(f"{a}-{b}: {_shortened(source[0])} -> {_shortened(output[0])}")
        self.samples = [samples[(self._turn + n) % len(samples)] for n in range(min(_SAMPLES, len(samples)))]
        self._turn += _SAMPLES
        mean = {name: float(np.mean([found[name] for found in signs])) for name in _TROUBLE}
        return {"score": float(np.mean(scores))} | report | mean

    def _translate(self, lines: Sequence[str], direction: Direction) -> list[str]:
        found = self.workers.map(lambda some: self.translator.translate(some, direction, Search(beam=1)), lines)
        return [hypotheses[0].text for hypotheses in found]


def _shortened(line: str) -> str:
    return printable(line if len(line) <= _SAMPLE_LENGTH else line[: _SAMPLE_LENGTH - 3] + "...")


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

    samples: list[str] = field(default_factory=list)

    @staticmethod
    def of(model: Network, data: DataFolder, config: Config, masks: bool) -> PerplexityValidator:
        """Of masked tokens, with the same masks every time, or else of each next token."""
        batches: dict[str, Sequence[Batch]] = {}
        rng, masker = np.random.default_rng(0), Masker(config.masking, len(data.vocabulary), CrossEntropy())
        for number, language in enumerate(data.languages):
            text = data.vocabulary.encode(
                map(str.strip, data.held_out(language, config.validation.sentences)), language
            )
            if masks:
                count, starts = masker.count_windows(text), stream_starts(text)
                groups = np.array_split(np.arange(count), -(-count // config.masking.windows))
                batches[language] = [masker.windows(text, starts, number, rows, rng) for rows in groups]
            else:
                text = text.keep(text.positions < config.model.positions - 2)
                whole = Examples.of(empty_sources(len(text)), text, (number, number), CrossEntropy())
                batches[language] = list(map(whole.take, length_batches(text.lengths + 1, 4096)))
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
            return sum(float(found.loss(self.model)) for found in batch.take(rows).predictions(self.model))

        return sum(self._split.map(loss, np.arange(len(batch))))
