import unicodedata

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from nmtkit.tables.lines import read_lines
from nmtkit.text import casing, words
from nmtkit.text.perturb import Alphabet, Perturbation


def test_casing_matches_the_expected_table(cases):
    for language, text, *expected in (line.split("\t") for line in read_lines(cases / "casing.tsv")[1:]):
        assert [change(text, language) for change in (casing.upper, casing.lower, casing.title)] == expected


@pytest.mark.parametrize("language", ["en", "fr", "gu", "kk", "es", "tr"])
@given(seed=st.integers(0, 10**6))
def test_each_chosen_word_changes_and_stays_well_formed(cases, language, seed):
    lines = read_lines(cases / f"keep.{language}")
    misspell = Perturbation("misspell", 1.0, seed, language, Alphabet(lines))
    known = set("".join(lines)) | set(
        regex.findall("[a-zA-Z]", "".join(map(chr, range(128)))) if language != "gu" else ()
    )
    for number, line in enumerate(lines):
        for before, after in zip(line.split(), misspell(line, number).split(), strict=True):
            assert (before != after) == bool(regex.search(r"\p{L}", before))
            assert abs(len(regex.findall(r"\X", before)) - len(regex.findall(r"\X", after))) <= 1
            assert not unicodedata.category(after[0]).startswith("M")
            assert set(after) <= known


def test_a_substitute_is_a_neighbouring_key_in_the_same_case():
    misspell = Perturbation("misspell", 1.0, 1, "en", Alphabet(["G"]))
    assert {misspell("G", number) for number in range(300)} == {"GG", *"TYFHVB"}


def test_new_letters_come_from_the_word_s_own_script():
    misspell = Perturbation("misspell", 1.0, 1, "kk", Alphabet(["үлкен үй", "latin"]))
    assert set("".join(misspell("үй", number) for number in range(200))) == set("үлкенй")


@pytest.mark.parametrize(("kind", "changed"), [("misspell", 0.1), ("case", 0.5)])
def test_the_probability_is_the_share_changed(kind, changed):
    perturb = Perturbation(kind, changed, 3, "en", Alphabet(["wOrd"]))
    assert sum(perturb("wOrd", number) != "wOrd" for number in range(4000)) / 4000 == pytest.approx(changed, abs=0.025)


def test_words_keep_marks_hyphens_and_elisions():
    assert words.words("l'été: un t-shirt, પ્રશ્નનો 3.", "fr") == [
        "l'",
        "été",
        ":",
        "un",
        "t-shirt",
        ",",
        "પ્રશ્નનો",
        "3",
        ".",
    ]


@given(st.text('aB .!?"»。\t'))
def test_splitting_into_sentences_loses_only_spaces(text):
    assert "".join("".join(words.sentences(text)).split()) == "".join(text.split())
