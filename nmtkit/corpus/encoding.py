"""The passes over kept text that run on every core: Moses, the vocabulary's sample, and token ids."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from msgspec.structs import replace

from nmtkit.corpus.cleaning import Stored, Text
from nmtkit.ragged import Ragged
from nmtkit.runtime import progress
from nmtkit.runtime.process_pool import ProcessPool
from nmtkit.tables.spool import Spool
from nmtkit.text import moses
from nmtkit.text.segmenters import SPACE
from nmtkit.text.vocabulary import Vocabulary
from nmtkit.text.words import composed

SAMPLE_LINES = 1_000_000  # per language
_MOSES_ROWS = 1000  # at a time, since Moses is slow enough to be shared out on a small corpus too


def tokenize(text: Text, scratch: Path, pool: ProcessPool) -> Stored:
    blocks = (
        (block.take(np.arange(start, min(start + _MOSES_ROWS, len(block)))),)  # a slice would be pickled whole
        for block in text.written.blocks(text.kept)
        for start in range(0, len(block), _MOSES_ROWS)
    )
    return Stored(Spool(_shown("Moses", text, pool.map(_tokenized, blocks)), scratch), text.kept)


def _tokenized(block: pa.Table) -> pa.Table:
    return pa.table(
        {x: [moses.tokenize(composed(line).strip(), x) for line in lines] for x, lines in block.to_pydict().items()}
    )


@dataclass(frozen=True)
class Sample:
    """Blocks of a seeded sample of one language's kept lines, which can be read again and again."""

    texts: Sequence[tuple[Text, Stored]]
    language: str
    seed: int

    def __iter__(self) -> Iterator[list[str]]:
        sizes = [len(text) for text, _ in self.texts]
        chosen = np.zeros(sum(sizes), bool)
        chosen[np.random.default_rng(self.seed).permutation(len(chosen))[:SAMPLE_LINES]] = True
        for (text, words), mask in zip(self.texts, np.split(chosen, np.cumsum(sizes)[:-1]), strict=True):
            yield from (block[self.language].to_pylist() for block in words.blocks(text.spread(mask)))


def encode(text: Text, words: Stored, folder: Path, fingerprint: str, pool: ProcessPool) -> tuple[Stored, np.ndarray]:
    """The kept rows' ids in the vocabulary saved in `folder`, and their lengths.

    If Moses is on, `words` is already tokenised, so it is not applied again.
    """
    spool, lengths, done = Spool(folder=folder), np.empty((len(text), len(text.languages)), np.int32), 0
    blocks = ((block, folder, fingerprint) for block in words.blocks(text.kept))
    for block in _shown("encoding", text, pool.map(_encoded, blocks)):
        spool.append(block)
        lengths[done : done + len(block)] = np.transpose([ragged(side).lengths for side in block.columns])
        done += len(block)
    return Stored(spool, text.kept), lengths


_load = lru_cache(maxsize=1)(Vocabulary.load)


def _encoded(block: pa.Table, folder: Path, fingerprint: str) -> pa.Table:
    vocabulary = _load(folder, fingerprint)
    prepare = replace(vocabulary.settings, moses=False).prepare
    sides = {}
    for language, lines in block.to_pydict().items():
        ids = encode_by_word(vocabulary, [prepare(line.strip(), language) for line in lines], language)
        sides[language] = pa.LargeListArray.from_arrays(
            ids.offsets, ids.values.astype(np.min_scalar_type(len(vocabulary)))
        )
    return pa.table(sides)


def encode_by_word(vocabulary: Vocabulary, lines: list[str], language: str) -> Ragged:
    """Like `encode_prepared`, but each distinct word is cut once. No subword that we learn reaches across a space."""
    if vocabulary.settings.segmenter != "subwords" or any(SPACE in line for line in lines):
        return vocabulary.encode_prepared(lines, language, threads=1)
    words = pc.split_pattern(pa.array([line or None for line in lines], pa.string()), " ")
    numbered = words.flatten().dictionary_encode()
    distinct = numbered.dictionary.to_pylist()
    # Between two spaces lies an empty word, which is one subword; a lone space gives that subword twice.
    subwords = vocabulary.encode_prepared([word or " " for word in distinct], language, threads=1)
    subwords = subwords.keep(np.array(list(map(bool, distinct)), bool)[subwords.rows] | (subwords.positions == 0))
    return Ragged(numbered.indices.to_numpy(), words.offsets.to_numpy()).expand(subwords)


def ragged(column: pa.ChunkedArray) -> Ragged:
    rows = column.combine_chunks()
    return Ragged.from_lengths(rows.flatten().to_numpy(), np.diff(rows.offsets))


def _shown(step: str, text: Text, blocks: Iterator[pa.Table]) -> Iterator[pa.Table]:
    with progress.bar(f"{step}, {'-'.join(text.languages)}", len(text)) as advance:
        for block in blocks:
            advance(len(block))
            yield block
