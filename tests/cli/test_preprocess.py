import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nmtkit.corpus.cleaning import Text, unpair
from nmtkit.corpus.folder import DataFolder
from nmtkit.runtime.process_pool import ProcessPool
from nmtkit.tables.lines import read_lines

LANGS = "--langs", "en,fr"


@pytest.fixture
def pair(cases):
    def make(name, en, fr):
        shutil.copy(cases / en, f"{name}.en")
        shutil.copy(cases / fr, f"{name}.fr")
        return name

    make("other", "menu.es", "menu.tr")
    return make


def counts(folder):
    return json.loads(Path(folder, "manifest.json").read_text())["counts"]


def column(path, name):
    return pq.read_table(path)[name].to_pylist()


def test_blank_pairs_leave_training_but_stay_in_a_test_set(nmtkit, pair, cases):
    pair("blanks", "blanks.en", "plain.fr")
    nmtkit("preprocess", "--train", "blanks", "--valid", "other", *LANGS, "-o", "data")
    assert counts("data")["train"] == {"kept": 3, "dropped": {"blank": 2}}
    assert column("data/train.parquet", "fr") == read_lines(cases / "plain.fr")[::2]
    nmtkit("preprocess", "--train", "other", "--test", "blanks", *LANGS, "-o", "data")
    assert column("data/test.parquet", "en") == read_lines(cases / "blanks.en")


def test_an_overlong_pair_is_dropped_and_the_tokens_stay_aligned(nmtkit, pair):
    outcome = nmtkit(
        "preprocess", "--train", pair("long", "long.en", "plain.fr"), "--valid", "other", *LANGS, "-o", "data"
    )
    assert "train: 4 kept; dropped 1 too long" in outcome.err
    data = DataFolder(Path("data"))
    for x in data.languages:
        assert data.vocabulary.decode(data.tokens("train", x), x) == column("data/train.parquet", x)


@pytest.mark.parametrize(
    ("en", "fr", "saying"),
    [
        ("plain.en", "short.fr", ["bad.en has 5 lines", "bad.fr has 4"]),
        ("plain.en", "latin1.fr", ["bad.fr, line 3", "UTF-8"]),
        ("empty.txt", "empty.txt", ["bad.en", "no text is left"]),
        ("menu.es", "menu.tr", ["bad.en", "5 in valid or test"]),
    ],
)
def test_bad_corpora_are_refused(nmtkit, pair, en, fr, saying):
    nmtkit.refuses(
        "preprocess", "--train", pair("bad", en, fr), "--valid", "other", *LANGS, "-o", "data", saying=saying
    )


def test_test_sentences_leave_all_training_text_whatever_their_case_and_punctuation(nmtkit, pair):
    Path("t.en").write_text("the BRIDGE is very old\n")
    Path("t.fr").write_text("Il a plu toute la nuit !\n")
    pair("p", "plain.en", "plain.fr")
    nmtkit("preprocess", "--train", "p", "--mono", "fr=p.fr", "--valid", "other", "--test", "t", *LANGS, "-o", "data")
    assert counts("data")["train"]["dropped"] == {"in_valid_or_test": 2}
    assert counts("data")["mono.fr"]["dropped"] == {"in_valid_or_test": 1}


def test_a_twentieth_is_held_out_and_language_order_means_nothing(nmtkit, corpus):
    for langs in ("en,fr", "FR,en"):
        nmtkit("preprocess", "--train", corpus / "train", "--langs", langs, "-o", langs)
    assert Path("en,fr/manifest.json").read_text() == Path("FR,en/manifest.json").read_text()
    train, valid = (set(column(f"en,fr/{name}.parquet", "en")) for name in ("train", "valid"))
    assert (len(train), len(valid), train & valid) == (1900, 100, set())


def test_unpairing_keeps_train_whole_and_gives_each_pair_to_one_language(nmtkit, corpus):
    nmtkit("preprocess", "--train", corpus / "train", "--valid", corpus / "valid", "--unpair", *LANGS, "-o", "data")
    en, fr = (column(f"data/mono.{x}.parquet", x) for x in ("en", "fr"))
    pairs = pq.read_table("data/train.parquet").to_pylist()
    assert (len(pairs), len(en), len(fr)) == (2000, 1000, 1000)
    assert all((row["en"] in en) != (row["fr"] in fr) for row in pairs)
    data = DataFolder(Path("data"))
    assert data.vocabulary.decode(data.tokens("mono.fr", "fr"), "fr") == fr


def rows_of(a, b):
    letters = {"de": "ijklmnop", "en": "abcdefgA", "fr": "stuvwxyz"}
    rows = st.lists(st.fixed_dictionaries({x: st.sampled_from(letters[x]) for x in (a, b)}), min_size=1, max_size=8)
    return rows.map(lambda found: pa.Table.from_pylist(found).select([a, b]))


@given(st.lists(rows_of("en", "fr") | rows_of("de", "en") | rows_of("de", "fr"), min_size=1), st.integers(0, 9))
def test_no_unpaired_sentence_meets_a_translation(tables, seed):
    texts = [Text(table.column_names, [table], Path(), ProcessPool()) for table in tables]
    rows = np.array([[line.lower() for line in row.values()] for table in tables for row in table.to_pylist()])
    given = set(rows[np.concatenate(unpair(texts, seed))])
    assert given
    assert not [row for row in rows if set(row) <= given]


def test_each_smaller_sample_of_pairs_lies_inside_the_larger(data):
    small, large = (DataFolder(data).tokens("train", "fr", count) for count in (10, 50))
    assert list(large)[:10] == list(small)


@pytest.mark.parametrize("name", ["fr-en", "wmt20-fr-en", "wmt20-FREN"])
def test_a_test_set_named_for_a_direction_is_used_only_that_way(nmtkit, pair, name):
    nmtkit(
        "preprocess", "--train", "other", "--test", f"{name}={pair('p', 'plain.en', 'plain.fr')}", *LANGS, "-o", "data"
    )
    rows = nmtkit("perturb", f"data/test-{name}.parquet").rows
    assert {(row["test_set"], row["source_lang"]) for row in rows} == {(f"test-{name}", "fr")}
    nmtkit.refuses("perturb", f"data/test-{name}.parquet", "--from", "en", saying="fr-en alone")


def test_a_vocabulary_can_be_reused_and_monolingual_text_sampled(nmtkit, corpus, run):
    mono = [word for x in ("en", "fr") for word in ("--mono", f"{x}={corpus}/mono.{x}")]
    nmtkit("preprocess", *mono, "--max-mono", 50, "--vocab", run, *LANGS, "-o", "data")
    assert Path("data/vocabulary.model").read_bytes() == (run / "checkpoints/step-16/vocabulary.model").read_bytes()
    assert counts("data")["mono.en"] == {"kept": 50, "dropped": {"held_out": 300, "over_max_mono": 5650}}


def test_only_an_earlier_data_folder_is_replaced(nmtkit, pair):
    Path("mine").mkdir()
    Path("mine/train.parquet").write_text("precious")
    nmtkit.refuses("preprocess", "--train", "other", *LANGS, "-o", "mine", saying="not a data folder")
    nmtkit("preprocess", "--train", "other", "--test", pair("p", "plain.en", "plain.fr"), *LANGS, "-o", "data")
    Path("data/notes.txt").write_text("mine")
    nmtkit.refuses("preprocess", "--train", "data/train.parquet", *LANGS, "-o", "data", saying="both an input")
    nmtkit.refuses("preprocess", "--train", "p", "--vocab-size", 5, *LANGS, "-o", "data", saying="at least")
    assert Path("data/test.parquet").exists()
    nmtkit("preprocess", "--train", "p", *LANGS, "-o", "data")
    assert Path("data/notes.txt").exists()
    assert not Path("data/test.parquet").exists()


@pytest.mark.parametrize("name", ["dev", "val", "validation"])
def test_dev_is_valid(nmtkit, pair, cases, name):
    Path("corpus").mkdir()
    pair("corpus/train", "plain.en", "plain.fr")
    pair(f"corpus/{name}", "menu.es", "menu.tr")
    assert "not reading" not in nmtkit("preprocess", "corpus", *LANGS, "-o", "data").err
    assert counts("data")["train"] == {"kept": 5, "dropped": {}}
    assert column("data/valid.parquet", "en") == read_lines(cases / "menu.es")


def test_every_file_that_is_passed_over_is_named(nmtkit, pair, cases):
    Path("corpus").mkdir()
    pair("corpus/train", "plain.en", "plain.fr")
    pair("corpus/valid", "menu.es", "menu.tr")
    for name in ("dev.en", "dev.fr", "tset.en", "mono.de", "mono.en", ".hidden"):
        shutil.copy(cases / "keep.en", f"corpus/{name}")
    said = nmtkit("preprocess", "corpus", *LANGS, "-o", "data").err
    assert "corpus: not reading dev.en, dev.fr, mono.de, tset.en." in said
    assert "mono.en: 6 kept" in said
    assert "warning" not in said
    assert column("data/valid.parquet", "en") == read_lines(cases / "menu.es")


def test_a_reused_vocabulary_keeps_its_codes(nmtkit, cases):
    given = "--train", cases / "reported/three-letter.tmx", "--vocab", cases.parent / "releases/0.1/data"
    nmtkit.refuses("preprocess", *given, "--langs", "eng,fra", "-o", "data", saying="--langs en,fr;")
