"""An objective turns rows of one direction's text into training examples, and says how much they count and when."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Literal

import numpy as np

from nmtkit.decoding.batched import Search
from nmtkit.lexicon.lexicon import Lexicon
from nmtkit.lexicon.units import Units
from nmtkit.lexicon.word_by_word import WordByWord
from nmtkit.models.network import EncoderDecoder, Network
from nmtkit.runtime.distributed import ALONE, Workers
from nmtkit.text.languages import Direction
from nmtkit.text.vocabulary import Vocabulary
from nmtkit.training.data.batches import Batch, Criterion, CrossEntropy
from nmtkit.training.data.noise import WordNoise
from nmtkit.training.data.texts import Dataset, Texts
from nmtkit.training.loop.progress import Progress
from nmtkit.training.objectives.generation import Generator
from nmtkit.training.settings.config import Config

type Reads = Literal["pairs", "mono", "word list"]
_SAMPLE_TOKENS = 3_000_000


@dataclass
class Setup:
    """What the objectives of a run may draw on."""

    config: Config
    texts: Texts
    model: Network
    vocabulary: Vocabulary
    progress: Progress = field(default_factory=Progress)
    lexicon: Lexicon | None = None
    language_model: EncoderDecoder | None = None
    workers: Workers = ALONE
    _words: dict[str, Units] = field(default_factory=dict)
    _noises: dict[Direction, WordNoise] = field(default_factory=dict)

    @property
    def pair_share(self) -> float:
        return self.config.pair_share if self.texts.parallel else 0.0

    def generator(self, candidates: int, subwords: np.ndarray | None = None) -> Generator:
        assert isinstance(self.model, EncoderDecoder)
        search = Search(candidates, candidates, limit=self.config.back_translation.limit)
        return Generator(self.model, search, self.workers, subwords)

    def word_noise(self, source: str, target: str) -> WordNoise:
        """Word by word through the lexicon, choosing the words that read most like the target language's text."""
        assert self.lexicon
        for language in {source, target} - self._words.keys():
            text = self.texts.in_language(language)[0]
            lines = self.vocabulary.decode_prepared(text.sample(1 + text.tokens // _SAMPLE_TOKENS))
            self._words[language] = Units.of_lines(lines, language)
        if (source, target) not in self._noises:
            texts, temperature = [self._words[source], self._words[target]], self.config.back_translation.temperature
            translate = WordByWord(self.lexicon, (source, target), temperature, texts)
            self._noises[source, target] = WordNoise(self.vocabulary, translate, self.config.noise)
        return self._noises[source, target]


@dataclass
class Objective[Made: Batch](ABC):
    title: ClassVar[str]  # for people
    name: ClassVar[str]  # seeds its shuffle and keys the resume state, so it never changes
    reads: ClassVar[Reads]

    setup: Setup
    direction: Direction
    target: Dataset

    @staticmethod
    @abstractmethod
    def texts(texts: Texts) -> Mapping[Direction, Dataset]:
        """The directions that it trains, each with the text whose rows it takes."""

    @abstractmethod
    def examples(self, rows: np.ndarray, step: int, rng: np.random.Generator) -> Made: ...

    def share(self, step: int) -> float:
        """Of a mixed batch, for all its directions together."""
        return 1.0

    def weight(self, iteration: int) -> float:
        """Of its update, where objectives alternate."""
        return 1.0

    @staticmethod
    def warm_start(config: Config) -> int:
        """The updates before it does its real work."""
        return 0

    @staticmethod
    def needs_lexicon(config: Config) -> bool:
        return False

    @staticmethod
    def label(direction: Direction) -> str:
        return "-".join(dict.fromkeys(direction))

    @property
    def criterion(self) -> Criterion:
        return CrossEntropy(self.setup.config.optimizer.label_smoothing)

    @cached_property
    def languages(self) -> tuple[int, int]:
        """The direction, as the network numbers it."""
        source, target = map(self.setup.texts.languages.index, self.direction)
        return source, target

    @property
    def stream(self) -> str:
        source, target = self.languages
        return f"{self.name} {target}" + (f" from {source}" if len(self.setup.texts.languages) > 2 else "")

    def __len__(self) -> int:
        return len(self.target)

    def lengths(self, rows: np.ndarray) -> np.ndarray:
        return self.target.lengths(rows)
