import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sacrebleu

from nmtkit import api
from nmtkit.tables.lines import read_lines


def summary(nmtkit, *arguments, **options):
    return nmtkit("score", *arguments, "--format", "json", **options).json


@pytest.fixture
def systems(corpus):
    """Two degraded copies of the references."""
    references = read_lines(corpus / "test.fr")
    for name, every in (("good", 7), ("bad", 3)):
        lines = (" ".join(w for n, w in enumerate(line.split(), 1) if n % every) for line in references)
        Path(name).write_text("\n".join(lines))
    return "--hypothesis", "good", "--hypothesis", "weak=bad", "--reference", corpus / "test.fr"


def test_plain_files_score_as_in_sacrebleu_with_intervals_and_a_paired_test(nmtkit, systems, corpus):
    good, weak = summary(nmtkit, *systems, "--baseline", "weak")
    for name, oracle in {"bleu": sacrebleu.BLEU(), "chrf": sacrebleu.CHRF(), "ter": sacrebleu.TER()}.items():
        assert good[name] == pytest.approx(
            oracle.corpus_score(read_lines(Path("good")), [read_lines(corpus / "test.fr")]).score
        )
        assert good[f"{name}_low"] < good[name] < good[f"{name}_high"]
    assert (good["system"], good["step"], good["p_value"] < 0.01, weak["p_value"]) == ("good", None, True, None)
    assert "tok:13a" in good["signatures"]["bleu"]


def test_accuracies_and_copy_rate_by_hand(nmtkit):
    for name, text in {"h": "a b c\nx Y\n", "r": "a b c\nx z w w\n", "s": "q\ny, x!\n"}.items():
        Path(name).write_text(text)
    (row,) = summary(nmtkit, "--hypothesis", "h", "--reference", "r", "--source", "s")
    assert (row["exact_match"], row["token_accuracy"], row["copy_rate"]) == pytest.approx((50, 400 / 7, 40))
    assert "bleu" not in summary(nmtkit, "--hypothesis", "h", "--source", "s")[0]


@pytest.mark.parametrize("name", ["decomposed.fr", "windows.fr", "plain.fr.gz"])
def test_the_same_text_saved_otherwise_is_a_perfect_match(nmtkit, cases, name):
    (row,) = summary(nmtkit, "--hypothesis", cases / name, "--reference", cases / "plain.fr")
    assert (row["bleu"], row["chrf"], row["ter"], row["exact_match"]) == pytest.approx((100, 100, 0, 100))


def test_a_zero_is_explained_and_ter_is_not_clipped(nmtkit, cases):
    assert (
        b"no translation has four words"
        in nmtkit("score", "--hypothesis", cases / "menu.tr", "--reference", cases / "menu.tr").out
    )
    assert summary(nmtkit, "--hypothesis", cases / "long.en", "--reference", cases / "plain.en")[0]["ter"] > 1000
    Path("blank").write_text("\n" * 5)
    (row,) = summary(nmtkit, "--hypothesis", "blank", "--reference", cases / "plain.en", "--source", cases / "plain.fr")
    assert (row["bleu"], row["copy_rate"]) == (0, None)


def test_tokenised_bleu_is_labelled_and_needs_its_language(nmtkit, systems):
    assert b"tokenised BLEU" in nmtkit("score", *systems, "--tokenize", "moses", "--to", "fr").out
    nmtkit.refuses("score", *systems, "--tokenize", "moses", saying="--to")
    nmtkit.refuses("score", *systems, "--tokenize", "mosses", saying="13a")


def test_rows_pass_on_with_their_statistics_and_only_rank_0_counts(nmtkit, run, data):
    one, several = (nmtkit("translate", run, data / "test.parquet", "--nbest", n).out for n in (1, 3))
    assert summary(nmtkit, stdin=one) == summary(nmtkit, stdin=several)
    outcome = nmtkit("score", "-o", "-", stdin=several)
    assert "bleu" in outcome.err
    assert [row["bleu_counts"] is None for row in outcome.rows] == [False, True, True] * 200
    assert nmtkit("score", "-o", "-", stdin=outcome.out).rows == outcome.rows
    assert [row["target_lang"] for row in summary(nmtkit, "--to", "en", stdin=one)] == ["en"]


def test_bad_input_is_refused(nmtkit, cases, data, systems):
    plain = "--reference", cases / "plain.en"
    nmtkit.refuses(
        "score", "--hypothesis", cases / "short.fr", *plain, saying=["plain.en has 5 lines", "short.fr has 4"]
    )
    nmtkit.refuses("score", "--hypothesis", cases / "empty.txt", "--reference", cases / "empty.txt", saying="no rows")
    nmtkit.refuses("score", saying=["stdin is empty", "before it fail"])
    nmtkit.refuses("score", cases / "plain.en", saying=["plain.en is not a Parquet table", "--hypothesis"])
    nmtkit.refuses("score", data / "test.parquet", saying=["no column hypothesis", "it has id", "translate"])
    nmtkit.refuses("score", stdin=(data / "test.parquet").read_bytes()[:-9], saying="cut-off")
    nmtkit.refuses("score", *systems, "--baseline", "best", saying="good, weak")
    nmtkit.refuses("score", *systems, "-o", "good", saying="both an input and the output")


def test_incomplete_tables_are_refused(nmtkit, systems, data):
    nmtkit("score", *systems, "-o", "a.parquet")
    nmtkit.refuses("score", "a.parquet", data / "test.parquet", saying="test.parquet has no column hypothesis")
    pq.write_table(pq.read_table("a.parquet").drop("id").append_column("id", [[None, *range(199)]]), "b.parquet")
    nmtkit.refuses("score", "b.parquet", saying="column id has empty cells")


def test_duplicate_keys_and_mixed_settings_are_refused_naming_both_inputs(nmtkit, systems, run, data):
    nmtkit("score", *systems, "-o", "a.parquet")
    shutil.copy("a.parquet", "b.parquet")
    nmtkit.refuses(
        "score", "a.parquet", "b.parquet", "-o", "c.parquet", saying="a.parquet and b.parquet both hold row 0"
    )
    for seed in "12":
        noisy = nmtkit("perturb", data / "test.parquet", "--seed", seed).out
        nmtkit("translate", run, "--name", seed, "--beam", 1, "-o", f"{seed}.parquet", stdin=noisy)
    nmtkit.refuses("robustness", "1.parquet", "2.parquet", saying=["1.parquet and 2.parquet", "different settings"])


def test_tables_with_different_columns_join(nmtkit, systems, run, data):
    nmtkit("score", *systems, "-o", "a.parquet")
    nmtkit("translate", run, data / "test.parquet", "--to", "fr", "-o", "b.parquet")
    rows = summary(nmtkit, "a.parquet", "b.parquet", "--lowercase", "-o", "c.parquet")
    assert [(row["system"], "copy_rate" in row) for row in rows] == [
        ("good", False),
        ("weak", False),
        ("supervised", True),
    ]
    assert len(pq.read_table("c.parquet")) == 300


@pytest.mark.parametrize(
    ("layout", "shown"),
    [
        ("table", "[b]a_|$<i>\\x1b"),
        ("markdown", r"[b]a\_\|\$\<i\>\\x1b"),
        ("latex", r"{[}b]a\_\textbar{}\$\textless{}i\textgreater{}\textbackslash{}x1b"),
        ("tsv", "[b]a_|$<i>\x1b\t"),
    ],
)
def test_a_system_s_name_stays_text(nmtkit, cases, layout, shown):
    files = "--hypothesis", f"[b]a_|$<i>\x1b={cases / 'plain.en'}", "--reference", cases / "plain.en"
    assert shown in nmtkit("score", *files, "--format", layout).out.decode()


@pytest.mark.parametrize(("count", "least"), [(1, 1.0), (4, 0.125)])
def test_a_few_sentences_cannot_make_a_difference_significant(nmtkit, count, least):
    Path("right").write_text("the cook eats a cake today\n" * count)
    Path("wrong").write_text("no word of this is so\n" * count)
    systems = "--hypothesis", "a=right", "--hypothesis", "b=wrong", "--reference", "right", "--baseline", "b"
    assert summary(nmtkit, *systems)[0]["p_value"] == least


def test_every_reference_counts(nmtkit, cases):
    output, *references = (cases / f"reported/two-references.{name}.fr" for name in ("hyp", "a", "b"))
    for first, second in references, references[::-1]:
        (row,) = summary(nmtkit, "--hypothesis", output, "--reference", first, "--reference", second)
        assert [row[name] for name in ("bleu", "chrf_plus_plus", "ter", "exact_match")] == pytest.approx(
            [100, 100, 0, 100]
        )
        assert row["signatures"]["bleu"].startswith("nrefs:2|")


def test_length_the_copy_of_the_source_and_a_test_of_each_measure(nmtkit, systems, corpus):
    good, weak = summary(nmtkit, *systems, "--source", corpus / "test.en", "--baseline", "weak")
    source, references = read_lines(corpus / "test.en"), [read_lines(corpus / "test.fr")]
    assert good["length_ratio"] == pytest.approx(sacrebleu.corpus_bleu(read_lines(Path("good")), references).ratio)
    assert good["copy_bleu"] == weak["copy_bleu"] == pytest.approx(sacrebleu.corpus_bleu(source, references).score)
    assert good["copy_chrf"] == pytest.approx(sacrebleu.corpus_chrf(source, references).score)
    for measure in "chrf", "chrf_plus_plus", "ter", "exact_match", "token_accuracy", "length_ratio":
        assert good[f"{measure}_p_value"] < 0.01 and weak[f"{measure}_p_value"] is None


def test_a_sentence_may_have_fewer_references_than_others():
    outputs = ["a b c d e", "f g h i"]
    references = [["a b x d e y", "f g h i j"], [None, "f g"], ["a b c d", None]]
    columns = dict(zip(("hypothesis", "reference", "reference_2", "reference_3"), [outputs, *references], strict=True))
    (row,) = api.score(pa.table(columns)).summary.to_pylist()
    for name, oracle in {"bleu": sacrebleu.BLEU(), "chrf": sacrebleu.CHRF(), "ter": sacrebleu.TER()}.items():
        assert row[name] == pytest.approx(oracle.corpus_score(outputs, references).score)
