"""`preprocess` with more than two languages, and with a subfolder for each pair."""

import json
import re
import shutil
from itertools import combinations, permutations
from pathlib import Path

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nmtkit.api.preparing import preprocess
from nmtkit.corpus.folder import DataFolder
from nmtkit.runtime.errors import InputError
from nmtkit.tables.lines import read_lines

THREE = "--langs", "de,en,fr"


def write(prefix, languages, numbers):
    """Line files in which sentence n is `LANG n`."""
    Path(prefix).parent.mkdir(parents=True, exist_ok=True)
    for language in languages.split():
        Path(f"{prefix}.{language}").write_text("".join(f"{language} {n}\n" for n in numbers))


def column(name, language):
    return pq.read_table(f"data/{name}.parquet")[language].to_pylist()


def kept():
    return {name: counts.kept for name, counts in DataFolder(Path("data")).manifest.counts.items()}


def directions(name):
    return set(zip(column(name, "source_lang"), column(name, "target_lang"), strict=True))


def test_a_folder_gives_its_own_files_and_those_of_its_pairs(nmtkit):
    write("corpus/train", "en fr", range(20))
    write("corpus/fr-en/train", "en fr", range(20, 40))
    write("corpus/en-de/dev", "de en", range(100, 103))
    write("corpus/en-de/mono", "de", range(200, 210))
    write("corpus/mono", "de kk", range(300, 320))
    assert "not reading" not in nmtkit("preprocess", "corpus", "--langs", "kk,en,fr,de", "-o", "data").err
    assert kept() == {
        "train.en-fr": 38, "mono.de": 30, "mono.kk": 19, "valid.de-en": 3, "valid.en-fr": 2, "valid.kk": 1, "valid": 10
    }  # fmt: skip
    data = DataFolder(Path("data"))
    assert (data.manifest.version, data.pairs, data.monolingual) == (2, [("en", "fr")], ["de", "kk"])
    assert data.valid_pairs == [("de", "en"), ("en", "fr")]
    for x in data.languages:
        assert {line.split()[0] for line in data.held_out(x, 9)} == {x}
        assert data.vocabulary.decode(data.tokens(data.main_text(x), x), x) == column(data.main_text(x), x)


def test_two_languages_are_taken_from_a_folder_of_more_and_the_rest_is_named(nmtkit):
    write("corpus/de-hsb/train", "de hsb", range(20))
    write("corpus/de-dsb/test", "de dsb", [30])
    write("corpus/de-dsb/mono", "de dsb", [40])
    write("corpus/dsb-hsb/train", "dsb hsb", [50])
    write("corpus/test", "de dsb", [60])
    said = nmtkit("preprocess", "corpus", "--langs", "de,hsb", "-o", "data").err
    assert "not reading de-dsb/mono.dsb, de-dsb/test.de, de-dsb/test.dsb, dsb-hsb, test.de, test.dsb." in said
    assert kept() == {"train": 19, "mono.de": 1, "valid": 1}
    assert DataFolder(Path("data")).manifest.version == 1


def test_a_region_is_not_taken_for_its_language(nmtkit):
    write("corpus/pt-BR-en/train", "en pt-BR", range(20))
    Path("corpus/train.tsv").write_text("en\tpt\n" + "".join(f"en {n}\tpt {n}\n" for n in range(20, 60)))
    nmtkit("preprocess", "corpus", "--langs", "en,pt,pt-BR", "-o", "data")
    assert kept() == {"train.en-pt": 38, "train.en-pt-BR": 19, "valid.en-pt": 2, "valid.en-pt-BR": 1, "valid": 6}


def test_text_that_is_missing_or_ambiguous_is_refused(nmtkit, shell):
    write("corpus/de-en/train", "de en", range(9))
    write("corpus/en-fr/test", "en fr", [10])
    write("lone", "fr", [11])
    Path("bare.de-fr.tsv").write_text("eins\tun\n")
    Path("other.tsv").write_text("en\tkk\none\tбір\n")
    Path("headed.tsv").write_text("en\tde\none\teins\n")
    Path("latin.tsv").write_bytes(b"en\tfr\nsummer\t\xe9t\xe9\n")
    for options, saying in {
        (): "corpus has no training text in fr.",
        ("--train", "lone"): "Cannot find lone.LANG for two of de, en, fr",
        ("--train", "other.tsv"): "other.tsv has no columns of text for two of de, en, fr",
        ("--train", "latin.tsv"): "latin.tsv, line 2",
        ("--train", "bare.de-fr.tsv", "--columns", "en=1,fr=2"): "is named for de and fr",
        ("--train", "headed.tsv", "--columns", "en=1,fr=2"): "which is headed de",
        ("--test", "corpus/en-fr/test", "--test", "corpus/en-fr/test"): "both become test.parquet for en-fr",
    }.items():
        nmtkit.refuses("preprocess", "corpus", *options, *THREE, "-o", "data", saying=saying)
    assert b"is a pipe" in shell("nmtkit preprocess --train <(cat headed.tsv) --langs de,en,fr -o data").stderr


def table(name, header, rows):
    records = [dict(zip(header, row, strict=True)) for row in rows]
    match Path(name).suffix:
        case ".parquet":
            pq.write_table(pa.Table.from_pylist(records), name)
        case ".jsonl":
            Path(name).write_text("".join(json.dumps({k: v for k, v in r.items() if v}) + "\n" for r in records))
        case ".xlsx":
            book = openpyxl.Workbook()
            for row in [["A title"], header, *rows]:
                book.active.append(row)
            book.save(name)
        case ".tmx":
            units = ("".join(f'<tuv lang="{k}"><seg>{v}</seg></tuv>' for k, v in r.items() if v) for r in records)
            Path(name).write_text(f"<tmx><body>{''.join(f'<tu>{unit}</tu>' for unit in units)}</body></tmx>")
        case suffix:
            Path(name).write_text("".join(("," if suffix == ".csv" else "\t").join(r) + "\n" for r in [header, *rows]))


@pytest.mark.parametrize("suffix", ["tsv", "csv", "xlsx", "jsonl", "tmx", "parquet"])
def test_a_table_gives_the_pairs_that_it_has(nmtkit, suffix):
    rows = [[f"fr {n}", "note", f"en {n}", ""] for n in range(3)] + [["", "note", "en 3", "de 3"]]
    table(f"a.{suffix}", ["French", "comment", "EN", "de"], rows)
    write("dev", "de en fr kk", [9])
    write("news", "kk", [8])
    options = "--train", f"a.{suffix}", "--valid", "dev", "--mono", "kk=news.kk"
    nmtkit("preprocess", *options, "--langs", "de,en,fr,kk", "-o", "data")
    assert DataFolder(Path("data")).pairs == [("de", "en"), ("en", "fr")]
    assert pq.read_table("data/train.de-en.parquet").to_pydict() == {"de": ["de 3"], "en": ["en 3"]}
    assert column("train.en-fr", "fr") == ["fr 0", "fr 1", "fr 2"]


@pytest.mark.parametrize(
    ("name", "head", "columns", "pairs"),
    [
        ("a.tsv", [], "fr=1,en=2,de=3", ["de-en", "de-fr", "en-fr"]),
        ("a.tsv", ["Zin\ten\tSatz"], "fr=Zin,de=Satz", ["de-en", "de-fr", "en-fr"]),
        ("a.tsv", [], "fr=1,en=2", ["en-fr"]),
        ("a.fr-en.tsv", [], None, ["en-fr"]),
    ],
)
def test_columns_may_be_numbered_named_or_given_by_the_file_name(name, head, columns, pairs):
    Path(name).write_text("\n".join([*head, "fr 1\ten 1" + "\tde 1" * bool(columns)]))
    write("dev", "de en fr", [9])
    write("news", "de", [8])
    preprocess(train=name, valid="dev", mono={"de": "news.de"}, columns=columns, langs="de,en,fr", output="data")
    found = {path.name.split(".")[1]: pq.read_table(path).to_pydict() for path in Path("data").glob("train.*")}
    assert found == {pair: {x: [f"{x} 1"] for x in pair.split("-")} for pair in pairs}


def test_test_sets_are_long_tables_of_every_pair(nmtkit):
    write("train", "de en fr", range(20))
    write("a", "de en", [30, 31])
    write("b", "en fr", [32])
    write("c", "de en fr", [33])
    segment = '<{0} lang="{1}"><p><seg id="1">{1} 34</seg></p></{0}>'.format
    Path("d.xml").write_text(f'<dataset><doc id="1">{segment("src", "de")}{segment("ref", "fr")}</doc></dataset>')
    tests = "--test", "a", "--test", "b", "--test", "news-fr-de=c", "--test", "wmt=d.xml"
    nmtkit("preprocess", "--train", "train", *tests, *THREE, "-o", "data")
    assert directions("test") == {("de", "en"), ("en", "de"), ("en", "fr"), ("fr", "en")}
    assert directions("test-news-fr-de") == {("fr", "de")}
    assert directions("test-wmt") == {("de", "fr"), ("fr", "de")}
    assert directions("valid") == set(permutations(["de", "en", "fr"], 2))
    rows = nmtkit("perturb", "data/test.parquet", "--from", "en", "--to", "de", "--kind", "case").rows
    found = [(x["test_set"], x["id"], x["source"], x["reference"]) for x in rows if x["perturbation"] == "none"]
    assert found == [("test", 0, "en 30", "de 30"), ("test", 1, "en 31", "de 31")]


def test_valid_repeats_and_is_joined(nmtkit):
    write("train", "de en fr", range(20))
    write("a", "de en", [30])
    write("b", "de en", [31])
    nmtkit("preprocess", "--train", "train", "--valid", "a", "--valid", "b", *THREE, "-o", "data")
    assert column("valid.de-en", "de") == ["de 30", "de 31"]


def test_no_pair_trains_on_the_validation_or_test_sentences_of_another(nmtkit):
    write("corpus/de-en/train", "de en", range(100))
    write("corpus/de-en/valid", "de en", [200])
    write("corpus/en-fr/train", "en fr", [*range(100), 200])
    write("corpus/de-fr/test", "de fr", [7])
    write("corpus/mono", "de en fr", range(100))
    nmtkit("preprocess", "corpus", "--unpair", *THREE, "-o", "data")
    unseen = {*column("valid", "source"), *column("test", "source")}
    assert len(unseen) == 2 + 2 + 2 * 5
    paths = [*Path("data").glob("train.*"), *Path("data").glob("mono.*")]
    trained = {line for path in paths for side in pq.read_table(path).to_pydict().values() for line in side}
    assert trained == {f"{x} {n}" for x in ("de", "en", "fr") for n in range(100)} - unseen


def test_the_pairs_of_a_multi_way_corpus_hold_out_the_same_rows_and_unpair_together(nmtkit):
    write("train", "de en fr", range(301))
    Path("train.fr").write_text(Path("train.fr").read_text().replace("fr 0\n", "\n"))  # so that their shuffles differ
    nmtkit("preprocess", "--train", "train", "--unpair", *THREE, "-o", "data")
    assert [kept()[f"train.{a}-{b}"] for a, b in combinations(["de", "en", "fr"], 2)] == [286, 285, 285]
    numbers = [[int(line.split()[1]) for line in column(f"mono.{x}", x)] for x in ("de", "en", "fr")]
    assert all(90 < len(found) < 100 for found in numbers)
    assert len(set().union(*numbers)) == sum(map(len, numbers)) == 286


def test_text_settings_a_sample_and_a_reused_vocabulary_serve_every_language(nmtkit):
    nmtkit("corpus", "toy", "--langs", "en,fr,fx", "--pairs", 40, "--mono", 40, "--held-out", 5, "-o", "toy")
    nmtkit("preprocess", "toy", "--langs", "en,fr,fx", "--truecase", "--moses", "-o", "first")
    shutil.rmtree("toy/en-fx")
    nmtkit("preprocess", "toy", "--langs", "en,fr,fx", "--vocab", "first", "--max-mono", 7, "-o", "data")
    data = DataFolder(Path("data"))
    assert data.manifest.vocabulary == DataFolder(Path("first")).manifest.vocabulary
    assert [data.size(f"mono.{x}") for x in data.languages] == [7, 7, 7]
    assert list(data.tokens("train.fr-fx", "fx")) == list(
        data.vocabulary.encode(read_lines(Path("toy/fr-fx/train.fx")), "fx")
    )
    nmtkit.refuses("preprocess", "toy", "--langs", "en,fr", "--vocab", "first", "-o", "two", saying="--langs en,fr,fx;")
    nmtkit("preprocess", "toy", "--langs", "en,fr", "-o", "data")
    assert {path.stem for path in Path("data").glob("*.parquet")} == {"train", "valid", "test", "mono.en", "mono.fr"}


def test_python_makes_the_folder_that_the_command_makes(nmtkit):
    write("a", "de en", [*range(20), 0])
    write("b", "de fr", [30, 31])
    write("c", "fr", [40, 41])
    write("d", "fr", [42])
    options = "--train", "a", "--test", "news=b", "--mono", "fr=c.fr", "--mono", "fr=d.fr"
    said = nmtkit("preprocess", *options, *THREE, "-o", "shell").err
    given = {"train": [Path("a")], "test": {"news": "b"}, "mono": {"fr": ["c.fr", Path("d.fr")]}}
    result = preprocess(**given, langs=["fr", "de", "en"], output="data")
    assert Path(result, "manifest.json").read_text() == Path("shell/manifest.json").read_text()
    assert f"{result}\n" == said
    first = result.counts.to_pylist()[0]
    assert (first["name"], first["kept"], first["duplicate"], first["held_out"]) == ("train.de-en", 19, 1, 1)
    assert "train.de-en 19 1 1" in " ".join(re.sub("<.*?>", " ", result._repr_html_()).split())
    for wrong, saying in ({"vocab_type": "char"}, "use bpe"), ({"max_mono": 0}, "at least 1"):
        with pytest.raises(InputError, match=saying):
            preprocess(**given, **wrong, langs="de,en,fr", output="data")
