"""Derived settings follow the user's."""

import numpy as np
import pytest

from nmtkit.training.data.streams import Streams
from nmtkit.training.objectives.base import Setup
from nmtkit.training.settings import defaults
from nmtkit.training.settings.plan import Plan, Request


@pytest.fixture
def plan(data, tmp_path):
    def make(*assignments):
        return Plan(
            Request(data=data, output=tmp_path / "run", method="supervised", arch="small", assignments=assignments)
        )

    return make


def test_the_rate_and_the_decay_are_those_of_the_optimizer_asked_for(plan):
    muon, adamw, sgd = (plan(f"optimizer.kind={kind}").config.optimizer for kind in ("muon", "adamw", "sgd"))
    assert muon == plan().config.optimizer
    assert [(x.rate, x.weight_decay) for x in (muon, adamw, sgd)] == [(2.8e-3, 0.05), (1.5e-3, 0.01), (1, 0)]


def test_the_length_makes_ten_passes_whatever_the_batch(plan):
    for size in 4, 16:
        made = plan(f"batch.sentences={size}")
        assert made.config.steps * size == pytest.approx(10 * made.texts.sentences, rel=0.05)
    assert plan("batch.tokens=100").config.steps > 2 * defaults._FEWEST_STEPS


def test_long_batches_keep_to_the_token_budget(plan):
    made = plan("batch.tokens=400")
    sampler = made.method.sampler(Setup(made.config, made.texts, None, made.data.vocabulary))
    batches = sampler.batches(Streams(1, {}), 0, 32, np.random.default_rng(0))
    sizes = [(np.maximum(batch.source.lengths, batch.target.lengths) + 2).sum() for batch in batches]
    assert 400 - made.texts.longest - 2 <= min(sizes) <= max(sizes) <= 400 + made.texts.longest + 2


def test_plain_gradient_descent_learns_at_its_default_rate(nmtkit, data, micro):
    options = "--method", "supervised", "--steps", 100, "--set", "optimizer.kind=sgd"
    said = nmtkit("train", data, *micro, *options, "-o", "run").err
    first, *_, last = (float(line.split()[4]) for line in said.splitlines() if line.startswith("step"))
    assert last < first - 1


def test_a_key_set_twice_says_which_value_holds(plan, capsys):
    assert plan("optimizer.clip=2", "optimizer.clip=3").config.optimizer.clip == 3
    assert "optimizer.clip=3 replaces 2" in capsys.readouterr().err
