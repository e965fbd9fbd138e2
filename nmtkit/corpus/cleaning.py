"""Choosing the training text: what is dropped and why, what is held out, and how pairs are unpaired.

The text stays on disk. Every choice is made on an index of 20 bytes a sentence, so none depends on how it was read.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import blake2b
from pathlib import Path

import numpy as np
import pyarrow as pa

from nmtkit.runtime.process_pool import ProcessPool
from nmtkit.tables.arrow import where
from nmtkit.tables.spool import Spool
from nmtkit.text.words import composed, sentence_keys

# Hashes of a sentence as written and of its `sentence_keys` form, and its length.
_ENTRY = np.dtype([("text", np.uint64), ("key", np.uint64), ("characters", np.uint32)])
_MIXER = np.uint64(0x9E3779B97F4A7C15)
_HELD_OUT_SHARE, _HELD_OUT_MOST = 0.05, 1000
_LENGTH_RATIO = 9


@dataclass(frozen=True)
class Stored:
    """Some rows of a text in one form, such as its words or its token ids, with a column for each language."""

    spool: Spool
    rows: np.ndarray  # which rows of the text it holds

    def blocks(self, wanted: np.ndarray) -> Iterator[pa.Table]:
        masks = np.split(wanted[self.rows], np.cumsum(self.spool.sizes, dtype=np.int64)[:-1])
        return (where(self.spool[number], mask) for number, mask in enumerate(masks) if mask.any())


class Text:
    """Parallel or monolingual text, with the rows still kept and a count of those dropped for each reason."""

    def __init__(self, languages: Sequence[str], blocks: Iterable[pa.Table], scratch: Path, pool: ProcessPool) -> None:
        spool, index = Spool(folder=scratch), bytearray()

        def spooled() -> Iterator[tuple[pa.Table]]:
            for block in blocks:
                spool.append(block)
                yield (block,)

        for entries in pool.map(_indexed, spooled()):
            index += entries
        self.languages = tuple(languages)
        self.index = np.frombuffer(index, _ENTRY).reshape(-1, len(languages))
        self.kept = np.ones(len(self.index), bool)
        self.written = Stored(spool, self.kept.copy())
        self.dropped: Counter[str] = Counter()

    def __len__(self) -> int:
        return int(self.kept.sum())

    @property
    def blank(self) -> np.ndarray:
        return (self.index["characters"] == 0).any(1)

    @property
    def longest(self) -> np.ndarray:
        return self.index["characters"].max(1)

    def side(self, language: str) -> np.ndarray:
        """One language's column of the index."""
        return self.index[:, self.languages.index(language)]

    def spread(self, mask: np.ndarray) -> np.ndarray:
        """A mask over the kept rows as one over all."""
        spread = np.zeros_like(self.kept)
        spread[self.kept] = mask
        return spread

    def drop(self, reason: str, unwanted: np.ndarray) -> None:
        self.dropped += Counter({reason: int((self.kept & unwanted).sum())})
        self.kept = self.kept & ~unwanted

    def drop_blank_and_repeated(self) -> None:
        self.drop("blank", self.blank)
        first, *other = self.index["text"].T
        self.drop("duplicate", repeated(first * _MIXER + other[0] if other else first))

    def drop_seen(self, others: Iterable[Text]) -> None:
        if keys := [other.index["key"].ravel() for other in others]:
            self.drop("in_valid_or_test", among(self.index["key"], np.concatenate(keys)).max(1))

    def drop_by_length(self, lengths: np.ndarray, most: int) -> None:
        """`lengths` has the number of subwords on each side of each kept row."""
        longest, shortest = lengths.max(1), lengths.min(1)
        unwanted = {
            "blank": self.spread(shortest == 0),  # Moses removes control characters
            "too_long": self.spread(longest > most),
            "length_ratio": self.spread(longest > _LENGTH_RATIO * (shortest + 1)),
        }
        for reason, rows in unwanted.items():
            self.drop(reason, rows)

    def sample(self, most: int, seed: int) -> None:
        self.drop("over_max_mono", self.spread(np.random.default_rng(seed).permutation(len(self)) >= most))

    def hold_out(self, seed: int, most_characters: int, earlier: Sequence[Text]) -> Iterator[pa.Table]:
        """Take a seeded share for validation, from the rows short enough to be trained on.

        Rows with a sentence held out `earlier` go first. Else each pair of a multi-way corpus would cost all a share.
        """
        count = min(max(1, round(_HELD_OUT_SHARE * len(self))), _HELD_OUT_MOST)
        order = np.random.default_rng(seed).permutation(np.flatnonzero(self.kept))
        fresh = np.ones_like(self.kept)
        for language in self.languages:
            if keys := [other.side(language)["key"] for other in earlier if language in other.languages]:
                fresh &= ~among(self.side(language)["key"], np.concatenate(keys))
        chosen = np.zeros_like(self.kept)
        chosen[order[np.lexsort((fresh[order], (self.longest > most_characters)[order]))[:count]]] = True
        self.drop("held_out", chosen)
        return self.written.blocks(chosen)


def _indexed(block: pa.Table) -> bytes:
    entries = np.empty(block.shape, _ENTRY)
    for side, column in zip(entries.T, block.columns, strict=True):
        lines = [composed(line).strip() for line in column.to_pylist()]
        side["text"], side["key"] = _hashes(lines), _hashes(sentence_keys(lines))
        side["characters"] = list(map(len, lines))
    return entries.tobytes()


def _hashes(lines: Iterable[str]) -> np.ndarray:
    return np.frombuffer(b"".join([blake2b(line.encode(), digest_size=8).digest() for line in lines]), "<u8")


def repeated(values: np.ndarray) -> np.ndarray:
    """Which values occurred earlier."""
    order = np.argsort(values, kind="stable")
    ordered, again = values[order], np.zeros(len(values), bool)
    again[order[1:][ordered[1:] == ordered[:-1]]] = True
    return again


def among(values: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`np.isin` without its several sorted copies of `values`."""
    known, found = np.sort(known, axis=None), np.zeros(values.shape, bool)
    for start in range(0, len(values) if len(known) else 0, 1 << 20):
        part = values[start : start + (1 << 20)]
        found[start : start + len(part)] = known.take(np.searchsorted(known, part), mode="clip") == part
    return found


def unpair(pairs: Sequence[Text], seed: int) -> list[np.ndarray]:
    """For the kept rows of each text, a mask of the side that becomes monolingual text.

    Rows that share a sentence, in any of the texts, are a family. It gives one language, so no sentence meets its
    translation. The families are shuffled: of those with n languages, the first n-th give the first, and so on.
    """
    families = _families(np.concatenate([text.index["key"][text.kept] for text in pairs]))
    sizes = np.bincount(families)
    order = np.random.default_rng(seed).permutation(np.flatnonzero(sizes))
    position = np.zeros(len(sizes))  # of each family's middle, from 0 to 1
    position[order] = (np.cumsum(sizes[order]) - sizes[order] / 2) / len(families)

    languages = sorted({language for text in pairs for language in text.languages})
    columns = [[languages.index(language) for language in text.languages] for text in pairs]
    members = np.split(families, np.cumsum([len(text) for text in pairs])[:-1])
    present = np.zeros((len(sizes), len(languages)), bool)
    for rows, sides in zip(members, columns, strict=True):
        present[np.ix_(rows, sides)] = True
    ranks = present.cumsum(1, np.uint16)
    chosen = (ranks > (position * ranks[:, -1])[:, None]).argmax(1)
    return [chosen[rows, None] == sides for rows, sides in zip(members, columns, strict=True)]


def _families(keys: np.ndarray) -> np.ndarray:
    """For each pair, the first that a chain of shared sentences links it to."""
    links = _links(keys)
    first = np.arange(len(keys))
    while links.size:
        np.minimum.at(first, links.max(0), links.min(0))
        while ((further := first[first]) != first).any():
            first = further
        links = first[links]
        links = links[:, links[0] != links[1]]
    return first


def _links(keys: np.ndarray) -> np.ndarray:
    order = np.argsort(keys, axis=None)
    ordered = keys.take(order)
    same = np.flatnonzero(ordered[1:] == ordered[:-1])
    return order[np.array([same, same + 1])] // keys.shape[1]
