import io
import re
from pathlib import Path
from xml.etree import ElementTree

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sacrebleu

from nmtkit import api

DOCS = Path(__file__).parent.parent / "docs"


@pytest.fixture(scope="module")
def model(run):
    return api.load(run)


@pytest.fixture(scope="module")
def translated(nmtkit, run, data):
    perturbed = nmtkit("perturb", data / "test.parquet", "--to", "fr").out
    return nmtkit("translate", run, "--limit", 6, "--beam", 1, stdin=perturbed).out


def table(parquet):
    return pq.read_table(io.BytesIO(parquet))


def test_the_manual_s_examples_run(nmtkit, corpus, monkeypatch):
    Path("corpus").symlink_to(corpus)
    train, shorter = api.train, {"steps": 40, "model.layers": 1, "model.width": 32, "validation.sentences": 5}
    monkeypatch.setattr(api, "train", lambda *given, set, **options: train(*given, set=set | shorter, **options))
    names = {}
    for block in re.findall(r"```python\n(.*?)```", (DOCS / "python.md").read_text(), re.S):
        exec(block, names)
    rows = names["rows"].to_pydict()
    oracle = sacrebleu.corpus_bleu(rows["hypothesis"], [rows["reference"]], lowercase=True)
    assert names["bleu"] == pytest.approx(oracle.score)
    assert "source_contribution" in pq.read_schema("rows.parquet").names
    assert nmtkit("lrp", "run", "rows.parquet", "--limit", 1, "--format", "json").json[0]["explained"] == 1
    assert "rule:alpha-beta" in Path("report.html").read_text()


def test_the_manual_names_every_function():
    assert [name for name in api.__all__ if not re.search(rf"[`.]{name}\b", (DOCS / "python.md").read_text())] == []


def test_text_and_tables_are_translated_as_by_the_command(nmtkit, model, run, data, translated):
    lines = ["The cook eats a cake.", "", "A dog sees the cow."]
    expected = nmtkit("translate", run, "--to", "fr", "--sample", "--seed", 3, stdin="\n".join(lines)).lines
    assert model.translate(iter(lines), target_lang="fr", sample=True, seed=3) == expected
    assert model.translate([], target_lang="fr") == []
    rows = model.translate_table(pa.table({"source": lines}), source_lang="en", sample=True, seed=3)
    assert rows["hypothesis"].to_pylist() == expected
    rows = model.translate_table(api.perturb(data / "test.parquet", target_lang="fr"), limit=6, beam=1)
    assert rows.to_pylist() == table(translated).to_pylist()
    assert rows.schema.metadata[b"nmtkit"] == pq.read_metadata(io.BytesIO(translated)).metadata[b"nmtkit"]


def test_lines_are_perturbed_as_by_the_command(nmtkit):
    lines = ["Istanbul'da iki kedi", "", "Bir iki"]
    expected = nmtkit("perturb", "--kind", "case", "--from", "tr", "--probability", 1, stdin="\n".join(lines)).lines
    assert api.perturb_lines(lines, "case", probability=1, lang="tr") == expected != lines
    assert api.perturb_lines([], "case") == []


@pytest.mark.parametrize("name", ["score", "robustness", "reorder", "similarity", "lrp"])
def test_an_analysis_gives_the_command_s_rows_and_summary(nmtkit, run, bert, translated, name):
    first = [run] if name == "lrp" else []
    options = {"similarity": {"encoder": bert}, "lrp": {"limit": 2}, "score": {"tokenize": "intl"}}.get(name, {})
    words = [word for option, value in options.items() for word in (f"--{option}", value)]
    printed = nmtkit(name, *first, *words, "--format", "json", "-o", "rows.parquet", stdin=translated).json
    Path("given.parquet").write_bytes(translated)
    result = getattr(api, name)(*first, api.read("given.parquet"), **options)
    assert result.rows.to_pylist() == pq.read_table("rows.parquet").to_pylist()
    reference = (DOCS / "columns.md").read_text()
    measures = {re.sub("_low$|_high$", "", column) for column in result.summary.column_names}
    assert not [
        x for x in measures if f"`{x}`" not in reference and re.sub("source|reference", "X", x) not in reference
    ]
    assert [row | {"signatures": result.signatures} for row in result.summary.to_pylist()] == printed


def test_a_table_made_by_hand_gets_keys_and_keeps_its_columns():
    text = {"hypothesis": ["a b c d", "a b c x", "e f g h", "e f g h"], "reference": ["a b c d"] * 2 + ["e f g h"] * 2}
    result = api.score(pa.table({"system": ["x", "y"] * 2, "note": [1, 2, 3, 4], **text}), baseline="x")
    assert result.rows.select(["system", "id", "note"]).to_pydict() == {
        "system": ["x", "x", "y", "y"], "id": [0, 1, 0, 1], "note": [1, 3, 2, 4]
    }  # fmt: skip
    assert result.summary["exact_match"].to_pylist() == [100, 50]
    assert result.summary["p_value"].null_count == 1


@pytest.mark.parametrize(
    ("call", "saying"),
    [
        (lambda model, run, rows: model.translate("One string", target_lang="fr"), "a list of strings"),
        (lambda model, run, rows: model.translate(["A dog."]), "--to en or --to fr"),
        (lambda model, run, rows: api.load(run, checkpoints="all").translate(["A"]), "translate_table"),
        (lambda model, run, rows: api.score({"hypothesis": ["a"]}), "a pyarrow table"),
        (lambda model, run, rows: api.score(pa.table({"text": ["a"]})), "the table has the columns text"),
        (lambda model, run, rows: api.score([rows, rows]), "table 1 and table 2 both hold"),
        (lambda model, run, rows: api.report([api.score(rows, lowercase=x).rows for x in (0, 1)], "x"), "different"),
        (lambda model, run, rows: api.lrp(run, rows, rule="epsilon"), "alpha-beta or attnlrp"),
        (lambda model, run, rows: api.lrp(run, rows, alpha=2), "between 0 and 1"),
        (lambda model, run, rows: api.perturb_lines(["a"], "case", probability=10), "between 0 and 1"),
    ],
)
def test_bad_arguments_are_explained(model, run, translated, call, saying):
    with pytest.raises(api.InputError, match=saying):
        call(model, run, table(translated))


def test_a_table_with_a_column_for_each_language_goes_both_ways():
    rows = api.read(pa.table({"en": ["Yes"], "fr": ["Oui"]})).select(["source_lang", "source", "reference"])
    assert rows.to_pydict() == {"source_lang": ["en", "fr"], "source": ["Yes", "Oui"], "reference": ["Oui", "Yes"]}


def test_an_analysis_does_not_overwrite_its_redirected_input(shell):
    pq.write_table(api.read(pa.table({"hypothesis": ["a"], "reference": ["a"]})), "rows")
    assert b"both an input and the output" in shell("nmtkit score -o rows < rows").stderr


def test_importing_and_scoring_load_no_torch(shell):
    program = (
        "import sys, nmtkit; assert 'pyarrow' not in sys.modules; from nmtkit import api; import pyarrow as pa; "
        "api.score(pa.table({'hypothesis': ['a'], 'source': ['a']})); assert 'torch' not in sys.modules"
    )
    assert shell(f'python -c "{program}"').returncode == 0


def test_a_notebook_shows_a_result_as_a_table_in_which_names_stay_text():
    name = "<script>alert(1)</script> & co"
    result = api.score(pa.table({"system": [name], "hypothesis": ["a b c d"], "reference": ["a b c d"]}))
    shown = ElementTree.fromstring(result._repr_html_().replace("<br>", " "))
    cells = {head.text: cell.text for head, cell in zip(shown.iter("th"), shown.iter("td"), strict=True)}
    assert (cells["system"], cells["bleu"]) == (name, "100.00 [100.00, 100.00]")


def test_filters_take_the_files_that_their_commands_take(nmtkit, cases):
    path = cases / "formats/memory.tmx"
    expected = nmtkit("perturb", path, "--from", "en", "--to", "fr").rows
    assert api.perturb(path, source_lang="en", target_lang="fr").to_pylist() == expected


def test_preparing_and_training_give_paths_that_display_as_tables(corpus):
    data = api.preprocess(corpus, langs=["en", "fr"], output="data")
    small = {"model.layers": 1, "model.width": 16, "masking.windows": 2, "validation.sentences": 2}
    start = api.pretrain_lm(data, "lm", steps=2, set=small)
    run = api.train(data, "run", init=start, target_lang="fr", steps=2, set={"validation.sentences": 2})
    assert api.load(run).translate(["A dog."], beam=1)
    assert ">2000</td>" in data._repr_html_() and ">bleu_en-fr</th>" in run._repr_html_()
    with pytest.raises(api.InputError, match="steps"):
        api.train(data, "other", steps=0)
