import random

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

from nmtkit.metrics import bleu, bootstrap, chrf, ter

sentence = st.lists(st.sampled_from(["a", "b", "c", "A", "é,", "1.5", "&amp;"]), max_size=12).map(" ".join)
corpora = st.lists(st.tuples(sentence, sentence), min_size=1, max_size=5).map(
    lambda rows: list(zip(*rows, strict=True))
)


@given(corpora, st.sampled_from(["13a", "intl", "char", "none"]), st.booleans())
def test_bleu(corpus, tokenize, lowercase):
    counts = bleu.statistics(*(bleu.tokens(side, "en", tokenize, lowercase) for side in corpus))
    oracle = sacrebleu.BLEU(lowercase, tokenize=tokenize)
    assert bleu.score(counts.sum(0)) == pytest.approx(oracle.corpus_score(corpus[0], corpus[1:]).score, abs=1e-9)
    assert bleu.signature(tokenize, lowercase).startswith(str(oracle.get_signature()))


@given(corpora)
def test_chrf(corpus):
    expected = sacrebleu.corpus_chrf(corpus[0], corpus[1:]).score
    assert chrf.score(chrf.statistics(*corpus).sum(0)) == pytest.approx(expected, abs=1e-9)


def edits_by_sacrebleu(hypotheses, references):
    scores = [sacrebleu.TER().sentence_score(a, [b]) for a, b in zip(hypotheses, references, strict=True)]
    return [[score.num_edits, score.ref_length] for score in scores]


@given(corpora)
def test_ter(corpus):
    assert ter.statistics(*corpus).tolist() == edits_by_sacrebleu(*corpus)


@pytest.mark.parametrize("shape", [(70, 70, 60), (40, 45, 3), (2, 130, 5), (90, 8, 6), (30, 100, 30)])
def test_ter_where_its_limits_bind(shape):
    *lengths, symbols = shape
    rng = random.Random(symbols)
    corpus = [[" ".join(str(rng.randrange(symbols)) for _ in range(length)) for _ in range(3)] for length in lengths]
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
        < np.mean([bootstrap.p_value(a, b) < 0.05 for a, b in zip(estimates[::2], estimates[1::2], strict=True)])
        < 0.09
    )
    assert bootstrap.p_value(bootstrap.mean(shared + 0.5 + rng.normal(size=200)), estimates[0]) < 0.01
    assert bootstrap.p_value(estimates[0], estimates[0]) == 1


def test_resampling_in_blocks_gives_the_same_totals(monkeypatch):
    statistics = np.arange(60).reshape(30, 2)
    whole = bootstrap.totals(statistics)
    monkeypatch.setattr(bootstrap, "_CELLS", 200)
    assert (bootstrap.totals(statistics) == whole).all()
