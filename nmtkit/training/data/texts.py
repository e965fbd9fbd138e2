"""The token ids that one method may read, and nothing else. They stay on disk; only a list of rows is in memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from nmtkit.corpus.folder import DataFolder
from nmtkit.runtime.errors import InputError, UsageError
from nmtkit.runtime.ragged import Ragged
from nmtkit.text.vocabulary import UNKNOWN
from nmtkit.training.settings.config import BatchConfig

_RUNS = 32
_SAMPLE = 200_000  # sentences, enough to hold every piece that matters


@dataclass(frozen=True)
class Dataset:
    """The rows of a text that training draws from."""

    text: Ragged
    rows: np.ndarray
    tokens: int
    longest: int

    @staticmethod
    def of(text: Ragged, usable: np.ndarray | None = None) -> Dataset:
        rows = np.arange(len(text), dtype=np.min_scalar_type(len(text) + 1))
        rows = rows if usable is None else rows[usable]
        lengths = np.diff(text.offsets)[rows]
        return Dataset(text, rows, int(lengths.sum()), int(lengths.max(initial=0)))

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, numbers: np.ndarray) -> Ragged:
        return self.text.take(self.rows[numbers])

    def sample(self, step: int) -> Ragged:
        """One row in `step`, in a few long runs, so that most of the file is never mapped in."""
        run = -(-len(self) // (step * _RUNS))
        numbers = (np.arange(0, len(self), run * step)[:, None] + np.arange(run)).ravel()
        return self.take(numbers[numbers < len(self)])

    def lengths(self, numbers: np.ndarray) -> np.ndarray:
        return self.text.offsets[self.rows[numbers] + 1] - self.text.offsets[self.rows[numbers]]


@dataclass(frozen=True)
class Texts:
    mono: list[Dataset]  # each is empty, or has one entry per language
    pairs: list[Dataset]

    @staticmethod
    def read(data: DataFolder, method: str, pairs: int = 0, longest: int = 254) -> Texts:
        """Sentences of more than `longest` pieces are left out, except where they are only cut into windows."""
        reads_pairs = method in ("supervised", "joint", "round-trip", "tlm")
        if pairs and not reads_pairs:
            raise UsageError(f"--pairs has no meaning for {method} training. Use --method joint, or leave it out.")
        if method in ("mlm", "tlm", "clm"):
            mono = [data.tokens(data.main_text(x), x, 0 if data.monolingual else pairs) for x in data.languages]
        elif method == "supervised":
            mono = []
        else:
            data.require_monolingual(data.languages, f"--method {method}")
            mono = [data.tokens(f"mono.{x}", x) for x in data.languages]

        def short(text: Ragged) -> np.ndarray:
            return np.diff(text.offsets) <= longest

        def short_and_known(text: Ragged) -> np.ndarray:
            known = short(text)
            known[np.searchsorted(text.offsets, np.flatnonzero(text.values == UNKNOWN), side="right") - 1] = False
            return known

        # A round trip could never bring an unknown word back.
        only_known = method == "round-trip" and data.vocabulary.settings.segmenter == "words"
        usable = short_and_known if only_known else short
        texts = Texts(
            [Dataset.of(text, None if method in ("mlm", "tlm") else usable(text)) for text in mono],
            _alike([data.tokens("train", x, pairs) for x in data.languages], short) if reads_pairs else [],
        )
        if not all(map(len, texts.mono + texts.pairs)):
            unknown = " or an unknown word" if only_known else ""
            raise InputError(
                f"Every sentence has more than {longest} pieces{unknown}. Raise the limit with --set batch.longest=N."
            )
        return texts

    @property
    def sentences(self) -> int:
        return sum(map(len, self.mono + self.pairs))

    @property
    def tokens(self) -> int:
        return sum(pool.tokens for pool in self.mono + self.pairs)

    @property
    def longest(self) -> int:
        return max(pool.longest for pool in self.mono + self.pairs)

    def per_batch(self, batch: BatchConfig) -> int:
        """How many sentences a batch holds, on average."""
        return (
            max(1, batch.tokens * self.sentences // (self.tokens + self.sentences)) if batch.tokens else batch.sentences
        )

    def pieces_seen(self, language: int) -> np.ndarray:
        return np.flatnonzero(np.bincount(self._sample(language)))

    def unknown_share(self, language: int) -> float:
        return float(np.mean(self._sample(language) == UNKNOWN))

    def _sample(self, language: int) -> np.ndarray:
        pools = self.mono[language : language + 1] + self.pairs[language : language + 1]
        return np.concatenate([pool.sample(1 + len(pool) // _SAMPLE).values for pool in pools])


def _alike(sides: Sequence[Ragged], usable: Callable[[Ragged], np.ndarray]) -> list[Dataset]:
    both = usable(sides[0]) & usable(sides[1])
    return [Dataset.of(side, both) for side in sides]


def default_method(data: DataFolder) -> str:
    return "unsupervised" if not data.pairs else "joint" if len(data.monolingual) == 2 else "supervised"
