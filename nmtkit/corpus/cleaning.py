"""Choosing the training text: what is dropped and why, what is held out, and how pairs are unpaired."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from nmtkit.ragged import Ragged, numbered
from nmtkit.text.words import composed, sentence_key

Row = tuple[str, ...]  # a sentence in each of one or two languages
_HELD_OUT_SHARE, _HELD_OUT_MOST = 0.05, 1000
_LENGTH_RATIO = 9


@dataclass
class Text:
    """Parallel or monolingual training text, with a count of the rows dropped for each reason."""

    languages: tuple[str, ...]
    rows: list[Row]
    dropped: Counter[str] = field(default_factory=Counter)

    def column(self, language: str) -> list[str]:
        side = self.languages.index(language)
        return [row[side] for row in self.rows]

    def drop(self, reason: str, mask: Iterable[bool]) -> list[Row]:
        kept: list[Row] = []
        gone: list[Row] = []
        for row, unwanted in zip(self.rows, mask, strict=True):
            (gone if unwanted else kept).append(row)
        self.rows = kept
        self.dropped += Counter({reason: len(gone)})
        return gone

    def drop_blank_and_repeated(self) -> None:
        self.drop("blank", (not all(map(str.strip, row)) for row in self.rows))
        first: dict[Row, int] = {}
        keys = (tuple(composed(line).strip() for line in row) for row in self.rows)
        self.drop("duplicate", (first.setdefault(key, number) != number for number, key in enumerate(keys)))

    def drop_seen(self, keys: set[str]) -> None:
        self.drop("in_valid_or_test", (not keys.isdisjoint(map(sentence_key, row)) for row in self.rows))

    def drop_by_length(self, sides: Sequence[Ragged], most: int) -> list[Ragged]:
        """Drop by length in pieces, and return the pieces of what is left."""
        lengths = np.array([side.lengths for side in sides])
        too_long, lopsided = lengths.max(0) > most, lengths.max(0) > _LENGTH_RATIO * (lengths.min(0) + 1)
        self.drop("too_long", too_long)
        self.drop("length_ratio", lopsided[~too_long])
        return [side.take(np.flatnonzero(~too_long & ~lopsided)) for side in sides]

    def sample(self, most: int, seed: int) -> None:
        self.drop("over_max_mono", np.random.default_rng(seed).permutation(len(self.rows)) >= most)

    def hold_out(self, seed: int, most_characters: int) -> list[Row]:
        """Take a seeded share for validation, from the rows short enough to be trained on."""
        count = min(max(1, round(_HELD_OUT_SHARE * len(self.rows))), _HELD_OUT_MOST)
        order = np.random.default_rng(seed).permutation(len(self.rows))
        too_long = np.array([max(map(len, row)) > most_characters for row in self.rows], bool)
        chosen = np.zeros(len(self.rows), bool)
        chosen[order[np.argsort(too_long[order], kind="stable")[:count]]] = True
        return self.drop("held_out", chosen)


def unpair(pairs: Sequence[Row], seed: int) -> np.ndarray:
    """The side that each pair gives. Pairs that share a sentence give the same, so none meets its translation."""
    links, sentences = numbered([list(map(sentence_key, pair)) for pair in pairs])
    parents = list(range(len(sentences)))

    def root(sentence: int) -> int:
        while parents[sentence] != sentence:
            parents[sentence] = sentence = parents[parents[sentence]]
        return sentence

    for one, other in links:
        parents[root(one)] = root(other)
    _, families, sizes = np.unique([root(one) for one, _ in links], return_inverse=True, return_counts=True)
    order = np.random.default_rng(seed).permutation(len(sizes))
    sides = np.empty(len(sizes), np.int64)
    sides[order] = 2 * np.cumsum(sizes[order]) - sizes[order] >= len(pairs)
    return sides[families]
