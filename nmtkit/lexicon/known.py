"""Translations that are known before induction: from aligning real pairs, or from a user's word list."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch

from nmtkit.alignment import links
from nmtkit.alignment.hmm import HMM
from nmtkit.corpus.folder import DataFolder
from nmtkit.lexicon.units import Units
from nmtkit.lexicon.word_list import Pair, WordList

type Known = dict[Pair, float]  # how sure each pair is
_LISTED = 2.0  # where alignments reach 1 at most: the user has the last word
_SAMPLE = 200_000  # subwords of each language
_DOUBT = 1.0  # added to each word's count of links, so that one link alone is not sure


def from_list(words: WordList, texts: Sequence[Units]) -> Known:
    return dict.fromkeys(words.pairs([text.language for text in texts], [text.numbers for text in texts]), _LISTED)


def from_pairs(data: DataFolder, pair: Pair, count: int, device: torch.device) -> Known:
    """Align a sample of `count` pairs, or all at 0, or a part of it if that is large."""
    name = data.name("train", pair)
    side = data.tokens(name, pair[0], count)
    count = min(len(side), max(1, _SAMPLE * len(side) // len(side.values)))
    first, second = (list(Units.of_lines(data.text(name, code, count), code)) for code in pair)
    usable = np.flatnonzero(links.alignable(first, second))
    if not len(usable):
        return {}
    first, second = ([side[row] for row in usable] for side in (first, second))
    found = HMM.fit(first, second, pair, device).align(first, second, pair)
    linked = [
        (a[link // links.BASE], b[link % links.BASE])
        for a, b, row in zip(first, second, found, strict=True)
        for link in row
    ]
    totals = [Counter(link[side] for link in linked) for side in (0, 1)]
    return {
        (a, b): times / ((totals[0][a] + _DOUBT) * (totals[1][b] + _DOUBT)) ** 0.5
        for (a, b), times in Counter(linked).items()
    }
