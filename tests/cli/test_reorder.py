import json
from pathlib import Path

import numpy as np
import pytest

from nmtkit.alignment import links, order
from nmtkit.analysis.reorder import fitting
from nmtkit.tables.lines import read_lines

JSON, DIRECTION = ("--format", "json"), ("--from", "en", "--to", "fr")


@pytest.fixture
def files(corpus):
    return "--source", corpus / "test.en", "--hypothesis", corpus / "test.fr", *DIRECTION


def test_the_default_aligner_gives_the_true_frs_of_the_toy_corpus(nmtkit, files, corpus, data):
    truth = np.mean(order.fuzzy_reordering(order.ranks(links.from_pharaoh(read_lines(corpus / "test.links")))))
    (row,) = nmtkit("reorder", *files, "--bitext", data, "--reference", corpus / "test.fr", *JSON).json
    assert row["frs_source"] == pytest.approx(truth, abs=0.03)
    assert row["aligned_source_low"] > row["aligned_source_chance_high"]
    assert (row["frs_reference"], row["kendall_reference"], row["aligned_reference"], row["ter_reference"]) == (
        1,
        1,
        1,
        0,
    )


def test_unrelated_sentences_are_shown_as_chance(nmtkit, corpus):
    Path("unrelated").write_text("\n".join(read_lines(corpus / "valid.fr")))
    files = "--source", corpus / "test.en", "--hypothesis", "unrelated", *DIRECTION, "--bitext", corpus / "train"
    files += "--aligner", "fast-align", "--hypothesis", corpus / "test.fr"
    assert [row["kendall_source_above_chance"] for row in nmtkit("reorder", *files, *JSON).json] == [False, True]
    assert b" ~0." in nmtkit("reorder", *files).out


@pytest.mark.parametrize("aligner", ["hmm", "fast-align", "encoder"])
def test_odd_rows_give_no_nan_and_shift_nothing(nmtkit, bert, cases, aligner):
    text = ["", "one", "a ||| b c", read_lines(cases / "long.en")[2], "red green blue pink"]
    Path("a").write_text("\n".join(text))
    options = "--aligner", aligner, *(("--encoder", bert) if aligner == "encoder" else ())
    outcome = nmtkit("reorder", "--source", "a", "--hypothesis", "a", *options, "--pretokenized", "-o", "-", *JSON)
    assert [row["links_source"] for row in outcome.rows] == [None, "0-0", "0-0 1-1 2-2 3-3", None, "0-0 1-1 2-2 3-3"]
    assert [row["frs_source"] for row in outcome.rows] == [None, None, 1, None, 1]
    assert ("little to learn alignments from" in outcome.err) == (aligner != "encoder")
    (summary,) = json.loads(outcome.err[outcome.err.index("[") :], parse_constant=pytest.fail)
    assert (summary["undefined_source"], summary["copy_rate"], summary["aligned_source"]) == (3, 100, 1)


def test_output_that_is_all_blank_has_no_order(nmtkit, cases):
    Path("blank").write_text("\n" * 5)
    (row,) = nmtkit("reorder", "--source", cases / "plain.en", "--hypothesis", "blank", *JSON).json
    assert (row["frs_source"], row["aligned_source"], row["undefined_source"]) == (None, 0, 5)


@pytest.mark.parametrize("aligner", ["hmm", "fast-align"])
def test_a_saved_aligner_gives_the_same_links_later(nmtkit, files, corpus, aligner):
    first = nmtkit("reorder", *files, "--aligner", aligner, "--save-aligner", "saved", "-o", "-").rows
    assert nmtkit("reorder", *files, "--aligner", "saved", "-o", "-").rows == first
    back = "--source", corpus / "test.fr", "--hypothesis", corpus / "test.en", "--from", "fr", "--aligner", "saved"
    flipped = links.to_pharaoh(links.flipped(links.from_pharaoh([row["links_source"] for row in first])))
    assert [row["links_source"] for row in nmtkit("reorder", *back, "--to", "en", "-o", "-").rows] == flipped
    nmtkit.refuses("reorder", *back, "--to", "de", saying="only for en and fr")
    weights = Path("saved/aligner.safetensors")
    weights.write_bytes(weights.read_bytes()[:-1] + b"\x01")
    nmtkit.refuses("reorder", *files, "--aligner", "saved", saying="damaged")


def test_one_aligner_serves_all_systems_in_any_order(nmtkit, files, corpus, monkeypatch):
    monkeypatch.setattr(fitting, "MOST_OUTPUTS", 120)
    other = "--hypothesis", corpus / "valid.fr"
    one, two = nmtkit("reorder", *files, *other, *JSON).json
    assert one["aligner"] == two["aligner"]
    assert nmtkit("reorder", *other, *files, *JSON).json == [two, one]


def test_a_word_that_moves_in_chinese_is_seen_to_move(nmtkit, cases):
    files = "--source", cases / "reported/moved.zh", "--hypothesis", cases / "reported/moved.en"
    rows = nmtkit("reorder", *files, "--from", "zh", "--to", "en", "-o", "-").rows
    assert min(row["aligned_source_counts"][1] for row in rows) >= 5
    assert np.mean([row["frs_source"] for row in rows]) < 0.8


def test_an_apostrophe_is_a_letter_in_tetun_but_ends_a_word_in_french(nmtkit, cases):
    Path("french").write_text("l'été\n")
    for source, hypothesis, language, count in (
        (cases / "reported/apostrophe.tdt", cases / "reported/apostrophe.en", "tdt", 5),
        ("french", "french", "fr", 2),
    ):
        files = "--source", source, "--hypothesis", hypothesis, "--from", language, "--to", "en"
        assert nmtkit("reorder", *files, "-o", "-").rows[0]["aligned_source_counts"][1] == count


@pytest.mark.parametrize(
    ("hypotheses", "references", "counts"),
    [
        ("今天老师休息。", "老师今天休息。", [[1, 4]]),
        ("ฉันกินปลา", "ฉันกินข้าว", [[1, 3]]),
        (
            "Underneath the picture somebody wrote 今天休息.\nok!",
            "Underneath the picture somebody wrote 老师休息.\nOK!",
            [[1, 6], [0, 1]],
        ),  # a quotation changes nothing
    ],
)
def test_ter_counts_real_words_where_references_have_no_spaces(nmtkit, hypotheses, references, counts):
    Path("hypotheses").write_text(hypotheses)
    Path("references").write_text(references)
    outcome = nmtkit("reorder", "--hypothesis", "hypotheses", "--reference", "references", "-o", "-")
    assert [row["ter_reference_counts"] for row in outcome.rows] == counts
    assert ("tok:icu" in outcome.err) == (len(counts) == 1)


def test_it_says_that_only_the_first_reference_is_used(nmtkit, files, corpus):
    first = *files, "--reference", corpus / "test.fr", *JSON
    (one,), (two,) = nmtkit("reorder", *first).json, nmtkit("reorder", *first, "--reference", corpus / "valid.fr").json
    (note,) = set(two.pop("notes")) - set(one.pop("notes"))
    assert "only the first" in note
    assert one == two


def test_refusals(nmtkit, files, data):
    nmtkit.refuses("reorder", *files[:4], "--bitext", data, saying="--from and --to")
    nmtkit.refuses("reorder", *files, "--aligner", "giza", saying="hmm, fast-align, encoder")
    nmtkit.refuses("reorder", *files, "--aligner", "encoder", "--bitext", data, saying="takes no --bitext")


def test_all_analyses_chain_over_checkpoints(shell, nmtkit, run, data, language_model):
    done = shell(
        f"nmtkit translate {run} {data}/test.parquet --checkpoints 32,600 --beam 1 |"
        "nmtkit score -o - | nmtkit reorder -o - |"
        f"nmtkit similarity --encoder {language_model} -o - | nmtkit lrp {run} --limit 3 -o all.parquet"
    )
    assert done.returncode == 0, done.stderr
    rows = nmtkit("score", "all.parquet", "-o", "-").rows
    assert len(rows) == 400
    assert (
        sum(
            None not in (row["bleu_counts"], row["links_source"], row["rmss_source"], row["source_map"]) for row in rows
        )
        == 12
    )
