import json
import os
import pty
import shutil
import subprocess
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import safetensors.torch

from nmtkit.models import checkpoint, checksums
from nmtkit.text.vocabulary import Vocabulary

EN, FR = "The student reads a book.", "L'étudiant lit un livre."


def test_text_gives_one_line_for_each_line_and_blank_stays_blank(nmtkit, run):
    assert nmtkit("translate", run, "--to", "fr", stdin=f"\ufeff{EN}\r\n\n \t\n{EN}").lines == [FR, "", "", FR]
    assert nmtkit("translate", run, "--from", "FR", stdin=FR).lines == [EN]


@pytest.mark.parametrize(("name", "rows"), [("empty.txt", 0), ("separators.en", 5), ("long.en", 5), ("keep.gu", 6)])
def test_odd_files_keep_their_rows(nmtkit, run, cases, name, rows):
    assert len(nmtkit("translate", run, cases / name, "--to", "fr").lines) == rows


def test_a_long_line_is_translated_sentence_by_sentence(nmtkit, run):
    assert nmtkit("translate", run, "--to", "fr", stdin=" ".join([EN] * 100)).lines == [" ".join([FR] * 100)]


def test_a_generated_line_break_adds_no_line(nmtkit, run, monkeypatch):
    monkeypatch.setattr(Vocabulary, "decode", lambda self, rows, language: ["a\nb\r"] * len(rows))
    assert nmtkit("translate", run, "--to", "fr", stdin=EN).lines == ["a b"]


def test_reaching_the_length_limit_is_reported(nmtkit, run):
    outcome = nmtkit("translate", run, "--to", "fr", "--checkpoints", 16, "--sample", "--temperature", 9, stdin=EN)
    assert "1 translation reached the length limit" in outcome.err


def test_a_table_goes_both_ways_through_every_checkpoint(nmtkit, run):
    pq.write_table(pa.table({"en": [EN, ""], "fr": [FR, "x"], "topic": ["school", None]}), "news.parquet")
    rows = nmtkit("translate", run, "news.parquet", "--checkpoints", "all", "--nbest", 2).rows
    steps = {int(path.name.removeprefix("step-")) for path in (run / "checkpoints").iterdir()}
    assert (
        len({(row["step"], row["source_lang"], row["id"], row["rank"]) for row in rows}) == len(rows) == len(steps) * 8
    )
    best = [row for row in rows if row["best"]]
    assert {row["step"] for row in best} == {json.loads((run / "result.json").read_text())["best"]["step"]}
    expected = {"system": "supervised", "test_set": "news", "topic": "school", "reference": FR, "hypothesis": FR}
    assert best[0].items() >= expected.items()
    assert best[1]["hypothesis"] != FR
    assert (best[2]["hypothesis"], best[2]["log_prob"]) == ("", None)


def test_references_are_likelier_given_their_own_source(nmtkit, run, corpus):
    files = "--source", corpus / "test.en", "--reference", corpus / "test.fr", "--to", "fr"
    rows = nmtkit("translate", run, *files, "--score-references", "--precision", "float32").rows
    assert all(row["reference_log_prob"] > row["mismatched_log_prob"] for row in rows)
    exact = [row for row in rows if row["hypothesis"] == row["reference"]]
    assert exact
    assert [row["log_prob"] for row in exact] == pytest.approx([row["reference_log_prob"] for row in exact], abs=1e-3)


def test_a_seed_fixes_the_samples_and_repeated_lines_get_their_own(nmtkit, run):
    def samples(seed):
        return nmtkit("translate", run, "--to", "fr", "--sample", "--seed", seed, stdin=f"{EN}\n" * 20).lines

    assert samples(1) == samples(1) != samples(2)
    assert len(set(samples(1))) > 1


def test_the_format_follows_the_extension_or_the_option(nmtkit, run):
    nmtkit("translate", run, "--to", "fr", "--name", "mine", "-o", "out.jsonl", stdin=EN)
    assert json.loads(Path("out.jsonl").read_text()).items() >= {"system": "mine", "hypothesis": FR}.items()
    header, row = nmtkit("translate", run, "--to", "fr", "--format", "tsv", stdin=EN).lines
    assert dict(zip(header.split("\t"), row.split("\t"), strict=True))["hypothesis"] == FR


def test_a_checkpoint_works_when_moved_and_is_refused_when_damaged(nmtkit, run):
    shutil.copytree(run / "checkpoints/step-600", "moved")
    assert nmtkit("translate", "moved", "--to", "fr", stdin=EN).lines == [FR]
    card = json.loads(Path("moved/config.json").read_text())
    Path("moved/config.json").write_text(json.dumps(card | {"directions": [["fr", "en"]]}))
    checksums.write(Path("moved"), {})
    assert "not trained to translate en-fr" in nmtkit("translate", "moved", "--to", "fr", stdin=EN).err
    for name, saying in {
        "model.safetensors": "cut off",
        "vocabulary.model": "vocabulary",
        "config.json": "damaged",
    }.items():
        Path("moved", name).write_bytes(Path("moved", name).read_bytes()[:-40])
        nmtkit.refuses("translate", "moved", "--to", "fr", stdin=EN, saying=saying)
    Path("moved/config.json").write_text(json.dumps(card | {"version": 99}))
    nmtkit.refuses("translate", "moved", "--to", "fr", stdin=EN, saying="Upgrade nmtkit")


def test_refusals(nmtkit, run, language_model, cases, data):
    nmtkit.refuses("translate", language_model, "--to", "fr", saying="Train it first")
    nmtkit.refuses("translate", cases / "plain.en", "--to", "fr", saying="not a folder")
    nmtkit.refuses("translate", run, stdin=EN, saying="--to en or --to fr")
    nmtkit.refuses("translate", run, "--to", "de", saying="It has en, fr")
    nmtkit.refuses("translate", run, data / "test.parquet", "--to", "de", saying="It has en, fr")
    nmtkit.refuses("translate", run, "--to", "fr", "--checkpoints", 7, saying="16, 32")
    nmtkit.refuses("translate", run, "--to", "fr", "--beam", 2, "--nbest", 3, saying="--beam 3")
    nmtkit.refuses(
        "translate", run, "--to", "en", "-o", "out", stdin=(cases / "latin1.fr").read_bytes(), saying="stdin, line 3"
    )
    Path("mine.en").write_text(EN)
    nmtkit.refuses("translate", run, "mine.en", "--to", "fr", "-o", "./mine.en", saying="both an input and the output")


@pytest.mark.parametrize("opener", [os.pipe, lambda: pty.openpty()[::-1]], ids=["pipe", "terminal"])
def test_it_answers_each_line_before_the_next_is_typed(run, environment, opener):
    reading, typing = opener()
    command = ["timeout", "--foreground", "120", "nmtkit", "translate", run, "--to", "fr"]
    with subprocess.Popen(command, stdin=reading, stdout=subprocess.PIPE, env=environment) as process:
        for _ in range(2):
            os.write(typing, f"{EN}\n".encode())
            assert process.stdout.readline().decode() == f"{FR}\n"
        process.terminate()
    os.close(reading)
    os.close(typing)


def test_weights_that_are_not_numbers_are_refused(nmtkit, run):
    (found,) = checkpoint.find(run)
    weights = safetensors.torch.load_file(found.folder / checkpoint.WEIGHTS_FILE)
    weights["output_bias"][7] = float("nan")
    checkpoint.save(Path("broken"), found.metadata, weights, found.vocabulary())
    nmtkit.refuses("translate", "broken", "--to", "fr", stdin="A dog.\n", saying=["NaN", "output_bias"])


def test_samples_are_limited_and_made_a_bounded_number_at_a_time(nmtkit, run, data, monkeypatch):
    command = "translate", run, data / "test.parquet", "--limit", 5, "--sample", "--precision", "float32", "--nbest"
    nmtkit.refuses(*command, 100_000, saying="at most 1,000")
    whole = nmtkit(*command, 3).rows
    monkeypatch.setattr("nmtkit.decoding.job._MOST_HYPOTHESES", 6)
    in_parts = nmtkit(*command, 3)
    assert [row["hypothesis"] for row in in_parts.rows] == [row["hypothesis"] for row in whole]
    assert pq.ParquetFile(pa.BufferReader(in_parts.out)).num_row_groups == 6
