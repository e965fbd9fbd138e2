import re
from collections import Counter
from itertools import islice
from pathlib import Path

from nmtkit.corpus import toy
from nmtkit.corpus.toy import relative
from nmtkit.tables.lines import read_lines
from nmtkit.text.words import letter_runs, words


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


def test_three_languages_have_a_subfolder_for_each_pair_and_share_no_sentence(nmtkit):
    nmtkit("corpus", "toy", "--langs", "fx,en,fr", "--pairs", 200, "--mono", 300, "--held-out", 20, "-o", "toy")
    texts = {str(x.relative_to("toy")): read_lines(x) for x in Path("toy").rglob("*.*") if x.suffix != ".links"}
    sizes = {"train": 200, "valid": 20, "test": 20}
    expected = {f"{p}/{s}.{x}": n for p in ("en-fr", "en-fx", "fr-fx") for s, n in sizes.items() for x in p.split("-")}
    assert {name: len(text) for name, text in texts.items()} == expected | {
        f"mono.{x}": 300 for x in ("en", "fr", "fx")
    }
    assert texts["fr-fx/train.fx"] == list(map(relative.from_french, texts["fr-fx/train.fr"]))
    in_fx = [
        relative.from_french(line) if name.endswith(".fr") else line
        for name, text in texts.items()
        for line in text
        if not re.fullmatch(r"fr-fx/.*fx", name)
    ]
    assert len(set(in_fx)) == len(in_fx)
    nmtkit.refuses("corpus", "toy", "--langs", "en,fr,de", "-o", "other", saying="only the languages")


def test_the_relative_keeps_many_words_and_merges_none():
    french = {word for row in islice(toy.sentences(1), 5000) for word in letter_runs(row.fr.lower())}
    changed = {word: relative.from_french(word).lower() for word in french}
    assert len(set(changed.values())) == len(french)
    assert 0.4 < sum(word == new for word, new in changed.items()) / len(french) < 0.7
    assert relative.from_french("Les chiens mangent l'oiseau chaud.") == "Los perros papant l'eiso xaud."
