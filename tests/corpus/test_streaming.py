"""`preprocess` works on hashes, in blocks and in several processes. Plain Python on whole texts is the oracle."""

import json
import unicodedata
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import regex
from hypothesis import example, given, settings
from hypothesis import strategies as st

from nmtkit.corpus import cleaning, encoding, folder
from nmtkit.corpus.folder import DataFolder
from nmtkit.runtime import process_pool
from nmtkit.tables import lines
from nmtkit.tables.lines import read_lines
from nmtkit.text import learning, moses, words
from nmtkit.text.vocabulary import TextSettings

LANGS = "--langs", "en,fr"


def key(line):
    line = unicodedata.normalize("NFC", line).replace("İ", "i").replace("ı", "i").casefold()
    return regex.sub(r"[^\p{L}\p{M}\p{N}\u200c\u200d]", "", line) or line.strip()


def test_the_folder_is_the_same_whatever_the_cores_and_the_blocks(nmtkit, corpus, monkeypatch):
    def contents(name):
        options = "--train", corpus / "train", "--mono", f"fr={corpus}/mono.fr", "--max-mono", 700, "--unpair"
        nmtkit("preprocess", *options, "--moses", "--truecase", *LANGS, "-o", name)
        paths = (path for path in Path(name).rglob("*") if path.is_file())
        return {x.name: pq.read_table(x).to_pydict() if x.suffix == ".parquet" else x.read_bytes() for x in paths}

    monkeypatch.setattr(encoding, "SAMPLE_LINES", 900)
    monkeypatch.setattr(process_pool, "_ALONE_SECONDS", float("inf"))
    alone = contents("alone")
    monkeypatch.setattr(process_pool, "_ALONE_SECONDS", 0)
    monkeypatch.setattr("joblib.externals.loky.cpu_count", lambda: 2)
    monkeypatch.setattr(lines, "_BLOCK_BYTES", 5000)
    assert contents("shared") == alone


def test_moses_sees_each_line_once(nmtkit, cases, monkeypatch):
    seen, tokenize = [], moses.tokenize
    monkeypatch.setattr(process_pool, "_ALONE_SECONDS", float("inf"))
    monkeypatch.setattr(moses, "tokenize", lambda line, language: seen.append(line) or tokenize(line, language))
    nmtkit("preprocess", "--train", cases / "plain", "--moses", "--truecase", *LANGS, "-o", "data")
    assert len(seen) == len(set(seen)) == 8


@pytest.mark.parametrize("options", [["--moses", "--truecase"], ["--vocab-type", "word"], ["--lowercase"]])
def test_the_tokens_are_what_translation_would_make_of_the_text(nmtkit, corpus, options):
    nmtkit("preprocess", "--train", corpus / "test", *options, *LANGS, "-o", "data")
    data = DataFolder(Path("data"))
    for x in data.languages:
        assert list(data.tokens("train", x)) == list(data.vocabulary.encode(data.text("train", x, 100), x))
    first = data.vocabulary.decode_prepared(data.tokens("train", "en"))[0]
    assert first[0].islower() == ("word" not in options)
    assert first.endswith(" .") == ("--lowercase" not in options)


def test_a_word_vocabulary_counts_its_size_per_language(nmtkit, corpus):
    nmtkit("preprocess", "--train", corpus / "test", "--vocab-type", "word", "--vocab-size", 20, *LANGS, "-o", "data")
    assert 4 + 20 < json.loads(Path("data/manifest.json").read_text())["pieces"] <= 4 + 40
    nmtkit.refuses("preprocess", corpus, "--truecase", "--lowercase", *LANGS, "-o", "other", saying="Use one")


_LINES = st.lists(st.sampled_from(["é", "e\u0301", "É", "b", "ı", " ", "!", "\n"]), max_size=3).map("".join)


@given(st.lists(st.tuples(_LINES, _LINES)), st.lists(_LINES, min_size=1, max_size=2), st.integers(1, 5))
def test_cleaning_equals_a_plain_version(rows, seen, block):
    def text(languages, rows):
        parts = (zip(*rows[start : start + block], strict=True) for start in range(0, len(rows), block))
        return cleaning.Text(
            languages, (pa.table(list(part), languages) for part in parts), Path(), process_pool.ProcessPool()
        )

    found = text(["en", "fr"], rows)
    found.drop_blank_and_repeated()
    found.drop_seen([text(["en"], [(line,) for line in seen])])
    first = {}
    for row in rows:
        if all(map(str.strip, row)) and not set(map(key, row)) & set(map(key, seen)):
            first.setdefault(tuple(unicodedata.normalize("NFC", line).strip() for line in row), row)
    kept = [tuple(row.values()) for part in found.written.blocks(found.kept) for row in part.to_pylist()]
    assert kept == list(first.values())
    assert found.dropped.total() == len(rows) - len(kept)


@given(st.lists(st.text()))
def test_sentence_keys_equal_a_plain_version(text):
    assert words.sentence_keys(text) == list(map(key, text))


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), min_size=1, max_size=40))
def test_families_are_the_pairs_linked_by_shared_sentences(pairs):
    linked = np.array([[bool(set(one) & set(other)) for other in pairs] for one in pairs])
    for _ in range(6):
        linked = linked @ linked
    assert cleaning._families(np.array(pairs)).tolist() == linked.argmax(1).tolist()


@pytest.fixture(scope="module", params=["bpe", "unigram"])
def vocabulary(request, cases):
    samples = {x: [read_lines(cases / f"plain.{x}") + read_lines(cases / f"keep.{x}")] for x in ("en", "fr")}
    return learning.learn(samples, TextSettings(("en", "fr")), 600, request.param)


@settings(max_examples=60)
@given(st.lists(st.text() | st.text(" the\t\n")))
@example(["", " ", "  the  train "])
@example(["the ▁ train▁", "▁"])
def test_encoding_by_word_equals_sentencepiece_and_any_line_comes_back_composed(vocabulary, text):
    text = [unicodedata.normalize("NFC", line) for line in text]
    ids = encoding.encode_by_word(vocabulary, text, "en")
    assert list(ids) == list(vocabulary.encode(text, "en"))
    assert vocabulary.decode(ids, "en") == text


def test_huge_words_and_lines_of_control_characters_are_dropped(nmtkit, cases):
    Path("a.en").write_text(f"{'a' * 70_000}\n\x01\nA dog.\n")
    Path("a.fr").write_text("un\ndeux\nUn chien.\n")
    options = "--train", "a", "--valid", cases / "plain", "--moses", *LANGS, "-o", "data"
    assert "1 kept; dropped 1 too long, 1 blank" in nmtkit("preprocess", *options).err
    assert "1 kept; dropped 1 blank, 1 too long" in nmtkit("preprocess", *options, "--max-tokens", 800).err


def test_samples_of_a_folder_stay_aligned_and_on_disk(data, monkeypatch):
    monkeypatch.setattr(folder, "_ROWS_AT_ONCE", 7)
    monkeypatch.setattr("nmtkit.tables.parquet.BLOCK_ROWS", 300)
    found = DataFolder(data)
    sampled = [found.tokens("train", x, 50) for x in found.languages]
    decoded = (found.vocabulary.decode(side, x) for side, x in zip(sampled, found.languages, strict=True))
    assert set(zip(*decoded, strict=True)) == set(
        zip(*(found.text("train", x, 50) for x in found.languages), strict=True)
    )
    whole = found.tokens("train", "en"), found.tokens("mono.fr", "fr")
    assert all(isinstance(side.values.base, np.memmap) for side in (*sampled, *whole))


def test_a_full_disk_is_named_and_leaves_the_earlier_folder(nmtkit, shell, cases, corpus):
    nmtkit("preprocess", "--train", cases / "plain", *LANGS, "-o", "data")
    before = Path("data/manifest.json").read_bytes()
    done = shell(f"ulimit -f 20; nmtkit preprocess {corpus} --langs en,fr -o data")
    assert (done.returncode, done.stderr.count(b"\n")) == (1, 1)
    assert b"data" in done.stderr
    assert [path.name for path in Path().iterdir()] == ["data"]
    assert Path("data/manifest.json").read_bytes() == before


def test_the_scale_benchmark_runs(shell, corpus):
    script = Path(__file__).parents[2] / "recipes/benchmarks/scale.py"
    done = shell(f"python {script} {corpus}/train work --pairs 500 --vocab-size 400")
    assert done.returncode == 0, done.stderr
    rows = [line.split(" | ") for line in done.stdout.decode().splitlines()[2:]]
    assert [row[:2] for row in rows] == [["| preprocess", "500"], ["| sentencepiece", "500"]]
