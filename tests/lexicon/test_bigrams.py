from itertools import pairwise, product

import numpy as np
import pytest

from nmtkit.lexicon import bigrams
from nmtkit.lexicon.lexicon import Lexicon
from nmtkit.lexicon.units import Units
from nmtkit.lexicon.word_by_word import WordByWord


def orders(count):
    """Every order that swaps of neighbours give, with their number."""
    if count < 2:
        return [(list(range(count)), 0)]
    kept = [([*order, count - 1], swaps) for order, swaps in orders(count - 1)]
    return kept + [([*order, count - 1, count - 2], swaps + 1) for order, swaps in orders(count - 2)]


@pytest.mark.parametrize("seed", range(5))
def test_the_search_finds_the_best_of_all_choices_and_swaps(seed):
    rng, offsets = np.random.default_rng(seed), np.array([0, 5, 5, 6, 10])
    candidates, scores = rng.integers(9, size=(10, 3)), rng.normal(size=(10, 3)).astype(np.float32)
    joins = rng.normal(size=(10, 10)).astype(np.float32)
    chosen = bigrams._search(candidates, scores, np.full(10, -np.inf, np.float32), offsets, joins, 0.5)
    for start, stop in pairwise(offsets):
        totals = []
        for (order, swaps), ranks in product(orders(stop - start), product(range(3), repeat=stop - start)):
            cells = start + np.array(order, int), np.array(ranks, int)
            path = [9, *candidates[cells], 9]
            totals.append((scores[cells].sum() + joins[path[:-1], path[1:]].sum() - 0.5 * swaps, path[1:-1]))
        assert chosen[start:stop].tolist() == max(totals)[1]


def test_context_chooses_swaps_adds_and_drops_words():
    english = Units.of_lines(["the red house", "the dog does sleep"] * 50, "en")
    french = Units.of_lines(["la maison rouge .", "le chien dort .", "le chien dort ."] * 50, "fr")
    pairs = "the le", "the la", "red rouge", "house maison", "dog chien", "sleep dort"
    lexicon = Lexicon([("en", "fr", *pair.split(), 0.2) for pair in pairs] + [("en", "fr", "does", "la", 0)])
    translate = WordByWord(lexicon, ("en", "fr"), 1e-6, [english, french])
    text, words = translate(["The red house", "", "the dog does sleep", "Rex"], 1, np.random.default_rng(0))
    house, blank, dog, name = (" ".join(words[number] for number in row) for row in text)
    assert (house, blank, dog) == ("la maison rouge .", "", "le chien dort .")
    assert "Rex" in name
