import re
from collections import Counter
from itertools import islice
from pathlib import Path

from nmtkit.corpus import toy
from nmtkit.text.words import words


def test_links_join_words_that_translate_each_other():
    partners, crossing = Counter(), 0
    for en, fr, links in islice(toy.sentences(1), 2000):
        pairs = [tuple(map(int, link.split("-"))) for link in links.split()]
        partners.update((words(en.lower(), "en")[i], words(fr.lower(), "fr")[j]) for i, j in pairs)
        crossing += [j for _, j in pairs] != sorted(j for _, j in pairs)
    assert {fr for en, fr in partners if en == "dog"} == {"chien"}
    assert {fr for en, fr in partners if en == "small"} == {"petit", "petite", "petits", "petites"}
    assert {fr for en, fr in partners if en == "the"} == {"le", "la", "l'", "les"}
    assert 0.4 < crossing / 2000 < 0.8


def test_articles_elide_and_agree():
    for en, fr, _ in islice(toy.sentences(2), 2000):
        assert not re.search(r"\b(le|la|ne|de) [aeiouéâœ]|\bde le\b|\b(un|le) (vache|soupe)|\bles chien\b", fr.lower())
        assert not re.search(r"\ba [aeiou]", en.lower())


def test_a_seed_fixes_the_corpus_and_other_text_is_not_overwritten(nmtkit):
    small = "corpus", "toy", "--pairs", 20, "--mono", 20, "--held-out", 5, "-o", "toy"
    nmtkit(*small)
    first = Path("toy/train.fr").read_text()
    nmtkit(*small)
    nmtkit.refuses(*small, "--seed", 2, saying="--overwrite")
    assert Path("toy/train.fr").read_text() == first
    nmtkit(*small, "--seed", 2, "--overwrite")
    assert Path("toy/train.fr").read_text() != first
