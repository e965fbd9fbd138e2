import unicodedata
from itertools import product
from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from nmtkit.runtime.errors import UsageError
from nmtkit.tables.lines import read_lines
from nmtkit.text import learning
from nmtkit.text.vocabulary import SPECIALS, TextSettings


def learn(text, size=None, kind="bpe", **settings):
    return learning.learn({x: [lines] for x, lines in text.items()}, TextSettings(tuple(text), **settings), size, kind)


@pytest.fixture(scope="module", params=["bpe", "unigram"])
def plain(request, cases):
    return learn({x: read_lines(cases / f"plain.{x}") for x in ("en", "fr")}, kind=request.param)


@pytest.mark.parametrize("language", ["en", "fr", "gu", "kk", "es", "tr"])
def test_text_survives_a_vocabulary_that_never_saw_it(plain, cases, language):
    lines = read_lines(cases / f"keep.{language}")
    encoded = plain.encode(lines, "en")
    assert plain.decode(encoded, "en") == lines
    assert encoded.values.min() >= SPECIALS


@given(st.text() | st.text(" ▁a\t\u0301"))
@example("▁")
@example(" a ▁ b▁▁ ")
def test_any_line_comes_back_composed(plain, line):
    assert plain.decode(plain.encode([line], "en"), "en") == [unicodedata.normalize("NFC", line)]


def test_decomposed_text_gets_the_same_tokens(plain, cases):
    one, other = (list(plain.encode(read_lines(cases / name), "fr")) for name in ("plain.fr", "decomposed.fr"))
    assert one == other


def test_markers_in_the_training_text_stay_text(cases):
    lines = read_lines(cases / "keep.en") * 20
    vocabulary = learn({"en": lines, "fr": lines}, 600)
    assert vocabulary.encode(lines, "en").values.min() >= SPECIALS


def test_too_few_subwords_are_refused_with_a_minimum_that_works(cases):
    text = {x: read_lines(cases / f"menu.{x}") for x in ("es", "tr")}
    with pytest.raises(UsageError, match=r"at least \d+") as refusal:
        learn(text, 100)
    minimum = int(str(refusal.value).split()[-1].rstrip("."))
    assert len(learn(text, minimum)) == minimum
    assert minimum < len(learn(text, 60_000)) < 1000


def test_a_rare_language_keeps_its_alphabet(corpus, cases):
    gujarati = read_lines(cases / "keep.gu")
    vocabulary = learn({"en": read_lines(corpus / "mono.en"), "gu": gujarati}, 500)
    assert not [x for x in vocabulary.pieces(vocabulary.encode(gujarati, "gu").values) if "<0x" in x]


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_only_a_far_smaller_language_is_weighted(corpus, monkeypatch, kind):
    en, fr = (read_lines(corpus / f"mono.{x}") for x in ("en", "fr"))

    def subwords(count):
        return len(learn({"en": en, "fr": fr[:count]}, 500, kind).encode(fr[-500:], "fr").values)

    small, near = subwords(60), subwords(1500)
    monkeypatch.setattr(learning, "_TEMPERATURE", 1)
    assert small < 0.95 * subwords(60)
    assert near == subwords(1500)


def test_the_default_size_grows_with_the_languages():
    words = ["".join(letters) for letters in product("abcdefghij", repeat=4)]
    assert [len(learn(dict.fromkeys(["de", "en", "fr", "kk"][:count], words))) for count in (2, 4)] == [4000, 5000]


@pytest.mark.parametrize("kind", ["bpe", "unigram"])
def test_separate_processes_learn_the_same_from_a_sample(shell, corpus, kind):
    script = "import nmtkit.corpus.encoding as v; v.SAMPLE_LINES = 500; from nmtkit.cli.main import main; main()"
    for name in "ab":
        done = shell(f"python -c '{script}' preprocess {corpus} --langs en,fr --vocab-type {kind} -o {name}")
        assert done.returncode == 0, done.stderr
    assert Path("a/vocabulary.model").read_bytes() == Path("b/vocabulary.model").read_bytes()


def test_moses_splits_punctuation_and_leaves_words_whole(cases):
    settings = TextSettings(("en", "fr"), moses=True)
    assert settings.prepare("L’été, c'est <fini> & bien.", "fr") == "L' été , c' est < fini > & bien ."
    assert settings.finish(settings.prepare("L’été, c'est fini.", "fr"), "fr") == "L'été, c'est fini."
    assert settings.finish(settings.prepare("İstanbul'dan Türkiye’nin.", "tr"), "tr") == "İstanbul'dan Türkiye'nin."
    for line in read_lines(cases / "keep.gu"):
        tokens = settings.prepare(line, "gu").split()
        assert not [token for token in tokens if unicodedata.category(token[0]) in ("Mn", "Mc", "Cf")]
        assert len(settings.finish(" ".join(tokens), "gu").split()) == len(line.split())
