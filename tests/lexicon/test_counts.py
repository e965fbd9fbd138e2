from collections import Counter, defaultdict
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
import torch

from nmtkit.corpus import toy
from nmtkit.lexicon import counts, profiles, spelling
from nmtkit.lexicon.agreement import agreement
from nmtkit.lexicon.lexicon import Lexicon
from nmtkit.lexicon.units import Units
from nmtkit.lexicon.word_by_word import WordByWord
from nmtkit.runtime import device
from nmtkit.runtime.errors import InputError
from nmtkit.tables.lines import read_lines
from nmtkit.text.words import words


def precision(lexicon, respell=str):
    """The share of English tokens whose best candidate is a translation that the grammar gives."""
    truth, seen = defaultdict(set), Counter()
    for en, fr, links in islice(toy.sentences(5), 3000):
        for i, j in (map(int, link.split("-")) for link in links.split()):
            truth[words(en.lower(), "en")[i]].add(respell(words(fr.lower(), "fr")[j]))
            seen[words(en.lower(), "en")[i]] += 1
    best = {word: translation for source, _, word, translation, _ in reversed(lexicon.entries) if source == "en"}
    return sum(count for word, count in seen.items() if best.get(word) in truth[word]) / seen.total()


@pytest.mark.parametrize("name", ["lexicon.tsv", "lexicon.parquet"])
def test_embed_finds_the_toy_dictionary(nmtkit, data, name):
    nmtkit("embed", data, "-o", name)
    assert precision(Lexicon.load(Path(name))) > 0.7


def test_with_no_shared_spelling_a_cipher_is_broken(corpus):
    english = [
        " ".join(line.lower().replace(".", "").replace(",", "").split()) for line in read_lines(corpus / "mono.en")
    ]
    cipher = str.maketrans("abcdefghijklmnopqrstuvwxyz", "эщшчцхфутсрпонмлкизжедгвба")
    lexicon = counts.induce(
        [
            Units.of_lines(english[:3000], "en"),
            Units.of_lines([line.translate(cipher) for line in english[3000:]], "kk"),
        ],
        device.choose(),
    )
    best = {word: translation for source, _, word, translation, _ in reversed(lexicon.entries) if source == "en"}
    tokens = " ".join(english).split()
    assert np.mean([best.get(word) == word.translate(cipher) for word in tokens]) > 0.7


def test_cooccurrences_weigh_distance_and_stay_within_a_sentence():
    near, far = profiles.cooccurrences(torch.tensor([0, 5, 1, 2, 0, 1, 1]), torch.tensor([0] * 5 + [1] * 2), 2)
    assert near.flatten().tolist() == pytest.approx([0, 2**-0.5, 2**-0.5, 1])
    assert far.flatten().tolist() == pytest.approx([1, 1, 1, 1])


def test_words_are_drawn_by_score_and_unknown_ones_copied():
    lexicon = Lexicon([("en", "fr", "the", "le", 0.53), ("en", "fr", "the", "la", 0.5), ("fr", "en", "paris", "x", 1)])
    text, spellings = WordByWord(lexicon, ("en", "fr"), 0.03)(["The Paris"] * 4000, 0.5, np.random.default_rng(0))
    drawn = Counter(spellings[number] for number in text.values)
    assert drawn["Paris"] == 4000
    assert drawn["The"] == pytest.approx(2000, rel=0.05)
    assert drawn["le"] / drawn["la"] == pytest.approx(np.e, rel=0.15)


def test_a_bad_lexicon_is_refused_with_its_line():
    Lexicon([("en", "fr", "\\", '"', 0.5)]).save(Path("a.tsv"))
    assert Lexicon.load(Path("a.tsv")).entries == [("en", "fr", "\\", '"', 0.5)]
    Path("a.tsv").write_text(Path("a.tsv").read_text() + "en\tfr\tdog\tchien\tnan\n")
    with pytest.raises(InputError, match=r"a\.tsv, line 3"):
        Lexicon.load(Path("a.tsv"))


def test_loanwords_look_alike_across_scripts():
    (alike,) = spelling.across(["printer", "monitor"], ["монитор", "પ્રિન્ટર", "принтер"], torch.device("cpu"))
    assert alike[:, [2, 0]].flatten().tolist() == pytest.approx([1, 0, 0, 1], abs=0.1)
    assert alike[0, 1] > 0.4 > alike[1, 1]


def test_a_rare_word_takes_its_stems_translation_unless_both_texts_have_it():
    english = Units.of_lines(["garden 1", "table 2"] * 5 + ["gardens gardel"], "en")
    turkish = Units.of_lines(["bahçe 1", "masa 2"] * 5 + ["gardel"], "tr")
    best = counts.induce([english, turkish], device.choose(), {("garden", "bahçe"): 2.0}).best(("en", "tr"))
    assert (best["gardens"], best.get("gardel")) == ("bahçe", None)


def test_agreement_is_1_for_a_perfect_lexicon_and_near_0_for_a_shuffled_one(corpus):
    lines = read_lines(corpus / "mono.en")
    texts = [Units.of_lines(lines, language) for language in ("en", "fr")]
    known = texts[0].spellings
    for others, expected in (known, 1), (np.random.default_rng(0).permutation(known), 0):
        pairs = list(zip(known, others, strict=True))
        lexicon = Lexicon([entry for a, b in pairs for entry in (("en", "fr", a, b, 0), ("fr", "en", b, a, 0))])
        assert agreement(lexicon, texts) == pytest.approx(expected, abs=0.05)
