import random

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from nmtkit.metrics import bleu, bootstrap, chrf, ter
from nmtkit.metrics.tokenizers import Tokenizer

WORDS = ["a", "b", "c", "A", "é,", "1.5", "&amp;", "(a)", ".", "2-", "'b", "\u00a0", "我们", "かな"]
sentence = st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join)
corpora = (  # hypotheses, and one to three sets of references
    st.integers(2, 4)
    .flatmap(lambda sides: st.lists(st.tuples(*[sentence] * sides), min_size=1, max_size=5))
    .map(lambda rows: list(zip(*rows, strict=True)))
)


@given(corpora, st.sampled_from(["13a", "intl", "char", "zh", "none"]), st.booleans())
def test_bleu(corpus, name, lowercase):
    tokenizer, oracle = Tokenizer.of("en", [], name), sacrebleu.BLEU(lowercase, tokenize=name)
    counts = bleu.statistics(*(tokenizer(side, lowercase) for side in corpus))
    assert bleu.score(counts.sum(0)) == pytest.approx(oracle.corpus_score(corpus[0], corpus[1:]).score, abs=1e-9)
    assert bleu.signature(tokenizer, lowercase, len(corpus) - 1).startswith(str(oracle.get_signature()))


@given(st.text("ab1 .,-&;\n\t\u00a0'/", max_size=20))
def test_cutting_word_by_word_gives_13a_s_tokens(line):
    assert Tokenizer()([line]) == [sacrebleu.BLEU().tokenizer(line.rstrip()).split()]


@given(corpora)
def test_chrf_and_chrf_plus_plus(corpus):
    for counts, orders in zip(chrf.statistics(*corpus), (0, 2), strict=True):
        oracle = sacrebleu.CHRF(word_order=orders)
        assert chrf.score(counts.sum(0)) == pytest.approx(oracle.corpus_score(corpus[0], corpus[1:]).score, abs=1e-9)
        assert str(oracle.get_signature()).startswith(chrf.signature(False, len(corpus) - 1, bool(orders)))


def edits_by_sacrebleu(hypotheses, references):
    scores = [sacrebleu.TER().sentence_score(a, [b]) for a, b in zip(hypotheses, references, strict=True)]
    return [[score.num_edits, score.ref_length] for score in scores]


@given(corpora, st.booleans())
def test_ter(corpus, asian):
    oracle = sacrebleu.TER(normalized=asian, asian_support=asian)
    scores = [oracle.sentence_score(own, others) for own, *others in zip(*corpus, strict=True)]
    counts = ter.statistics(*corpus, script="han" if asian else None) / (len(corpus) - 1)
    assert counts.tolist() == [pytest.approx([score.num_edits, score.ref_length]) for score in scores]


def test_ter_s_memory_is_in_step_with_the_line():
    reference = [str(number) for number in range(200_000)]  # a square table would take 160 GB
    hypothesis = ["x" if number % 1000 == 0 else word for number, word in enumerate(reference)]
    assert ter.statistics([" ".join(hypothesis)], [" ".join(reference)]).tolist() == [[200, 200_000]]


@pytest.mark.parametrize(
    "shape",
    [(70, 70, 60), (40, 45, 3), (2, 130, 5), (90, 8, 6), (30, 100, 30), (150, 160, 90), (9, 700, 9), (200, 70, 80)],
)
def test_ter_where_its_limits_bind(shape):
    *lengths, symbols = shape
    rng = random.Random(symbols)
    corpus = [[" ".join(str(rng.randrange(symbols)) for _ in range(length)) for _ in range(2)] for length in lengths]
    assert ter.statistics(*corpus).tolist() == edits_by_sacrebleu(*corpus)


def test_the_interval_of_a_mean_matches_normal_theory():
    values = np.random.default_rng(0).normal(size=2000)
    value, low, high = bootstrap.interval(bootstrap.mean(np.append(values, np.nan)))
    margin = 1.96 * values.std() / len(values) ** 0.5
    assert (value, low, high) == pytest.approx((values.mean(), value - margin, value + margin), abs=margin / 8)


def test_the_paired_test_rejects_a_true_null_about_one_time_in_twenty():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=200) * 10
    estimates = [bootstrap.mean(shared + rng.normal(size=200)) for _ in range(600)]
    assert (
        0.02
        < np.mean([bootstrap.p_value(a, b, 200) < 0.05 for a, b in zip(estimates[::2], estimates[1::2], strict=True)])
        < 0.09
    )
    assert bootstrap.p_value(bootstrap.mean(shared + 0.5 + rng.normal(size=200)), estimates[0], 200) < 0.01
    assert bootstrap.p_value(estimates[0], estimates[0], 200) == 1


def test_resampling_in_blocks_gives_the_same_totals(monkeypatch):
    statistics = np.arange(60).reshape(30, 2)
    whole = bootstrap.totals(statistics)
    monkeypatch.setattr(bootstrap, "_CELLS", 200)
    assert (bootstrap.totals(statistics) == whole).all()
