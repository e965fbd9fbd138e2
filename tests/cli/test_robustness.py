from pathlib import Path

import pytest
import sacrebleu

from nmtkit.tables.lines import read_lines


def test_a_table_keeps_its_rows_and_text_gives_the_same_lines(nmtkit, data, corpus):
    outcome = nmtkit("perturb", data / "test.parquet", "--from", "fr", "--seed", 4)
    assert "misspell: changed" in outcome.err
    for kind in ("none", "misspell", "case"):
        rows = [row for row in outcome.rows if row["perturbation"] == kind]
        assert [row["reference"] for row in rows] == read_lines(corpus / "test.en")
        options = ("--kind", "case", "--probability", 0) if kind == "none" else ("--kind", kind)
        assert [row["source"] for row in rows] == nmtkit("perturb", corpus / "test.fr", *options, "--seed", 4).lines
    assert nmtkit("perturb", data / "test.parquet", "--from", "fr", "--seed", 5).rows != outcome.rows


def test_probability_0_changes_nothing(nmtkit, cases):
    outcome = nmtkit("perturb", cases / "decomposed.fr", "--kind", "misspell", "--probability", 0)
    assert outcome.out == (cases / "decomposed.fr").read_bytes()


def test_perturb_warns_and_refuses(nmtkit, cases, data):
    assert "next to nothing" in nmtkit("perturb", cases / "keep.gu", "--kind", "case", "--from", "gu").err
    assert (
        "warning" not in nmtkit("perturb", cases / "keep.tr", "--kind", "case", "--from", "tr", "--probability", 1).err
    )
    nmtkit.refuses("perturb", cases / "keep.tr", "--kind", "case", saying="--from")
    nmtkit.refuses("perturb", cases / "empty.txt", "-o", "out.parquet", saying="no rows")
    nmtkit.refuses("perturb", cases / "keep.en", saying="--kind misspell")
    nmtkit.refuses("perturb", cases / "keep.en", "--kind", "typo", saying="misspell or case")
    nmtkit.refuses("perturb", stdin=nmtkit("perturb", data / "test.parquet").out, saying="already has a perturbation")


def test_the_measures_equal_their_definitions_in_sacrebleu(nmtkit, run, data):
    table = nmtkit("translate", run, "--beam", 1, stdin=nmtkit("perturb", data / "test.parquet", "--to", "fr").out)

    def text(kind, column):
        return [row[column] for row in table.rows if row["perturbation"] == kind]

    def bleu(hypotheses, references):
        return sacrebleu.corpus_bleu(hypotheses, [references], lowercase=True).score

    clean, references = text("none", "hypothesis"), text("none", "reference")
    rows = nmtkit("robustness", "--format", "json", stdin=table.out).json
    assert [row["perturbation"] for row in rows] == ["none", "misspell", "case"]
    for row in rows:
        noisy = text(row["perturbation"], "hypothesis")
        assert row["robustness"] == pytest.approx(bleu(noisy, references) / bleu(clean, references))
        assert row["consistency"] == pytest.approx(2 / (1 / bleu(noisy, clean) + 1 / bleu(clean, noisy)))
    assert (rows[0]["robustness_low"], rows[0]["robustness_high"]) == (1, 1)  # the resamples are paired


def test_ratios_are_null_over_zero_and_never_clipped(nmtkit, cases):
    Path("junk").write_text("q\n" * 5)
    Path("half").write_text("\n".join([*read_lines(cases / "plain.en")[:2], "x", "x", "x"]))
    perturbed = [word for x in ("junk", "half") for word in ("--perturbed", f"{x}:typos={cases / 'plain.en'}")]
    files = "--hypothesis", "junk", "--hypothesis", "half", "--reference", cases / "plain.en"
    junk_clean, junk, _, half = nmtkit("robustness", *files, *perturbed, "--format", "json").json
    assert (junk["robustness"], junk["consistency"], junk_clean["consistency"]) == (None, 0, None)
    assert "clean input is 0" in junk["notes"][0]
    assert half["robustness"] > 1
    nmtkit.refuses("robustness", *files, "--perturbed", "typos=half", saying="[SYSTEM:]KIND=FILE")
