"""A bounded sample of one language's text, as words or subwords that are numbered by frequency."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from nmtkit.corpus.folder import DataFolder
from nmtkit.ragged import Ragged, numbered
from nmtkit.runtime.errors import InputError
from nmtkit.tables.parallel import Pair
from nmtkit.text import casing, words

_FEWEST_UNITS = 3


@dataclass(frozen=True)
class Units:
    language: str
    spellings: list[str]  # most frequent first
    counts: np.ndarray
    sentences: Ragged

    @staticmethod
    def ranked(text: Ragged, spellings: Sequence[str], language: str) -> Units:
        counts = np.bincount(text.values, minlength=len(spellings))
        order = np.argsort(-counts, kind="stable")
        seen = order[: np.count_nonzero(counts)]
        sentences = text.with_values(np.argsort(order).astype(np.int32)[text.values])
        return Units(language, [spellings[number] for number in seen], counts[seen], sentences)

    @staticmethod
    def of_lines(lines: Sequence[str], language: str) -> Units:
        text, written = split(lines, language)
        lowered, spellings = numbered([[plain(word, language) for word in written]])
        return Units.ranked(text.with_values(lowered.values[text.values]), spellings, language)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {spelling: number for number, spelling in enumerate(self.spellings)}

    def repeated(self) -> int:
        """How many occur twice or more, and so have contexts to compare."""
        count = int((self.counts >= 2).sum())
        if count < _FEWEST_UNITS:
            raise InputError(
                f"The monolingual {self.language} text is too short for a lexicon: almost no word occurs twice."
            )
        return count

    def __iter__(self) -> Iterator[list[str]]:
        spellings = np.array(self.spellings, object)
        return (spellings[self.sentences[row]].tolist() for row in range(len(self.sentences)))


def split(lines: Sequence[str], language: str) -> tuple[Ragged, list[str]]:
    """Numbered words. Arrow splits at the spaces, so that Python meets each distinct string only once."""
    rows = pc.utf8_split_whitespace(pa.array(lines, pa.large_string()))
    chunks = rows.flatten().dictionary_encode()
    table, spellings = numbered(
        [[c] if c.isascii() and c.isalpha() else words.words(c, language) for c in chunks.dictionary.to_pylist()]
    )
    return Ragged(chunks.indices.to_numpy(), rows.offsets.to_numpy()).expand(table), spellings


def plain(word: str, language: str) -> str:
    """As a lexicon spells it."""
    return casing.lower(words.composed(word), language)


def monolingual(
    data: DataFolder, pair: Pair, sample: int, subwords: bool = False, pairs: int | None = None
) -> list[Units]:
    """Each language's text, or as many sentences as hold about `sample` subwords.

    A language without monolingual text gives its side of that many `pairs`, or at 0 of all.
    """
    if pairs is None:
        data.require_monolingual(pair, "A lexicon")
    sides = []
    for language in pair:
        name = data.main_text(language)
        text = data.tokens(name, language, 0 if language in data.monolingual else pairs or 0)
        most = min(len(text), max(1, sample * len(text) // max(1, len(text.values))))
        if subwords:
            rows = np.sort(np.random.default_rng(data.manifest.seed).choice(len(text), most, replace=False))
            sides.append(Units.ranked(text.take(rows), data.vocabulary.pieces(range(len(data.vocabulary))), language))
        else:
            sides.append(Units.of_lines(data.text(name, language, most), language))
    return sides
