"""How far a lexicon can be trusted, judged with no dictionary and no references."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from nmtkit.corpus.folder import DataFolder
from nmtkit.lexicon.lexicon import Lexicon
from nmtkit.lexicon.units import Units, monolingual
from nmtkit.lexicon.word_list import Pair
from nmtkit.ragged import Ragged
from nmtkit.runtime import progress

LOW = 0.15
_SAMPLE = 1_000_000  # subwords of each language, enough to measure it


def agreement(lexicon: Lexicon, texts: Sequence[Units]) -> float:
    """The share of neighbouring words whose translations are also neighbours somewhere in the other language's text.

    Scaled so that shuffled words score 0 and all of them 1, and averaged over both directions.
    """
    shares = []
    for own, other in permutations(texts):
        best, unknown = lexicon.best((own.language, other.language)), len(other.spellings)
        numbers = np.array([other.numbers.get(best.get(word, word), unknown) for word in own.spellings])
        seen, words = np.unique(_neighbours(other.sentences, unknown + 1)), numbers[own.sentences.values]
        real, chance = (
            np.isin(_neighbours(own.sentences.with_values(order), unknown + 1), seen)
            for order in (words, np.random.default_rng(0).permutation(words))
        )
        shares.append((real.sum() - chance.sum()) / max(1, len(chance) - int(chance.sum())))
    return float(np.mean(shares))


def report(lexicon: Lexicon, data: DataFolder, pair: Pair, pairs: int | None = None) -> None:
    """Real pairs teach a model by themselves, so a lexicon made with some `pairs` gets no warning."""
    value = agreement(lexicon, monolingual(data, pair, _SAMPLE, pairs=pairs))
    progress.say(f"Lexicon agreement{'' if len(data.languages) == 2 else f' of {pair[0]} and {pair[1]}'}: {value:.2f}.")
    if value < LOW and (pairs is None or pair not in data.pairs):
        progress.warn(
            f"a lexicon agreement under {LOW} means that unsupervised training will do little better than copying. "
            "Add a few hundred translated sentences (preprocess --train), a word list (train --lexicon), "
            "or more text on the same subjects in both languages."
        )


def _neighbours(text: Ragged, base: int) -> np.ndarray:
    values, rows = text.values.astype(np.int64), text.rows
    return (values[:-1] * base + values[1:])[rows[:-1] == rows[1:]]
