import copy
from collections import Counter
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from nmtkit.corpus.folder import DataFolder
from nmtkit.models.config import ModelConfig
from nmtkit.models.lstm import LSTM
from nmtkit.models.transformer import Transformer
from nmtkit.ragged import Ragged
from nmtkit.runtime import device
from nmtkit.runtime.errors import UsageError
from nmtkit.text.vocabulary import END, MASK
from nmtkit.training.data.augmentation import SubwordDropout, Typos
from nmtkit.training.data.batches import CrossEntropy, Examples
from nmtkit.training.data.masking import Masker, stream_starts
from nmtkit.training.data.noise import corrupt
from nmtkit.training.data.streams import Streams
from nmtkit.training.loop import validation
from nmtkit.training.methods import METHODS
from nmtkit.training.objectives.base import Setup
from nmtkit.training.optim import schedule
from nmtkit.training.optim.gradient import views
from nmtkit.training.optim.ngram_embeddings import NgramEmbeddings
from nmtkit.training.optim.optimizer import Optimizer
from nmtkit.training.settings.config import MaskingConfig, NoiseConfig, OptimizerConfig
from nmtkit.training.settings.plan import Plan, Request

SMALL = ModelConfig(layers=1, width=32, heads=2, feed_forward=32, dropout=0.0)
SPELLINGS = [
    start + end for start in ("▁walk", "▁Walk", "talk", "▁r", "x") for end in ("", "s", "ed", "ing", "er", "y")
]


def settled(data, method, named=None, *assignments, **options):
    options |= {"method": method, "pretrains": method == "mlm", "config": named, "assignments": assignments}
    plan = Plan(Request(data=data, output=Path("run"), **options))
    return plan.config, plan.texts


def loss(batch, model):
    return sum(prediction.loss(model) for prediction in batch.predictions(model))


def examples(seed, smoothing=0.1):
    rng = np.random.default_rng(seed)
    source, target = (Ragged.from_rows([rng.integers(4, 30, rng.integers(1, 9)) for _ in range(6)]) for _ in range(2))
    return Examples.of(source, target, (0, 1), CrossEntropy(smoothing))


def windows(text, size, length, count):
    masker = Masker(MaskingConfig(length=length), size, CrossEntropy())
    return masker.windows(text, stream_starts(text), 0, np.arange(count), np.random.default_rng(0))


@pytest.mark.parametrize("clip", [0.05, 100.0])
def test_updates_equal_stock_clipping_and_adamw(clip):
    torch.manual_seed(0)
    model = Transformer(SMALL, 30, 2)
    twin = copy.deepcopy(model)
    ours = Optimizer(model, OptimizerConfig(clip=clip), device.choose("cpu", "float32"))
    stock = torch.optim.AdamW(twin.parameters(), 1e-3, (0.9, 0.98), weight_decay=0.01)
    for batch in map(examples, range(4)):
        ours.update(batch, 1e-3)
        stock.zero_grad()
        (loss(batch, twin) / batch.tokens).backward()
        torch.nn.utils.clip_grad_norm_(twin.parameters(), clip)
        stock.step()
    moments = [stock.state[weight]["exp_avg"] for weight in twin.parameters()]
    torch.testing.assert_close(views(model, ours.state()["mean"]), moments, atol=1e-6, rtol=1e-3)
    torch.testing.assert_close(model.output_table, twin.output_table, atol=1e-5, rtol=0)


def test_kinship_equals_stock_adam_on_a_sum_of_vectors():
    torch.manual_seed(0)
    model = Transformer(SMALL, 30, 2).double()
    twin, config = copy.deepcopy(model), OptimizerConfig(kinship=0.7, weight_decay=0.0, clip=100.0)
    ours = Optimizer(model, config, device.choose("cpu", "float64"), spellings=SPELLINGS)
    kinship, start = NgramEmbeddings(SPELLINGS, 0.7, ours.master), twin.output_table.detach()
    sums = kinship.to_subwords(torch.eye(kinship.ngrams).double())
    vectors = torch.zeros(kinship.ngrams, SMALL.width).double().requires_grad_()
    del twin.embeddings.tokens
    stock = torch.optim.Adam([vectors, *twin.parameters()], 1e-3, (0.9, 0.98))
    for batch in map(examples, range(4)):
        ours.update(batch, 1e-3)
        stock.zero_grad()
        twin.embeddings.tokens = start + sums @ vectors
        (loss(batch, twin) / batch.tokens).backward()
        stock.step()
    torch.testing.assert_close(model.output_table, start + sums @ vectors, atol=1e-6, rtol=0)


def test_pieces_start_as_alike_as_their_spellings_and_all_at_the_usual_length():
    torch.manual_seed(0)
    table = torch.empty(7, 10_000)
    NgramEmbeddings(["▁walk", "▁Walk", "▁walked", "▁dog", "<0xC3>", "<0xC4>", "<0xC5>"], 0.7, table).draw(table)
    likeness = table @ table.T
    assert likeness.diagonal() == pytest.approx(1, abs=0.05)
    assert likeness[0, 1] == pytest.approx(0.7, abs=0.05)
    assert 0.3 < likeness[0, 2] < 0.6
    assert likeness[3:].tril(2).abs().max() < 0.05


def test_decoding_between_updates_sees_the_new_weights():
    model, batch = Transformer(SMALL, 30, 2).eval(), examples(0)
    optimizer = Optimizer(model, OptimizerConfig(), device.choose("cpu", "float32"))
    for _ in range(3):
        with torch.no_grad():
            packed = loss(batch, model)
        assert packed.item() == pytest.approx(loss(batch, model).item(), rel=1e-5)
        optimizer.update(batch, 0.01)


@pytest.mark.parametrize("kind", ["adamw", "muon", "sgd"])
def test_a_non_finite_loss_changes_nothing(kind):
    config = OptimizerConfig(kind=kind, kinship=0.7)
    optimizer = Optimizer(Transformer(SMALL, 30, 2), config, device.choose(), spellings=SPELLINGS)
    optimizer.update(examples(0), 1e-3)
    before = {name: tensor.clone() for name, tensor in optimizer.state().items()}
    optimizer.update(examples(1).weighted(np.nan), 1e-3)
    assert [name for name, tensor in optimizer.state().items() if not torch.equal(tensor, before[name])] == ["failures"]


def test_noise_moves_drops_and_masks_as_much_as_asked():
    text, rng = Ragged.from_rows([range(20)] * 2000), np.random.default_rng(0)
    moved = corrupt(text, -1, NoiseConfig(drop=0, mask=0), rng)
    assert np.abs(moved.values - moved.positions).max() == 2
    noisy = corrupt(text, -1, NoiseConfig(), rng)
    assert (len(noisy.values) / 40_000, np.mean(noisy.values == -1)) == pytest.approx((0.9, 0.1), abs=0.01)
    assert set(corrupt(text, -1, NoiseConfig(drop=1), rng).lengths) == {1}


def test_masking_follows_the_stream_and_the_80_10_10_rule():
    text = Ragged.from_rows([range(start, start + 9) for start in range(10, 5000, 9)])
    batch = windows(text, 5000, 50, 400)
    places = np.flatnonzero(batch.labels.values >= 0)
    shown, labels = batch.parts.values[places], batch.labels.values[places]
    assert (np.mean(shown == MASK), np.mean(shown == labels)) == pytest.approx((0.8, 0.1), abs=0.025)
    assert (batch.tokens, (places % 50).min()) == (round(0.15 * 400 * 49), 1)
    batch.parts.values[places] = labels
    stream = " ".join(map(str, np.tile(text.prepend(END).values, 2)))
    assert all(" ".join(map(str, window)) in stream for window in batch.parts)


def test_a_pair_is_masked_side_by_side_with_positions_and_language_restarting():
    sides, masker = (
        [Ragged.from_rows(rows) for rows in ([[7], [5, 6]], [[9, 10], [8]])],
        Masker(MaskingConfig(), 30, CrossEntropy()),
    )
    batch = masker.pairs(sides, (0, 1), np.random.default_rng(0)).take(np.array([1]))
    (prediction,) = batch.predictions(Transformer(SMALL, 30, 2))
    original = np.where(batch.labels.values >= 0, batch.labels.values, batch.parts.values)
    assert list(original) == [END, 5, 6, END, END, 8, END]
    assert prediction.source.sentences == 1
    assert prediction.source.positions.tolist() == [0, 1, 2, 3, 0, 1, 2]
    assert prediction.source.languages.tolist() == [0, 0, 0, 0, 1, 1, 1]


def test_swap_noise_makes_half_as_many_swaps_as_there_are_items():
    text = Ragged.from_rows([range(length) for length in (1, 2, 3, 6, 20) for _ in range(200)])
    swapped = corrupt(text, -1, NoiseConfig(shuffle=0, swaps=0.5, drop=0, mask=0), np.random.default_rng(0))
    for row in swapped:  # each swap of neighbours makes or mends one inversion
        inversions = sum(a > b for place, a in enumerate(row) for b in row[place:])
        assert sorted(row) == list(range(len(row)))
        assert inversions <= len(row) // 2
        assert inversions % 2 == len(row) // 2 % 2


def test_a_stream_shuffles_well_and_anew_in_each_pass():
    first, second = Streams(1, {}).take("a", 100_003, 200_006).reshape(2, -1)
    assert sorted(first) == list(range(100_003))
    assert np.abs(np.corrcoef([np.sort(first), first, second, np.roll(first, 1)]) - np.eye(4)).max() < 0.02


def test_subword_dropout_keeps_the_text_and_typos_change_their_share_of_it(data):
    vocabulary, text = DataFolder(data).vocabulary, DataFolder(data).tokens("train", "en", 500)
    batch, rng = Examples.of(text, text, (0, 1), CrossEntropy()), np.random.default_rng(0)
    split, spoilt = SubwordDropout(vocabulary, 0.1)(batch, rng), Typos(vocabulary, 0.4)(batch, rng)
    lines = vocabulary.decode(text, "en")
    assert vocabulary.decode(split, "en") == lines
    assert 1.08 < len(split.values) / len(text.values) < 1.17
    assert np.mean(np.not_equal(vocabulary.decode(spoilt, "en"), lines)) == pytest.approx(0.4, abs=0.06)


def test_sgd_steps_along_the_mean_over_sentences():
    model, batch = Transformer(SMALL, 30, 2), examples(0)
    expected = model.output_table - 0.1 * torch.autograd.grad(loss(batch, model) / 6, model.output_table)[0]
    config = OptimizerConfig(kind="sgd", weight_decay=0, clip=1e9, label_smoothing=0, mean="sentences")
    Optimizer(model, config, device.choose("cpu", "float32")).update(batch, 0.1)
    torch.testing.assert_close(model.output_table, expected)


@pytest.mark.parametrize("kind", ["transformer", "lstm"])
def test_rounding_shapes_up_changes_no_gradient(kind):
    model = (LSTM if kind == "lstm" else Transformer)(msgspec.structs.replace(SMALL, kind=kind), 30, 2).double()
    for batch in (examples(0).take(np.arange(5)), examples(1).take(np.arange(1))):
        losses = [found.loss(model) for few in (False, True) for found in batch.predictions(model, few)]
        gradients = (torch.autograd.grad(x, list(model.parameters()), materialize_grads=True) for x in losses)
        torch.testing.assert_close(*gradients)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("kind", ["transformer", "lstm"])
def test_updates_replayed_from_graphs_equal_the_cpu_s(kind):
    model = (LSTM if kind == "lstm" else Transformer)(msgspec.structs.replace(SMALL, kind=kind), 30, 2)
    weights = []
    for place in ("cpu", "cuda"):
        optimizer = Optimizer(
            copy.deepcopy(model), OptimizerConfig(kind="sgd"), device.choose(place, "float32"), micro_batches=2
        )
        for batch in map(examples, range(20)):
            optimizer.update(batch, 0.1)
        weights.append(optimizer.weights())
    assert optimizer._gradient._graphs._recorded
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_s_defaults_learn_as_the_cpu_s_float32_does():
    model = Transformer(msgspec.structs.replace(SMALL, dropout=0.1), 30, 2)
    config, losses = OptimizerConfig(kind="muon", kinship=0.7), []
    for compute in (device.choose("cpu", "float32"), device.choose("cuda")):
        optimizer = Optimizer(copy.deepcopy(model), config, compute, spellings=SPELLINGS)
        for seed in range(100):
            optimizer.update(examples(seed % 4), 4e-3)
        losses.append(optimizer.mean_loss())
    assert losses[1] == pytest.approx(losses[0], rel=0.05)


def test_the_tiniest_masked_batch_still_predicts_a_token():
    assert windows(Ragged.from_rows([[7]]), 30, 2, 1).tokens == 1


@given(st.lists(st.integers(1, 25), min_size=1, max_size=8))
def test_a_stream_gives_each_row_once_a_pass_however_it_is_cut(counts):
    given = {}
    parts = np.concatenate([Streams(1, given).take("a", 10, count) for count in counts])
    assert list(parts) == list(Streams(1, {}).take("a", 10, sum(counts)))
    assert all(
        len(set(parts[start : start + 10])) == len(parts[start : start + 10]) for start in range(0, len(parts), 10)
    )


def test_learning_rates(data):
    ours, paper = (settled(data, "joint", named, "steps=2000")[0].optimizer for named in (None, "paper-a"))
    assert [schedule.learning_rate(ours, n, 2000) for n in (100, 200, 1000, 1501)] == pytest.approx(
        [2e-3, 4e-3, 4e-3, 2e-3]
    )
    assert [schedule.learning_rate(paper, n, 2000) for n in (2000, 4000, 16_000)] == pytest.approx([5e-5, 1e-4, 5e-5])


def test_checkpoint_gaps_double_up_to_a_tenth_of_the_run(data):
    config, _ = settled(data, "joint", None, "steps=2000")
    assert schedule.checkpoint_steps(config) == [16, 32, 64, 128, *range(200, 2001, 200)]


def kinds_of_batches(data, config, texts, count, given):
    folder = DataFolder(data)
    model, pairs = (
        Transformer(SMALL, len(folder.vocabulary), 2).eval(),
        [folder.tokens("train", x) for x in folder.languages],
    )
    sampler = METHODS[config.method].sampler(Setup(config, texts, model, folder.vocabulary))
    real = {(tuple(a), tuple(b)) for sides in (pairs, pairs[::-1]) for a, b in zip(*sides, strict=True)}
    for batch in sampler.batches(Streams(1, given), 0, count, np.random.default_rng(0)):
        rows = zip(batch.source, batch.target, batch.languages.tolist(), batch.weights.tolist(), strict=True)
        yield [
            ("AE" if a == b else "MT" if (tuple(x), tuple(y)) in real else "BT", b, round(w, 2))
            for x, y, (a, b), w in rows
        ]


def test_paper_a_takes_turns_and_fades_denoising_out(data):
    config, texts = settled(data, "joint", "paper-a", "batch.tokens=60")
    cycle = [(kind, language) for kind in ("AE", "MT", "BT") for language in (0, 1)]
    for iteration, weight in ((0, 1.0), (50_000, 0.55), (200_000, 0.05), (300_000, 0)):
        expected = [{(kind, n, weight if kind == "AE" else 1.0)} for kind, n in cycle if weight or kind != "AE"]
        found = kinds_of_batches(data, config, texts, len(expected), {"turns": 6 * iteration})
        assert [set(batch) for batch in found] == expected


def test_paper_b_cycles_through_four_batches_of_25(data):
    found = list(kinds_of_batches(data, *settled(data, "unsupervised", "paper-b"), 8, {}))
    assert found == [[(kind, language, 1.0)] * 25 for kind in ("AE", "BT") for language in (0, 1)] * 2


def test_the_default_mixes_its_shares_in_every_batch(data):
    config, texts = settled(
        data, "joint", None, "pair_share=0.15", "noise.split=0", "back_translation.warm_start=0", "denoising.replace=0"
    )
    batches = list(kinds_of_batches(data, config, texts, 8, {}))
    shares = Counter(kind for batch in batches for kind, _, _ in batch)
    assert [len(batch) for batch in batches] == [config.batch.sentences] * 8
    assert 2100 < config.batch.sentences * (texts.tokens / texts.sentences + 1) <= 2200
    found = [shares[kind] / shares.total() for kind in ("AE", "MT", "BT")]
    assert found == pytest.approx([0.25, 0.15, 0.6], abs=0.005)


@pytest.mark.parametrize(("step", "share"), [(0, 1), (799, 1), (800, 0.75), (2400, 0.375), (3999, 0)])
def test_word_by_word_sources_give_way_to_the_models_own(data, monkeypatch, step, share):
    config, texts = settled(data, "unsupervised", None, "steps=4000", "noise.split=0", "denoising.share=[[0, 0]]")
    vocabulary = DataFolder(data).vocabulary
    model = Transformer(SMALL, len(vocabulary), 2).eval()
    monkeypatch.setattr(Setup, "word_noise", lambda *_: lambda text, *_: Ragged.from_rows([[MASK]] * len(text)))
    sampler = METHODS[config.method].sampler(Setup(config, texts, model, vocabulary))
    (batch,) = sampler.batches(Streams(1, {}), step, 1, np.random.default_rng(0))
    assert np.mean([list(source) == [MASK] for source in batch.source]) == pytest.approx(share, abs=0.02)


def test_options_beat_the_config_and_set_beats_both(data, tmp_path):
    (tmp_path / "a.toml").write_text("steps = 5\nseed = 5\npairs = 5\n[optimizer]\nrate = 0.5\n")
    config, _ = settled(data, "joint", "a.toml", "seed=7", "optimizer.decay=none", steps=6, seed=6)
    assert (config.pairs, config.steps, config.seed, config.optimizer.rate, config.optimizer.decay) == (
        5,
        6,
        7,
        0.5,
        "none",
    )
    assert msgspec.toml.decode(msgspec.toml.encode(config), type=type(config)) == config


class Parrot:
    def __init__(self, data, answer):
        self.vocabulary, self.answer = DataFolder(data).vocabulary, answer

    def translate(self, lines, direction, search):
        return [[type("Hypothesis", (), {"text": self.answer(line)})] for line in lines]


@pytest.mark.parametrize(
    ("answer", "trouble"), [(str, "copy_rate"), (lambda _: "", "empty_rate"), (lambda _: "zut", "alike_rate")]
)
def test_degenerate_models_score_nothing_on_the_round_trip_and_are_named(data, answer, trouble):
    texts = {(a, b): [DataFolder(data).held_out(a, 50)] for a, b in (("en", "fr"), ("fr", "en"))}
    report = validation.TranslationValidator(Parrot(data, answer), texts)()
    assert report["score"] == 0
    assert report["round_trip_bleu_en"] == pytest.approx(100 if answer is str else 0)
    assert trouble in validation.troubles(report)


def test_muon_and_kinship_are_defaults_only_for_narrow_translators_and_refused_where_they_cannot_work(data):
    def chosen(*asked):
        optimizer = settled(data, *asked)[0].optimizer
        return optimizer.kind, optimizer.kinship

    assert chosen("supervised") == chosen("joint", None, "arch=small") == ("muon", 0.7)
    others = ["mlm"], ["joint", None, "arch=base"], ["joint", None, "arch=lstm"]
    assert {chosen(*asked) for asked in (*others, ["joint", "paper-a", "model.width=128"])} == {("adamw", 0.0)}
    with pytest.raises(UsageError, match="kind=adamw"):
        chosen("joint", None, "arch=lstm", "optimizer.kind=muon")
    with pytest.raises(UsageError, match="kinship=0"):
        chosen("joint", "paper-a", "optimizer.kinship=0.5")


def test_joint_training_sees_the_pairs_at_least_as_often_as_supervised_training(data):
    joint, supervised = (settled(data, method, None, "batch.tokens=20")[0] for method in ("joint", "supervised"))
    assert supervised.steps > 1000  # so neither length is the least allowed
    assert joint.steps * joint.pair_share >= supervised.steps
