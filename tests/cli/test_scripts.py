"""Measures and perturbations in scripts that have no spaces, one case, or apostrophes that are letters."""

import unicodedata
from pathlib import Path

import pyarrow as pa
import pytest
import sacrebleu

from nmtkit import api
from nmtkit.lexicon.units import Units
from nmtkit.metrics import tokenizers
from nmtkit.runtime.errors import UsageError
from nmtkit.tables.lines import read_lines
from nmtkit.text import casing
from nmtkit.text.vocabulary import TextSettings
from nmtkit.text.words import words
from nmtkit.training.loop import validation

# A reference, a translation that differs in one word, and BLEU's tokenizer.
TEXTS = {
    "zh": ("我哥哥昨天看见了一辆自行车。", "我哥哥今天看见了一辆自行车。", "zh"),
    "ja": ("兄は昨日新しい自転車を買いました。", "兄は今日新しい自転車を買いました。", "ja-mecab"),
    "ko": ("형은 어제 시장에서 새 자전거를 샀습니다.", "형은 오늘 시장에서 새 자전거를 샀습니다.", "ko-mecab"),
    "th": ("พี่ชายซื้อจักรยานใหม่ที่ตลาดเมื่อวาน", "พี่ชายขายจักรยานใหม่ที่ตลาดเมื่อวาน", "char"),
    "km": ("ខ្ញុំទិញសៀវភៅថ្មីនៅផ្សារ", "ខ្ញុំលក់សៀវភៅថ្មីនៅផ្សារ", "char"),
}


def scored(nmtkit, *arguments):
    return nmtkit("score", *arguments, "--format", "json").json


@pytest.mark.parametrize("language", TEXTS)
def test_validation_score_and_robustness_count_the_same_tokens(language):
    reference, output, name = TEXTS[language]
    oracle = sacrebleu.BLEU(tokenize=name if name == "char" else None, trg_lang=language)
    expected = pytest.approx(oracle.corpus_score([output], [[reference]]).score)
    table = pa.table({"hypothesis": [output], "reference": [reference], "perturbation": ["none"]})
    score, robustness = api.score(table, target_lang=language), api.robustness(table, target_lang=language)
    assert 40 < score.summary["bleu"][0].as_py() == expected
    assert robustness.summary["bleu_uncased"][0].as_py() == expected
    assert validation._bleu([output], [reference], language) == expected
    assert score.signatures["bleu"].startswith(str(oracle.get_signature()))
    assert 0 < score.summary["ter"][0].as_py() < 35


@pytest.mark.parametrize("named", [(), ("--to", "zh"), ("--to", "yue")])
def test_chinese_scores_as_in_sacrebleu(nmtkit, cases, named):
    files = "--hypothesis", cases / "reported/unspaced.hyp.zh", "--reference", cases / "reported/unspaced.zh"
    (row,) = scored(nmtkit, *files, *named)
    assert (round(row["bleu"], 2), round(row["ter"], 1), row["notes"]) == (69.75, 11.9, [])
    assert "tok:zh" in row["signatures"]["bleu"] and "asian:yes" in row["signatures"]["ter"]
    assert ("by script" in row["signatures"]["bleu"]) == (named[1:] != ("zh",))


def test_without_mecab_the_script_decides_and_the_signature_says_so(monkeypatch):
    def missing(name, language):
        raise UsageError(name)

    monkeypatch.setattr(tokenizers, "_load", missing)
    found = tokenizers.Tokenizer.of("ja", TEXTS["ja"][:1])
    assert (found.name, found.remark) == ("char", "tokenizer chosen by script; for ja-mecab, install nmtkit[ja]")


def test_directions_with_their_own_tokenizers_share_a_table_and_a_report():
    zh, output, _ = TEXTS["zh"]
    en = "My brother saw a bicycle yesterday."
    into = {
        target: api.score(
            pa.table(dict(zip(("source", "reference", "hypothesis"), zip(texts), strict=True))),
            source_lang=source,
            target_lang=target,
        ).rows
        for source, target, *texts in [("en", "zh", en, zh, output), ("zh", "en", zh, en, en)]
    }
    both = api.score(list(into.values()))
    assert "tok:13a" in both.signatures["bleu"] and "tok:zh" in both.signatures["bleu into zh"]
    api.report(list(into.values()), "report.html")
    assert f"{both.summary['bleu'][0].as_py():.2f}" in Path("report.html").read_text()
    other = api.score(into["zh"], tokenize="char").rows
    with pytest.raises(api.InputError, match="different settings"):
        api.report([other, into["en"]], "report.html")


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("tdt", "Ha'u sa’e 'foho'.", "Ha'u sa’e ' foho ' ."),
        ("aym", "t'ant'a", "t'ant'a"),
        ("fr", "l'été d’un", "l' été d’ un"),
        ("und", "l'été ha'u", "l' été ha'u"),
        ("zh", "老师今天卖了桌子。", "老师 今天 卖 了 桌子 。"),
        ("km", "ខ្ញុំ\u200bទិញសៀវភៅ", "ខ្ញុំ ទិញ សៀវភៅ"),
    ],
)
def test_words(language, text, expected):
    assert words(text, language) == expected.split()


def test_the_lexicon_counts_real_words(cases):
    assert {"ha'u", "sa'e"} <= set(Units.of_lines(read_lines(cases / "reported/apostrophe.tdt"), "tdt").spellings)
    assert {"老师", "苹果"} <= set(Units.of_lines(["老师买苹果"], "zh").spellings)
    assert Units.of_lines(["ᏣᎳᎩ"], "chr").spellings == ["ᏣᎳᎩ"]


def test_copying_and_misspelling_go_by_real_words():
    table = pa.table({"source": ["老师今天"], "hypothesis": ["老师昨天"]})
    assert api.score(table, target_lang="zh").summary["copy_rate"].to_pylist() == [50]
    # One edit in a whole clause would leave all but one of these words.
    (noisy,) = api.perturb_lines(["老师今天苹果桌子医生学生"], "misspell", probability=1, lang="zh")
    assert sum(word in noisy for word in ("老师", "今天", "苹果", "桌子", "医生", "学生")) < 5


@pytest.mark.parametrize("kind", ["case", "misspell"])
def test_decomposed_text_is_perturbed_and_scored_as_composed_text_is(kind):
    lines = [f"İstanbul ılık, İzmir güzel {number}" for number in range(12)]
    decomposed = [unicodedata.normalize("NFD", line) for line in lines]
    assert api.perturb_lines(decomposed, kind, lang="tr") == api.perturb_lines(lines, kind, lang="tr")
    table = pa.table({"hypothesis": decomposed, "reference": lines})
    summary = api.score(table, lowercase=True, target_lang="tr").summary
    assert [summary[name][0].as_py() for name in ("bleu", "chrf", "ter")] == pytest.approx([100, 100, 0])


@pytest.mark.parametrize("text", ["ᎣᏏᏲ ᏣᎳᎩ Ᏸ", "გამარჯობა მეგობარო"])
def test_a_script_written_in_one_case_is_left_alone(text):
    assert {change(f"{text} Ab", "und") for change in (casing.lower, casing.upper, casing.title)} == {
        f"{text} {latin}" for latin in ("ab", "AB", "Ab")
    }


def test_a_released_lower_cased_vocabulary_still_gets_the_cherokee_that_it_learnt():
    released = TextSettings(("chr", "en"), lowercase=True)
    assert released.prepare("ᏣᎳᎩ", "chr") == "ᏣᎳᎩ".lower() != "ᏣᎳᎩ"


def test_consistency_is_null_for_outputs_too_short_for_bleu():
    table = pa.table({"hypothesis": ["Bonjour toi"] * 2, "perturbation": ["none", "case"]})
    for row in api.robustness(table).summary.to_pylist():
        assert row["consistency"] is None and "four words" in row["notes"][-1]
