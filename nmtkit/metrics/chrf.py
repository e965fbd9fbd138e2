"""chrF with beta 2 on character 1- to 6-grams, and chrF++, which adds word 1- and 2-grams. Both equal sacreBLEU's."""

import string
from collections.abc import Sequence

import numpy as np

from nmtkit.metrics.ngrams import ngram_statistics
from nmtkit.ragged import Ragged, numbered
from nmtkit.text.words import composed

_ORDERS, _WORD_ORDERS = 6, 2
_BETA = 2


def statistics(hypotheses: Sequence[str], *references: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """For chrF and for chrF++, per sentence: the n-grams of the hypothesis, of its best reference and of both."""
    found = np.array([_against(hypotheses, reference) for reference in references])  # [reference, sentence, 3, order]
    return _best(found[..., :_ORDERS]), _best(found)


def _against(hypotheses: Sequence[str], references: Sequence[str]) -> np.ndarray:
    chunks = [composed(line).split() for line in (*hypotheses, *references)]
    squeezed = list(map("".join, chunks))
    codes = np.frombuffer("".join(squeezed).encode("utf-32-le"), np.uint32).astype(np.int64)
    characters = Ragged.from_lengths(codes, np.array([len(line) for line in squeezed]))
    text, distinct = numbered(chunks)
    words = text.expand(numbered(list(map(_words, distinct)))[0])
    counts = np.dstack([ngram_statistics(characters, _ORDERS), ngram_statistics(words, _WORD_ORDERS)])
    counts[:, 0] *= counts[:, 1] > 0  # an order that the reference is too short for does not count
    return counts


def _words(chunk: str) -> tuple[str, ...]:
    """One ASCII punctuation mark comes off the end, or else off the start."""
    if len(chunk) > 1 and chunk[-1] in string.punctuation:
        return chunk[:-1], chunk[-1]
    return (chunk[0], chunk[1:]) if len(chunk) > 1 and chunk[0] in string.punctuation else (chunk,)


def _best(counts: np.ndarray) -> np.ndarray:
    flat = counts.reshape(*counts.shape[:2], 3 * counts.shape[3])
    return flat[score(flat.T).argmax(1), np.arange(flat.shape[1])]


def score(totals: np.ndarray) -> np.ndarray:
    hypothesis, reference, both = np.split(totals, 3)
    orders = np.maximum(((hypothesis > 0) & (reference > 0)).sum(0), 1)
    precision, recall = ((both / np.maximum(side, 1)).sum(0) / orders for side in (hypothesis, reference))
    return 100 * (1 + _BETA**2) * precision * recall / np.maximum(_BETA**2 * precision + recall, 1e-300)


def signature(lowercase: bool, references: int, words: bool = False) -> str:
    case = "lc" if lowercase else "mixed"
    return f"nrefs:{references}|case:{case}|eff:yes|nc:{_ORDERS}|nw:{_WORD_ORDERS * words}|space:no"
