"""Corpus BLEU, equal to sacreBLEU's with its default smoothing."""

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

import numpy as np
import sacrebleu

from nmtkit.errors import UsageError
from nmtkit.metrics.ngrams import ngram_statistics
from nmtkit.ragged import numbered
from nmtkit.text import casing, moses
from nmtkit.text.languages import UNKNOWN
from nmtkit.text.words import composed

ORDERS = 4
type Tokens = Sequence[Sequence[str]]


@lru_cache(maxsize=8)
def _tokenizer(name: str, language: str) -> Callable[[str], str]:
    if name == "moses":
        if language == UNKNOWN:
            raise UsageError("--tokenize moses depends on the language. Name it with --to.")
        return lru_cache(maxsize=1 << 16)(partial(moses.tokenize, language=language))
    if name not in sacrebleu.BLEU.TOKENIZERS:
        raise UsageError(f"--tokenize {name} is unknown. Use moses, {', '.join(sacrebleu.BLEU.TOKENIZERS)}.")
    try:
        return sacrebleu.BLEU(tokenize=name).tokenizer
    except (ImportError, RuntimeError) as error:
        raise UsageError(f"--tokenize {name}: {' '.join(str(error).split())}") from error


def tokens(lines: Iterable[str], language: str, tokenize: str = "13a", lowercase: bool = False) -> list[list[str]]:
    tokenizer = _tokenizer(tokenize, language)
    cased = (casing.lower(composed(line), language) if lowercase else composed(line) for line in lines)
    return [tokenizer(line.rstrip()).split() for line in cased]


def statistics(hypotheses: Tokens, references: Tokens) -> np.ndarray:
    """Per sentence, in sacreBLEU's order: both lengths, the matched n-grams, and the hypothesis's n-grams."""
    counts = ngram_statistics(numbered([*hypotheses, *references])[0], ORDERS)
    return np.column_stack([counts[:, :2, 0], counts[:, 2], counts[:, 0]])


def score(totals: np.ndarray) -> np.ndarray:
    """BLEU out of 100 from summed statistics, which lie along the first axis."""
    length, reference_length, matched, possible = totals[0], totals[1], totals[2 : 2 + ORDERS], totals[2 + ORDERS :]
    smoothed = np.where(matched > 0, matched, 0.5 ** np.cumsum(matched == 0, axis=0))
    precision = np.exp(np.log(smoothed / np.maximum(possible, 1)).mean(0))
    brevity = np.exp(np.minimum(0, 1 - reference_length / np.maximum(length, 1)))
    return np.where((matched[0] > 0) & (possible[-1] > 0), 100 * brevity * precision, 0.0)


def signature(tokenize: str, lowercase: bool) -> str:
    case = "lc" if lowercase else "mixed"
    label = " (tokenised BLEU)" if tokenize in ("moses", "none") else ""
    return f"nrefs:1|case:{case}|eff:no|tok:{tokenize}|smooth:exp|version:{sacrebleu.__version__}{label}"
