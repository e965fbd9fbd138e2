"""Corpus BLEU, equal to sacreBLEU's with its default smoothing."""

import numpy as np
import sacrebleu

from nmtkit.metrics.ngrams import ngram_statistics
from nmtkit.metrics.tokenizers import Tokenizer, Tokens
from nmtkit.ragged import numbered

ORDERS = 4


def statistics(hypotheses: Tokens, *references: Tokens) -> np.ndarray:
    """Per sentence, in sacreBLEU's order: both lengths, the matched n-grams, and the hypothesis's n-grams."""
    text = numbered([line for side in (hypotheses, *references) for line in side])[0]
    counts = ngram_statistics(text, ORDERS, len(references))
    length, lengths = counts[:, 0, :1], np.sort(counts[:, 1:-1, 0])
    closest = np.take_along_axis(lengths, np.abs(lengths - length).argmin(1, keepdims=True), 1)  # or the shorter
    return np.column_stack([length, closest, counts[:, -1], counts[:, 0]])


def score(totals: np.ndarray) -> np.ndarray:
    """BLEU out of 100 from summed statistics, which lie along the first axis."""
    length, reference_length, matched, possible = totals[0], totals[1], totals[2 : 2 + ORDERS], totals[2 + ORDERS :]
    smoothed = np.where(matched > 0, matched, 0.5 ** np.cumsum(matched == 0, axis=0))
    precision = np.exp(np.log(smoothed / np.maximum(possible, 1)).mean(0))
    brevity = np.exp(np.minimum(0, 1 - reference_length / np.maximum(length, 1)))
    return np.where((matched[0] > 0) & (possible[-1] > 0), 100 * brevity * precision, 0.0)


def signature(tokenizer: Tokenizer, lowercase: bool, references: int = 1) -> str:
    case, remark = "lc" if lowercase else "mixed", f" ({tokenizer.remark})" if tokenizer.remark else ""
    version = sacrebleu.__version__
    return f"nrefs:{references}|case:{case}|eff:no|tok:{tokenizer.signature}|smooth:exp|version:{version}{remark}"
