"""Raw text in, finished text out: one result for each line, however long or blank."""

import unicodedata
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nmtkit.decoding import batched
from nmtkit.decoding.batched import Search
from nmtkit.models.checkpoint import Checkpoint
from nmtkit.models.network import EncoderDecoder
from nmtkit.ragged import Ragged
from nmtkit.runtime.device import Compute
from nmtkit.text import words
from nmtkit.text.languages import Direction
from nmtkit.text.vocabulary import Vocabulary

_NEVER_SPLIT = 48  # subwords
_BREAKS = str.maketrans("\n\r", "  ")
type Seeds = Sequence[Sequence[int]]  # for sampling, some numbers for each sentence


class Hypothesis(NamedTuple):
    text: str
    log_prob: float | None  # in nats; None for a blank line, which the model never sees
    cut: bool = False  # it reached the length limit


class LineTranslator(ABC):
    """What is promised of lines, whoever made the model. A subclass sees only short sentences, as subwords."""

    longest: int  # a line with more subwords is split, since a model drops text from lengths that it never saw

    @abstractmethod
    def encode(self, lines: Sequence[str], language: str) -> Ragged:
        """The subwords of each line, without markers."""

    @abstractmethod
    def generate(
        self, source: Ragged, direction: Direction, search: Search, seeds: Seeds, advance: Callable[[int], None]
    ) -> list[Hypothesis]:
        """`nbest` hypotheses for each sentence in turn."""

    @abstractmethod
    def log_probs(self, sources: Sequence[str], targets: Sequence[str], direction: Direction) -> np.ndarray:
        """The log-probability of each target given its source; NaN if either is blank or too long for the model."""

    def translate(
        self,
        lines: Sequence[str],
        direction: Direction,
        search: Search,
        ids: Sequence[int] | None = None,
        advance: Callable[[int], None] = lambda lines: None,
    ) -> list[list[Hypothesis]]:
        """`nbest` hypotheses for each line. `ids` seed sampling, so that a line's samples are its own."""
        ids = range(len(lines)) if ids is None else ids
        texts = (words.composed(line).strip() for line in lines)
        keys = [(text, number if search.sample else 0) for text, number in zip(texts, ids, strict=True)]
        distinct = [key for key in dict.fromkeys(keys) if key[0]]
        results = dict.fromkeys(keys, [Hypothesis("", None)] * search.nbest)
        if distinct:
            source, owners = self._parts([line for line, _ in distinct], direction[0])
            advance(len(lines) - len(source))
            seeds = [(distinct[n][1], zlib.crc32(source[part].data)) for part, n in enumerate(owners) if search.sample]
            parts = self.generate(source, direction, search, seeds, advance)
            edges = (np.searchsorted(owners, np.arange(len(distinct) + 1)) * search.nbest).tolist()
            for key, start, end in zip(distinct, edges, edges[1:], strict=False):
                results[key] = [_joined(parts[start + rank : end : search.nbest]) for rank in range(search.nbest)]
        return [results[key] for key in keys]

    def _parts(self, lines: Sequence[str], language: str) -> tuple[Ragged, np.ndarray]:
        """The subwords of each part to translate, and the line that it belongs to."""
        source = self.encode(lines, language)
        if source.lengths.max() <= self.longest:
            return source, np.arange(len(lines))
        parts = [
            [ids] if len(ids) <= self.longest else self._fitted(words.sentences(line), language)
            for line, ids in zip(lines, source, strict=True)
        ]
        owners = np.repeat(np.arange(len(lines)), [len(line) for line in parts])
        return Ragged.from_rows([part for line in parts for part in line]), owners

    def _fitted(self, texts: Sequence[str], language: str) -> list[list[int]]:
        """Halve each text until its parts fit."""
        return [
            part
            for text, ids in zip(texts, self.encode(texts, language), strict=True)
            for part in ([ids] if len(ids) <= self.longest or len(text) < 2 else self._fitted(_halves(text), language))
        ]


@dataclass
class Translator(LineTranslator):
    """One of our own networks."""

    model: EncoderDecoder
    vocabulary: Vocabulary
    longest: int
    batch_tokens: int | None = None

    def __post_init__(self) -> None:
        self.longest = min(max(self.longest, _NEVER_SPLIT), (self.model.config.positions - 2) // 2)

    @staticmethod
    def load(checkpoint: Checkpoint, compute: Compute, batch_tokens: int | None = None) -> Translator:
        model = checkpoint.translation_model(compute)
        return Translator(model, checkpoint.vocabulary(), checkpoint.metadata.longest, batch_tokens)

    def generate(
        self, source: Ragged, direction: Direction, search: Search, seeds: Seeds, advance: Callable[[int], None]
    ) -> list[Hypothesis]:
        found = batched.generate(
            self.model, source, self.numbers(direction), search,
            seeds=seeds, batch_tokens=self.batch_tokens, advance=advance,
        )  # fmt: skip
        texts = self.vocabulary.decode(found.tokens, direction[1])
        cut = found.tokens.lengths >= search.limits(self.model, source).repeat(search.nbest)
        return list(map(Hypothesis, texts, found.log_probs.tolist(), cut.tolist(), strict=True))

    def log_probs(self, sources: Sequence[str], targets: Sequence[str], direction: Direction) -> np.ndarray:
        source, target = (
            self.encode(lines, language) for lines, language in zip((sources, targets), direction, strict=True)
        )
        fit = np.flatnonzero(self.fits(source) & self.fits(target))
        log_probs = np.full(len(sources), np.nan)
        log_probs[fit] = batched.rescore(self.model, source.take(fit), target.take(fit), self.numbers(direction))
        return log_probs

    def encode(self, lines: Sequence[str], language: str) -> Ragged:
        return self.vocabulary.encode((line.strip() for line in lines), language)

    def fits(self, text: Ragged) -> np.ndarray:
        return (text.lengths > 0) & (text.lengths <= self.model.config.positions - 2)

    def numbers(self, direction: Direction) -> tuple[int, int]:
        source, target = (self.vocabulary.languages.index(self.vocabulary.own_code(x)) for x in direction)
        return source, target


def _halves(text: str) -> list[str]:
    """Cut at the space nearest the middle, or with none between the two nearest letters."""

    def cost(place: int) -> tuple[bool, bool, int]:
        return not text[place].isspace(), unicodedata.category(text[place])[0] == "M", abs(2 * place - len(text))

    cut = min(range(max(1, len(text) // 4), len(text) - len(text) // 4), key=cost)
    return [half.strip() for half in (text[:cut], text[cut:]) if half.strip()]


def _joined(parts: Sequence[Hypothesis]) -> Hypothesis:
    texts, log_probs, cut = zip(*parts, strict=True)
    lines = (text.translate(_BREAKS).strip() for text in texts)
    return Hypothesis(" ".join(filter(None, lines)), sum(log_probs), any(cut))
