import json
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nmtkit.lexicon.lexicon import Lexicon
from nmtkit.lexicon.word_list import WordList
from nmtkit.runtime.errors import InputError

LANGUAGES, KNOWN = ("en", "fr"), ({"dog", "summer"}, {"chien"})


@pytest.mark.parametrize(
    "text",
    [
        "dog chien\nsummer été\n",
        "\ufeffDog\tChien\t\r\n\r\nsummer \te\u0301te\u0301",
        'dog,chien\n"summer", "été"\n,\n',
        '"en"\t"fr"\n"dog"\t"chien"\n"summer"\t"été"\n',
        "Glossary v2\ndog\t\tchien\nsummer\tété\n",
        "dog\tchien\nsummer été\n",
        "My words,,\nNote,French,English\nan animal,chien,dog\n,été,summer\n,,winter\n",
        "chien;dog\nété;summer\n",
        "FR\tEN\nchien\tdog\nété\tsummer\nété\tsummer\n",
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(text):
    Path("list").write_text(text)
    assert WordList.load(Path("list"), LANGUAGES).pairs(LANGUAGES, KNOWN) == [("dog", "chien"), ("summer", "été")]


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("dog chien\nice cream glace\n", "list, line 2"),
        ("dog\tchien\t0.9\n", "two columns.*line 1"),
        ("en,fr\n", "no words"),
        ("hund köpek\n", "No word of list"),
    ],
)
def test_a_bad_list_is_refused(text, saying):
    Path("list").write_text(text)
    with pytest.raises(InputError, match=saying):
        WordList.load(Path("list"), LANGUAGES).pairs(LANGUAGES, KNOWN)


def test_precision_takes_any_listed_translation_and_counts_unknown_words_apart():
    choices = [("the", "le", 0.1), ("the", "la", 0.2), ("dog", "chat", 0.9), ("dog", "chien", 0.8)]
    lexicon = Lexicon([("en", "fr", *choice) for choice in choices] + [("fr", "en", "le", "the", 1)])
    truth = WordList.parse(b"the le\nthe la\ndog chien\ncat chat", Path("list"), LANGUAGES)
    assert [(p.right, p.known, p.listed) for p in lexicon.precision(truth, LANGUAGES)] == [(1, 2, 3), (1, 1, 4)]


def test_quotes_and_a_title_are_not_words(cases):
    quoted, titled = (Lexicon.load(cases / f"reported/words-{name}.tsv", LANGUAGES) for name in ("quoted", "title"))
    assert quoted.best(("en", "fr")) == {"dog": "chien", "summer": "été", "coffee": "café", "boat": "bateau"}
    assert titled.best(("en", "fr")) == {"dog": "chien"}


def test_a_list_parted_by_spaces_keeps_its_signs_and_may_hold_a_phrase():
    words = WordList.parse(b'" "\n, ,\ndog chien\nice cream\tglace\n', Path("en-fr.txt"), LANGUAGES)
    assert words.rows == [('"', '"'), (",", ","), ("dog", "chien"), ("ice cream", "glace")]


@pytest.mark.parametrize("name", ["list.xlsx", "list.parquet", "list.jsonl", "list.csv"])
def test_any_table_is_a_list_and_its_header_outranks_the_text(name):
    book = openpyxl.Workbook()
    for row in (["French", "English"], ["dog", "chien"], ["chien", "summer"], ["summer", "chien"]):
        book.active.append(row)
    book.save("list.xlsx")
    header, *rows = book.active.values
    records = [dict(zip(header, row, strict=True)) for row in rows]
    pq.write_table(pa.Table.from_pylist(records), "list.parquet")
    Path("list.jsonl").write_text("\n".join(map(json.dumps, records)))
    Path("list.csv").write_text("\n".join(map(",".join, book.active.values)))
    assert Lexicon.load(Path(name), LANGUAGES).word_list.pairs(LANGUAGES, KNOWN) == [row[::-1] for row in rows]
