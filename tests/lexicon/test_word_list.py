from pathlib import Path

import pytest

from nmtkit.errors import InputError
from nmtkit.lexicon.lexicon import Lexicon
from nmtkit.lexicon.word_list import WordList

LANGUAGES, KNOWN = ("en", "fr"), ({"dog", "summer"}, {"chien"})


@pytest.mark.parametrize(
    "text",
    [
        "dog chien\nsummer été\n",
        "\ufeffDog\tChien\t\r\n\r\nsummer \te\u0301te\u0301",
        'dog,chien\n"summer", "été"\n,\n',
        "chien;dog\nété;summer\n",
        "FR\tEN\nchien\tdog\nété\tsummer\nété\tsummer\n",
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(text):
    Path("list").write_text(text)
    assert WordList.load(Path("list"), LANGUAGES).pairs(LANGUAGES, KNOWN) == [("dog", "chien"), ("summer", "été")]


@pytest.mark.parametrize(
    ("text", "saying"),
    [("dog chien\nice cream glace\n", "list, line 2"), ("en,fr\n", "no words"), ("hund köpek\n", "No word of list")],
)
def test_a_bad_list_is_refused(text, saying):
    Path("list").write_text(text)
    with pytest.raises(InputError, match=saying):
        WordList.load(Path("list"), LANGUAGES).pairs(LANGUAGES, KNOWN)


def test_precision_takes_any_listed_translation_and_counts_unknown_words_apart():
    choices = [("the", "le", 0.1), ("the", "la", 0.2), ("dog", "chat", 0.9), ("dog", "chien", 0.8)]
    lexicon = Lexicon([("en", "fr", *choice) for choice in choices] + [("fr", "en", "le", "the", 1)])
    truth = WordList.parse(["the le", "the la", "dog chien", "cat chat"], Path("list"), LANGUAGES)
    assert [(p.right, p.known, p.listed) for p in lexicon.precision(truth, LANGUAGES)] == [(1, 2, 3), (1, 1, 4)]
