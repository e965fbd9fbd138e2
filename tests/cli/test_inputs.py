"""Ordinary and odd text, followed through the commands that users type."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import typer.main

from nmtkit import api
from nmtkit.analysis.lrp import maps
from nmtkit.cli.main import app
from nmtkit.corpus.folder import DataFolder
from nmtkit.tables.lines import read_lines

LANGS = "--langs", "en,fr"
MODEL = Path(__file__).parent.parent / "releases/0.1/finished"


@pytest.mark.parametrize(("name", "line"), [("latin1.fr", 3), ("utf16.fr", 1)])
def test_other_encodings_are_refused_on_stdin_and_in_scoring(nmtkit, cases, name, line):
    nmtkit.refuses(
        "perturb", "--kind", "case", stdin=(cases / name).read_bytes(), saying=f"stdin, line {line}: not UTF-8"
    )
    files = "--hypothesis", cases / name, "--reference", cases / "plain.fr"
    nmtkit.refuses("score", *files, "-o", "rows", saying=f"{name}, line {line}: not UTF-8")


@pytest.mark.parametrize(("name", "rows"), [("empty.txt", 0), ("separators.en", 5), ("long.en", 5), ("blanks.en", 5)])
@pytest.mark.parametrize("kind", ["misspell", "case"])
def test_perturbing_keeps_every_row_and_word(nmtkit, cases, name, rows, kind):
    found = nmtkit("perturb", cases / name, "--kind", kind, "--probability", 1).lines
    assert len(found) == rows
    assert [len(line.split()) for line in found] == [len(line.split()) for line in read_lines(cases / name)]


@pytest.mark.parametrize("language", ["fr", "gu", "kk", "es", "tr"])
def test_text_comes_through_a_data_folder_intact(nmtkit, cases, language):
    text = {"en": read_lines(cases / "keep.en"), language: read_lines(cases / f"keep.{language}")}
    mono = [word for x in text for word in ("--mono", f"{x}={cases}/keep.{x}")]
    Path("valid.tsv").write_text(f"en\t{language}\na\tb\n")
    nmtkit("preprocess", *mono, "--valid", "valid.tsv", "--langs", f"{language.upper()},en", "-o", "data")
    data = DataFolder(Path("data"))
    assert {x: data.text(f"mono.{x}", x, 10) for x in text} == text
    decoded = {x: data.vocabulary.decode(data.tokens(f"mono.{x}", x), x) for x in data.languages}
    assert decoded == {x: [line.strip() for line in lines] for x, lines in text.items()}


@pytest.mark.parametrize("case", ["--truecase", "--lowercase"])
def test_lossy_settings_are_recorded_leave_references_alone_and_split_no_word(nmtkit, cases, case):
    for language in ("gu", "tr"):
        Path(f"a.{language}").write_text("\n".join(read_lines(cases / f"keep.{language}")[:4]))
    Path("b.tsv").write_text("gu\ttr\n" + "".join(f"{n}\tBu {n}.\n" for n in range(3)))
    nmtkit("preprocess", "--train", "b.tsv", "--test", "a", "--moses", case, "--langs", "gu,tr", "-o", "data")
    data = DataFolder(Path("data"))
    assert (data.manifest.settings["moses"], data.manifest.settings[case[2:]]) == (True, True)
    for language, lines in pq.read_table("data/test.parquet").to_pydict().items():
        assert lines == read_lines(Path(f"a.{language}"))
    for language, word in (("gu", "પ્રશ્નનો"), ("tr", "İstanbul'dan")):
        (back,) = data.vocabulary.decode(data.vocabulary.encode([word], language), language)
        assert back == (word.replace("İ", "i") if case == "--lowercase" else word)


def test_a_vocabulary_smaller_than_asked_is_reported(nmtkit, cases):
    outcome = nmtkit("preprocess", "--train", cases / "menu", "--vocab-size", 60_000, "--langs", "es,tr", "-o", "data")
    assert f"{len(DataFolder(Path('data')).vocabulary)} subwords (the text does not support 60,000)" in outcome.err


def test_a_corpus_folder_may_mix_formats(nmtkit, cases):
    Path("corpus").mkdir()
    shutil.copy(cases / "formats/memory.tmx", "corpus/train.tmx")
    shutil.copy(cases / "menu.es", "corpus/valid.en_GB.txt")
    shutil.copy(cases / "menu.tr", "corpus/valid.FR")
    shutil.copy(cases / "keep.en", "corpus/mono.EN")
    Path("corpus/mono.fr.jsonl").write_text('{"text": "Un chat dort."}\n')
    for name in ("src.en", "ref.fr"):
        Path(f"corpus/test-news-{name}.sgm").write_text(f"<seg>{name}</seg>")
    nmtkit("preprocess", "corpus", *LANGS, "-o", "data")
    counts = json.loads(Path("data/manifest.json").read_text())["counts"]
    kept = {name: found["kept"] for name, found in counts.items()}
    assert kept == {"train": 5, "mono.en": 6, "mono.fr": 1, "valid": 5, "test-news": 1}


def test_a_missing_file_and_a_missing_language_are_refused(nmtkit, cases):
    nmtkit.refuses(
        "preprocess", "--train", cases / "plain", "--mono", "fr=nowhere", *LANGS, "-o", "data", saying="nowhere"
    )
    files = "--hypothesis", cases / "plain.fr", "--reference", cases / "plain.fr", "--from", "en", "--to", "fr"
    nmtkit.refuses("score", "--to", "de", stdin=nmtkit("score", *files, "-o", "-").out, saying="It has en, fr")


def test_neighbours_and_batch_size_change_neither_output_nor_length_limit(nmtkit, run, cases):
    # An early checkpoint, sampled hot, runs into the limit.
    options = "translate", run, "--to", "fr", "--checkpoints", 16, "--precision", "float32", "--sample"
    options += "--temperature", 9
    text = f"A dog.\n{' '.join(read_lines(cases / 'plain.en')[:2])}\n"
    alone, together = nmtkit(*options, stdin="A dog."), nmtkit(*options, stdin=text)
    assert "reached the length limit" in alone.err
    assert alone.lines == together.lines[:1]
    assert nmtkit(*options, "--batch-tokens", 1, stdin=text).lines == together.lines


def test_ter_states_its_scale_and_case(nmtkit, cases):
    shown = nmtkit("score", "--hypothesis", cases / "plain.en", "--reference", cases / "plain.en").lines
    assert [line for line in shown if line.startswith("ter:") and "case:lc" in line and "per 100" in line]


def test_relevance_takes_batches_that_do_not_grow_with_the_corpus(nmtkit, run, corpus, monkeypatch):
    sizes, record = [], maps.TransformerPass
    monkeypatch.setattr(maps._CELLS, "cpu", 1 << 18)
    monkeypatch.setattr(
        maps,
        "TransformerPass",
        lambda model, source, *rest: sizes.append(len(source.values)) or record(model, source, *rest),
    )
    options = (
        "lrp",
        run,
        "--source",
        corpus / "test.en",
        "--reference",
        corpus / "test.fr",
        "--to",
        "fr",
        "--device",
        "cpu",
    )
    nmtkit(*options, "--limit", 25)
    few = max(sizes)
    nmtkit(*options, "--limit", "all")
    assert max(sizes) < 2 * few


def test_no_option_drops_an_earlier_value(nmtkit):
    for name, command in typer.main.get_command(app).commands.items():
        for option in command.params:
            if option.param_type_name == "option" and not (option.multiple or option.is_flag):
                twice = option.opts[0], "1", option.opts[-1], "2"
                nmtkit.refuses(name, *twice, saying=f"{option.opts[0]} takes one value, but got '1' and '2'")
    assert nmtkit("perturb", "--kind", "case", "--kind=case", "--probability", 0, stdin="a").lines == ["a"]
    nmtkit.refuses("preprocess", "--columns", "en=1,EN=2", *LANGS, "-o", "data", saying="both 1 and 2")


def test_tables_of_bare_sources_are_translated_as_in_python(nmtkit):
    tables = {"one": pa.table({"source": ["A dog.", "A cat."], "n": [7, 8]}), "two": pa.table({"source": ["A cook."]})}
    for name, table in tables.items():
        pq.write_table(table, f"{name}.parquet")
    rows = nmtkit("translate", MODEL, "one.parquet", "two.parquet", "--from", "en", "--beam", 1).rows
    assert [(row["test_set"], row["id"], row["n"]) for row in rows] == [("one", 0, 7), ("one", 1, 8), ("two", 0, None)]
    for given in (list(tables.values()), ["one.parquet", "two.parquet"]):
        expected = api.load(MODEL).translate_table(given, source_lang="en", beam=1)
        for column in ("source", "hypothesis", "source_lang", "target_lang"):
            assert [row[column] for row in rows] == expected[column].to_pylist()


def test_ids_run_on_through_a_long_bare_table(nmtkit):
    pq.write_table(pa.table({"source": ["a"] * 5}), "a.parquet", row_group_size=2)
    assert [row["id"] for row in nmtkit("perturb", "a.parquet", "--kind", "case").rows] == [*range(5)] * 2


def test_bare_translations_are_systems_named_by_their_files(nmtkit):
    for name, text in (("right", "oui"), ("wrong", "non")):
        pq.write_table(pa.table({"hypothesis": [text], "reference": ["oui"]}), f"{name}.parquet")
    found = nmtkit("score", "right.parquet", "wrong.parquet", "--baseline", "right", "--format", "json").json
    assert [(row["system"], row["exact_match"]) for row in found] == [("right", 100), ("wrong", 0)]


def test_filters_join_tables_of_any_format_but_not_text(nmtkit, cases):
    pq.write_table(pa.table({"English": ["yes"], "French": ["oui"]}), "named.parquet")
    pq.write_table(pa.table({"en": ["no"], "fr": ["non"], "source": ["a crawl"]}), "coded.parquet")
    command = "perturb", "--from", "en", "--to", "fr", "--kind", "case", "named.parquet", "coded.parquet"
    rows = nmtkit(*command, cases / "formats/memory.tmx").rows
    clean = [row["source"] for row in rows if row["perturbation"] == "none"]
    assert clean == ["yes", "no", *read_lines(cases / "plain.en")]
    nmtkit.refuses(*command, cases / "plain.en", saying="plain.en is text")
