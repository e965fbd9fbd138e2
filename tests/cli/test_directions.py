"""Translating, analysing and reporting with more than two languages."""

import re
from itertools import permutations
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from nmtkit import api
from nmtkit.tables.lines import read_lines

JSON = "--format", "json"
TRAINED = {("de", "en"), ("en", "de"), ("en", "fr"), ("fr", "en")}


def directions(rows):
    return {(row["source_lang"], row["target_lang"]) for row in rows}


@pytest.fixture(scope="module")
def three(nmtkit, corpus, micro, tmp_path_factory):
    """Pairs for en-fr and de-en, whose "German" is French backwards, and a barely trained model of them."""
    folder = tmp_path_factory.mktemp("three")
    for pair, size in (("en-fr", 200), ("de-en", 100)):
        (folder / "corpus" / pair).mkdir(parents=True)
        for kind, count in (("train", size), ("valid", 5), ("test", size // 20)):
            en, fr = (read_lines(corpus / f"{kind}.{language}")[:count] for language in ("en", "fr"))
            text = {"en": en, "fr": fr, "de": [line[::-1] for line in fr]}
            for language in pair.split("-"):
                (folder / "corpus" / pair / f"{kind}.{language}").write_text("\n".join(text[language]))
    nmtkit("preprocess", folder / "corpus", "--langs", "de,en,fr", "-o", folder / "data")
    nmtkit("train", folder / "data", "--method", "supervised", "--steps", 4, *micro, "-o", folder / "run")
    return folder


@pytest.fixture
def wide():
    table = pa.table({"de": ["Ja"], "en": ["Yes"], "fr": ["Oui"], "url": ["a.org"]})
    pq.write_table(table, "wide.parquet")
    return table


def test_a_column_for_each_of_three_languages_goes_every_way(nmtkit, wide):
    rows = api.read(wide).to_pylist()
    assert directions(rows) == set(permutations(["de", "en", "fr"], 2))
    assert all(row["source"] == wide[row["source_lang"]][0].as_py() and row["url"] == "a.org" for row in rows)
    assert directions(nmtkit("perturb", "wide.parquet", "--to", "en").rows) == {("de", "en"), ("fr", "en")}
    assert directions(api.read(wide, source_lang="url", target_lang="de").to_pylist()) == {("url", "de")}


def test_one_language_is_enough_if_one_trained_direction_has_it(nmtkit, three):
    def chosen(*options):
        return directions(nmtkit("translate", three / "run", *options, "--format", "parquet", stdin="A dog.").rows)

    assert chosen("--to", "de") == {("en", "de")}
    assert chosen("--from", "fr") == {("fr", "en")}
    assert chosen("--from", "fr", "--to", "de") == {("fr", "de")}
    for options in ((), ("--to", "en")):
        nmtkit.refuses("translate", three / "run", *options, stdin="A dog.", saying="de-en, en-de, en-fr, fr-en")
    assert nmtkit("lrp", three / "run", "--sentence", "A dog.", "--translation", "Un", "--to", "fr").lines


def test_untrained_directions_and_unknown_languages_are_left_out(nmtkit, three, wide):
    pq.write_table(wide.append_column("es", [["Sí"]]), "four.parquet")
    for command in ("translate", "lrp"):
        outcome = nmtkit(command, three / "run", "four.parquet", "-o", "-")
        assert directions(outcome.rows) == TRAINED
        assert "not trained to translate de-fr, de-es" in outcome.err
    nmtkit.refuses("translate", three / "run", "four.parquet", "--to", "es", saying="It has de, en, fr")


def test_every_analysis_covers_every_direction(nmtkit, three, bert):
    table = nmtkit("perturb", three / "data/test.parquet", "--kind", "case").out
    table = nmtkit("translate", three / "run", "--beam", 1, "--limit", 3, stdin=table).out
    for command in (
        ["score"],
        ["robustness"],
        ["reorder", "--aligner", "fast-align"],
        ["similarity", "--encoder", bert],
        ["lrp", three / "run", "--limit", 1],
    ):
        assert directions(nmtkit(*command, *JSON, stdin=table).json) == TRAINED
    assert directions(nmtkit("score", "--from", "en", *JSON, stdin=table).json) == {("en", "de"), ("en", "fr")}


@pytest.mark.parametrize(
    ("bitext", "has_german"), [("data", True), ("corpus", True), ("corpus/en-fr/train", False), ("corpus/en-fr", False)]
)
def test_each_pair_s_aligner_learns_from_its_own_text(nmtkit, three, wide, bitext, has_german):
    rows = api.read(wide)
    api.write(rows.append_column("hypothesis", rows["reference"]), "rows.parquet")
    said = nmtkit("reorder", "rows.parquet", "--aligner", "fast-align", "--bitext", three / bitext).err
    counts = {pair: int(count) for count, pair in re.findall(r"(\d+) sentences? of ([\w-]+)", said)}
    assert counts["de-fr"] == 1
    assert 150 < counts["en-fr"] <= 201
    assert 70 < counts["de-en"] <= 101 if has_german else counts["de-en"] == 1
    assert re.search("no (parallel )?text for.* de-fr", said)
    nmtkit.refuses("reorder", "rows.parquet", "--bitext", "nowhere", saying="Cannot find")


def test_a_report_of_many_directions_draws_them_together_unless_one_is_chosen(nmtkit):
    rows = [
        {"step": step, "source_lang": a, "target_lang": b, "source": "a b c d", "hypothesis": "a b c d"}
        for step in (10, 20)
        for a, b in permutations(["de", "en", "fr"], 2)
        for _ in range(3 if a == "de" else 2)
    ]
    api.write(api.score(pa.Table.from_pylist(rows)).rows, "rows.parquet")
    nmtkit("report", "rows.parquet", "-o", "all.html")
    page = Path("all.html").read_text()
    assert re.findall('<figure role="img" aria-label="(.*?)"', page) == ["copy rate: all directions"]
    assert all(part in page for part in ("<td>fr-de</td>", "2 to 3 sentences", "table in every direction"))
    nmtkit("report", "rows.parquet", "--from", "de", "--to", "fr", "-o", "one.html")
    assert re.findall('aria-label="(.*?)"', Path("one.html").read_text()) == ["copy rate: de-fr"]
