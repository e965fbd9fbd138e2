"""Judging a model on held-out text. Each judge gives a `score`, higher being better, and what it rests on."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Protocol

import numpy as np
import torch

from nmtkit.decoding.batched import Search
from nmtkit.decoding.translator import Translator
from nmtkit.metrics import bleu, overlap
from nmtkit.models.transformer import LanguageModel
from nmtkit.ragged import Ragged
from nmtkit.text.languages import Direction
from nmtkit.text.vocabulary import Vocabulary
from nmtkit.training.config import MaskingConfig
from nmtkit.training.objectives import MaskedLanguage

Report = dict[str, float]
_TROUBLE = {  # percentages, with the level from which each is a sign of failure
    "copy_rate": (60, "of output words are copied from the source. A few hundred real pairs usually cure this"),
    "empty_rate": (20, "of outputs are empty. Try a lower optimizer.rate"),
    "alike_rate": (30, "of outputs are one and the same sentence. Train for longer, or at a lower optimizer.rate"),
}


class Judge(Protocol):
    def __call__(self) -> Report: ...


@dataclass
class TranslationJudge:
    """Greedy BLEU both ways. Without references, BLEU of the round trip, scaled down by the share of words copied."""

    translator: Translator
    texts: Sequence[Sequence[str]]
    parallel: bool

    def __call__(self) -> Report:
        languages = self.translator.vocabulary.languages
        report: Report = {}
        signs = []
        for one, other in permutations(range(2)):
            a, b = languages[one], languages[other]
            source = self.texts[one]
            output = self._translate(source, (a, b))
            if self.parallel:
                report[f"bleu_{a}-{b}"] = _bleu(output, self.texts[other], b)
            else:
                report[f"round_trip_bleu_{a}"] = _bleu(self._translate(output, (b, a)), source, a)
            signs.append(warning_signs(source, output))
        mean = {name: float(np.mean([found[name] for found in signs])) for name in _TROUBLE}
        score = float(np.mean(list(report.values())))
        return {"score": score if self.parallel else score * (1 - mean["copy_rate"] / 100)} | report | mean

    def _translate(self, lines: Sequence[str], direction: Direction) -> list[str]:
        return [found[0].text for found in self.translator.translate(lines, direction, Search(beam=1))]


def _bleu(outputs: Sequence[str], references: Sequence[str], language: str) -> float:
    return float(bleu.score(bleu.statistics(bleu.tokens(outputs, language), bleu.tokens(references, language)).sum(0)))


def warning_signs(sources: Sequence[str], outputs: Sequence[str]) -> Report:
    written = [output for source, output in zip(sources, outputs, strict=True) if source.strip()]
    ((_, commonest),) = Counter(written).most_common(1) or [("", 0)]
    return {
        "copy_rate": float(np.nan_to_num(overlap.percentage(overlap.copies(outputs, sources).sum(0)))),
        "empty_rate": 100 * written.count("") / max(len(written), 1),
        "alike_rate": 100 * commonest / len(written) if commonest > 1 else 0.0,
    }


def troubles(report: Report) -> dict[str, str]:
    return {
        name: f"{report[name]:.0f}% {meaning}."
        for name, (level, meaning) in _TROUBLE.items()
        if report.get(name, 0) >= level
    }


class PerplexityJudge:
    """Perplexity of masked tokens, with the same masks every time."""

    def __init__(
        self, model: LanguageModel, vocabulary: Vocabulary, texts: Sequence[Sequence[str]], config: MaskingConfig
    ) -> None:
        self.model, self.batches = model, {}
        rng = np.random.default_rng(0)
        for number, (language, lines) in enumerate(zip(vocabulary.languages, texts, strict=True)):
            text: Ragged = vocabulary.encode(map(str.strip, lines), language)
            stream = MaskedLanguage(text, number, len(vocabulary), config)
            groups = np.array_split(np.arange(stream.windows), -(-stream.windows // config.windows))
            self.batches[language] = [stream.batch(windows, rng) for windows in groups]

    @torch.no_grad()
    def __call__(self) -> Report:
        losses = {
            language: sum(float(batch.loss(self.model, 0.0)) for batch in batches) / sum(b.tokens for b in batches)
            for language, batches in self.batches.items()
        }
        perplexities = {f"perplexity_{language}": math.exp(loss) for language, loss in losses.items()}
        return {"score": -float(np.mean(list(losses.values())))} | perplexities
