from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from torch.autograd.profiler import profile

from nmtkit.analysis.lrp import maps, relevance, sweep

JSON = "--format", "json"


def test_each_row_is_explained_by_the_checkpoint_that_wrote_it(nmtkit, run, data):
    table = nmtkit("translate", run, data / "test.parquet", "--checkpoints", "16,600", "--beam", 1).out
    rows = nmtkit("lrp", run, "--limit", 6, "-o", "-", stdin=table).rows
    explained = [row for row in rows if row["source_map"]]
    assert (len(rows), len(explained), len({row["id"] for row in explained})) == (400, 24, 6)
    for row in explained:
        assert "".join(row["prefix_pieces"]).replace("▁", " ").strip() == row["reference"]
        totals = [
            sum(source) + sum(prefix) for source, prefix in zip(row["source_map"], row["prefix_map"], strict=True)
        ]
        assert totals == pytest.approx([1] * len(row["predicted_pieces"]), abs=1e-5)
    summary = nmtkit("lrp", run, "--limit", 6, *JSON, stdin=table).json
    assert summary == nmtkit("lrp", run, data / "test.parquet", "--checkpoints", "16,600", "--limit", 6, *JSON).json
    assert [row["explained"] for row in summary] == [6] * 4
    assert summary[0]["source_contribution"] != summary[2]["source_contribution"]
    assert (
        summary[2]["source_contribution_low"]
        < summary[2]["source_contribution"]
        < summary[2]["source_contribution_high"]
    )
    assert summary[2]["contribution_by_step"][0] == pytest.approx(1)


def test_the_prefix_is_the_reference_the_model_s_output_or_another_target(nmtkit, run, corpus):
    def prefixes(*options):
        rows = nmtkit("lrp", run, "--source", corpus / "test.en", "--to", "fr", "--limit", 5, "-o", "-", *options).rows
        return {row["id"]: "".join(row["prefix_pieces"]).replace("▁", " ").strip() for row in rows if row["prefix"]}

    translations = nmtkit("translate", run, corpus / "test.en", "--to", "fr", "--precision", "float32").lines
    assert prefixes().items() <= dict(enumerate(translations)).items()
    references, others = (
        prefixes("--reference", corpus / "test.fr", "--prefix", kind) for kind in ("reference", "random")
    )
    assert sorted(others.values()) == sorted(references.values())
    assert not others.items() & references.items()


def test_blank_and_overlong_rows_are_null_with_a_reason(nmtkit, run, cases):
    files = "--source", cases / "blanks.en", "--reference", cases / "long.en", "--to", "fr"
    outcome = nmtkit("lrp", run, *files, "-o", "-")
    assert [row["source_contribution"] is None for row in outcome.rows] == [False, True, True, True, False]
    assert "3 rows could not be explained" in outcome.err
    Path("blank").write_text("\n")
    assert nmtkit("lrp", run, "--source", "blank", "--to", "fr", *JSON).json[0]["source_contribution"] is None


def test_identical_rows_are_explained_once(nmtkit, run, data, monkeypatch):
    explain, counts = maps.explain, []
    monkeypatch.setattr(maps, "explain", lambda *given: counts.append(len(given[2])) or explain(*given))
    table = nmtkit("perturb", data / "test.parquet", "--to", "fr", "--probability", 0).out
    assert [row["explained"] for row in nmtkit("lrp", run, "--limit", 4, *JSON, stdin=table).json] == [4, 4, 4]
    assert counts == [4]


@pytest.mark.parametrize("rule", ["alpha-beta", "attnlrp"])
def test_masking_relevant_pieces_hurts_more_than_masking_random_ones(nmtkit, run, data, rule):
    options = "--to", "fr", "--limit", 30, "--rule", rule, "--faithfulness"
    (row,) = nmtkit("lrp", run, data / "test.parquet", *options, *JSON).json
    assert row["faithfulness_low"] > row["faithfulness_random_high"] > 0


def test_it_says_that_only_the_first_reference_is_used(nmtkit, run, corpus):
    first = "lrp", run, "--source", corpus / "test.en", "--reference", corpus / "test.fr", "--to", "fr", "--limit", 2
    both = *first, "--reference", corpus / "valid.fr"
    assert b"only the first" in nmtkit(*both).out
    assert b"only the first" not in nmtkit(*first).out + nmtkit(*both, "--prefix", "model").out


@pytest.mark.parametrize("rule", ["alpha-beta", "attnlrp"])
def test_the_rules_leave_no_compiled_kernel_behind_for_each_shape(nmtkit, run, rule, monkeypatch):
    send_back = sweep.Pass.relevance

    def watched(*arguments):
        with profile() as seen:
            found = send_back(*arguments)
        operators.update(event.name for event in seen.function_events)
        return found

    operators = set()
    monkeypatch.setattr(sweep.Pass, "relevance", watched)
    nmtkit("lrp", run, "--sentence", "The cook eats.", "--to", "fr", "--rule", rule)
    assert "aten::linear" in operators
    assert not [name for name in operators if "mkldnn" in name]


def test_maps_are_written_a_block_at_a_time_and_equal_those_made_at_once(nmtkit, run, data, monkeypatch):
    table = nmtkit("translate", run, data / "test.parquet", "--to", "fr", "--beam", 2, "--nbest", 2).out
    command = "lrp", run, "--limit", 10, "--prefix", "random", "-o", "-"
    whole = nmtkit(*command, stdin=table)
    monkeypatch.setattr(relevance, "_ROWS_AT_ONCE", 4)
    blocked = nmtkit(*command, stdin=table)
    file = pq.ParquetFile(pa.BufferReader(blocked.out))
    assert [len(file.read_row_group(n)["source_map"].drop_null()) for n in range(file.num_row_groups)] == [4, 4, 2]
    assert blocked.err == whole.err
    for one, other in zip(whole.rows, blocked.rows, strict=True):
        assert all(one[name] == other[name] for name in ("id", "rank", "prefix_pieces"))
        np.testing.assert_allclose(one["source_map"] or [], other["source_map"] or [], atol=1e-4)


def test_one_sentence_is_drawn(nmtkit, run):
    lines = nmtkit("lrp", run, "--sentence", "The cook eats [b].", "--translation", "Le cuisinier", "--to", "fr").lines
    assert lines[0].startswith("source: 1:▁The 2:▁cook")
    assert [line.split()[0] for line in lines[-2:]] == ["▁Le", "▁cuisinier"]
    assert all("█" in line for line in lines[-3:])


def test_refusals(nmtkit, run, language_model, data, cases, micro):
    nmtkit("train", data, "--method", "supervised", "--steps", 16, *micro, "-o", "supervised")
    twin = nmtkit("translate", "supervised", data / "test.parquet", "--beam", 1).out  # the same name and step
    nmtkit.refuses("lrp", run, stdin=twin, saying="did not write")
    nmtkit.refuses("lrp", "supervised", "--checkpoints", "all", stdin=twin, saying="Leave --checkpoints out")
    nmtkit.refuses("lrp", language_model, data / "test.parquet", saying="Train it first")
    nmtkit.refuses(
        "lrp", run, "--source", cases / "plain.en", "--to", "fr", "--prefix", "reference", saying="--reference"
    )
    nmtkit.refuses("lrp", run, data / "test.parquet", "--limit", 0, saying="or all")
    nmtkit.refuses("lrp", run, "--sentence", " ", "--to", "fr", saying="blank")
