import json
from functools import partial
from pathlib import Path

import msgspec
import numpy as np
import pytest
import torch
from torch import nn
from torch.autograd.functional import jacobian
from torch.nn import functional as F

from nmtkit.analysis.lrp import maps, sweep
from nmtkit.analysis.lrp.maps import Map
from nmtkit.analysis.lrp.rules import AlphaBeta, AttnLRP, Heads
from nmtkit.analysis.lrp.transformer import TransformerPass
from nmtkit.backends.base import Backend
from nmtkit.models.config import ModelConfig
from nmtkit.models.transformer import Transformer
from nmtkit.ragged import Ragged

GOLDEN = json.loads((Path(__file__).parent / "lrp-rules.json").read_text())
PRE = ModelConfig(layers=2, width=8, heads=2, feed_forward=12, norm_epsilon=1e-6)
POST = msgspec.structs.replace(PRE, norm="post", embeddings="xlm")
RULES = [AlphaBeta(), AlphaBeta(1, 0), AttnLRP()]


def with_weights(layer, weight, bias):
    layer.weight, layer.bias = (nn.Parameter(values, requires_grad=False) for values in (weight, bias))
    return layer


def attend(q, k, v, mask):
    return (q @ k.T / q.shape[1] ** 0.5).masked_fill(mask == 0, -torch.inf).softmax(-1)


def closed_form(rule, name, given):
    """One of the rules on [token, channel] inputs, for a single sentence and step."""
    r, x = given["R"][None, :, None], given.get("x", given["R"])[None]
    if name == "linear":
        layer = with_weights(nn.Linear(1, 1), given["W"].T, given["b"])
        found = {"x": rule.linear(r, x, layer(x), layer)}
    elif name == "add":
        found = dict(zip("xu", rule.residual(r, x, given["u"][None]), strict=True))
    elif name == "layer_norm":
        found = {"x": rule.norm(r, x, with_weights(nn.LayerNorm(1, 1e-6), given["gain"], given["b"]))}
    else:
        q, k, v = (given[key] for key in "qkv")
        heads = Heads(*(values[None, None] for values in (q, k, v, attend(q, k, v, given["mask"]))))
        found = dict(zip("qkv", rule.attention(r[None], heads), strict=True))
    return {key: value.view(given[key].shape) for key, value in found.items()}


def literal(rule, function, inputs, r):
    """The rule as it is defined, on autograd's Jacobian, with the inputs side by side."""
    flat, sizes = torch.cat([x.flatten() for x in inputs]), [x.numel() for x in inputs]

    def whole(values):
        return function(*(part.view(x.shape) for part, x in zip(values.split(sizes), inputs, strict=True))).flatten()

    z = jacobian(whole, flat) * flat + whole(torch.zeros_like(flat))[:, None] / len(flat)
    up, down = z.clamp(min=0), z.clamp(max=0)
    shared = rule.alpha * r.flatten() / (up.sum(1) + 1e-5) @ up + rule.beta * r.flatten() / (down.sum(1) - 1e-5) @ down
    return shared * r.sum() / shared.sum()


@pytest.mark.parametrize("case", GOLDEN["cases"], ids=lambda case: f"{case['rule']}-{case['name']}")
def test_each_rule_meets_the_reference_program(case):
    given = {key: torch.tensor(value, dtype=torch.float32) for key, value in case["inputs"].items()}
    for expected in case["expected"]:
        for exact in {True, (case["rule"], case["name"]) == ("linear", "with_bias")}:
            found = closed_form(AlphaBeta(expected["alpha"], expected["beta"], exact), case["rule"], given)
            for key, value in found.items():
                torch.testing.assert_close(value, torch.tensor(expected[f"R_{key}"]), atol=1e-4, rtol=0)


@pytest.mark.parametrize("golden", GOLDEN["models"], ids=lambda golden: golden["name"])
@pytest.mark.parametrize(("biases", "exact"), [("zero", False), ("zero", True), ("given", True)])
@torch.inference_mode()
def test_whole_models_meet_the_reference_program(golden, biases, exact, monkeypatch):
    monkeypatch.setattr(F, "gelu", F.relu)
    model = Transformer(msgspec.structs.replace(PRE, norm=golden["name"].removesuffix("_norm")), 7, 2).eval()
    names = {
        "self_attention": "attention",
        "ffn": "feed_forward",
        "in": "up",
        "W": "weight",
        "gain": "weight",
        "b": "bias",
    }
    for name, values in golden["weights"].items():
        parts = [names.get(part, part) for part in name.replace("final_norm", "norm").split(".")]
        path = [parts[0], "layers", parts[2], parts[1], *parts[3:]] if len(parts) == 5 else parts
        path = {"logits.W": "embeddings.tokens", "logits.b": "output_bias"}.get(name, ".".join(path))
        silenced = biases == "zero" and name.endswith(".b") and "norm" not in name
        model.get_parameter(path).copy_(torch.tensor(values).t() * (not silenced))
    inputs = iter([golden["encoder_input"], golden["decoder_input"]])
    model.embeddings.register_forward_hook(lambda *_: torch.tensor(next(inputs)))
    three = Ragged.from_rows([[4, 4, 4]])
    recorded = TransformerPass(model, three, three, (0, 1))
    for alpha in (0.5, 1.0):
        (expected,) = (
            entry for entry in golden["expected"] if (entry["linear_bias"], entry["alpha"]) == (biases, alpha)
        )
        source, prefix = recorded.relevance(AlphaBeta(alpha, 1 - alpha, exact))
        torch.testing.assert_close(source[0], torch.tensor(expected["source"]), atol=5e-4, rtol=0)
        torch.testing.assert_close(prefix[0], torch.tensor(expected["decoder_input"]), atol=5e-4, rtol=0)


@pytest.mark.parametrize("rule", [AlphaBeta(), AlphaBeta(1, 0), AlphaBeta(0.7, 0.2)])
@pytest.mark.parametrize("seed", range(3))
def test_closed_forms_equal_the_rule_on_jacobians(rule, seed):
    torch.manual_seed(seed)
    normal = partial(torch.randn, dtype=torch.float64)
    x, u, weight, gain, bias, r = (
        normal(1, 24),
        normal(1, 24),
        normal(24, 24),
        normal(24),
        normal(24),
        normal(1, 24).abs(),
    )
    q, k, v, mask = normal(5, 8), normal(5, 8), normal(5, 8), torch.ones(5, 5).tril()
    for name, given, inputs, function in [
        ("linear", {"x": x, "W": weight, "b": 0 * bias, "R": r}, [x], lambda x: x @ weight),
        ("add", {"x": x, "u": u, "R": r}, [x, u], torch.add),
        (
            "layer_norm",
            {"x": x, "gain": gain, "b": bias, "R": r},
            [x],
            lambda x: F.layer_norm(x, [24], gain, bias, 1e-6),
        ),
        (
            "attention",
            {"q": q, "k": k, "v": v, "mask": mask, "R": normal(5, 8).abs()},
            [q, k, v],
            lambda q, k, v: attend(q, k, v, mask) @ v,
        ),
    ]:
        found = torch.cat([value.flatten() for value in closed_form(rule, name, given).values()])
        torch.testing.assert_close(found, literal(rule, function, inputs, given["R"]), atol=1e-12, rtol=0)
    expected = literal(rule, lambda x: x @ gain + bias[0], [x], torch.ones(1, dtype=torch.float64))
    torch.testing.assert_close(rule.logit(x, gain[None], bias[:1])[0], expected, atol=1e-12, rtol=0)


def network(config):
    torch.manual_seed(0)
    return Transformer(config, 30, 2).double().eval()


def sentences(seed):
    rng = np.random.default_rng(seed)
    return Ragged.from_rows([rng.integers(4, 30, length) for length in rng.permutation([1, 2, 5, 9, 20])])


@pytest.mark.parametrize("config", [PRE, POST])
@torch.inference_mode()
def test_relevance_is_conserved_and_never_reaches_padding_or_the_future(config):
    recorded = TransformerPass(network(config), sentences(1), sentences(2), (0, 1))
    source, prefix = recorded.relevance(AlphaBeta())
    assert min(source.min(), prefix.min()) >= 0
    for row, (length, steps) in enumerate(zip(recorded.source.text.lengths, recorded.target.text.lengths, strict=True)):
        assert (source[row].sum(1) + prefix[row].sum(1))[:steps].tolist() == pytest.approx([1] * steps, abs=1e-9)
        assert not (source[row, :, length:].any() or source[row, steps:].any() or prefix[row].triu(1).any())


@pytest.mark.parametrize("config", [PRE, POST])
@pytest.mark.parametrize("rule", RULES)
def test_batching_and_chunking_change_nothing_and_the_maps_are_well_formed(config, rule, monkeypatch):
    model, source, target = network(config), sentences(1), sentences(2)
    together = dict(maps.explain(model, rule, source, target, (0, 1)))
    monkeypatch.setattr(maps._CELLS, "cpu", 1)
    monkeypatch.setattr(sweep._CELLS, "cpu", 700)
    for row, alone in maps.explain(model, rule, source, target, (0, 1)):
        assert np.hstack([alone.source, alone.prefix]) == pytest.approx(
            np.hstack([together[row].source, together[row].prefix])
        )
        assert alone.source.sum(1) + alone.prefix.sum(1) == pytest.approx(1)
        assert alone.contribution_by_step[0] == pytest.approx(1)
        assert 0 < alone.source_entropy <= np.log(alone.source.shape[1])
        assert not alone.target_entropy > np.log(alone.prefix.shape[1])


@pytest.mark.parametrize("config", [PRE, POST])
def test_attnlrp_equals_input_times_gradient_under_its_changed_backward_pass(config, monkeypatch):
    model, source, target = network(config), Ragged.from_rows([[5, 6, 7]]), Ragged.from_rows([[8, 9, 10, 11]])
    with torch.inference_mode():
        found = TransformerPass(model, source, target, (0, 1)).relevance(AttnLRP())

    def norm(x, shape, weight, bias, eps):
        return (x - x.mean(-1, keepdim=True)) / (
            x.var(-1, unbiased=False, keepdim=True) + eps
        ).sqrt().detach() * weight + bias

    def damped(backend, x, kv, *rest, attend=Backend.attend):
        parts = torch.cat([x] if kv is None else [x, kv], 1).chunk(3, 1) if kv is None else (x, *kv.chunk(2, 1))
        q, k, v = (part / n + (part - part / n).detach() for part, n in zip(parts, (4, 4, 2), strict=True))
        return attend(backend, q, torch.cat([k, v], 1), *rest)

    monkeypatch.setattr(F, "layer_norm", norm)
    monkeypatch.setattr(F, "gelu", lambda x, gelu=F.gelu: x * (gelu(x) / x).detach())
    monkeypatch.setattr(Backend, "attend", damped)
    inputs = []
    for stack in (model.encoder, model.decoder):
        stack.register_forward_pre_hook(lambda _, arguments: inputs.append(arguments[0]))
    _, states = model.decode_sentences(model.encode_sentences(source, 0), target, 1)
    for step, logit in enumerate(F.linear(states, model.output_table, model.output_bias).amax(1)):
        for ours, x, gradient in zip(found, inputs, torch.autograd.grad(logit, inputs, retain_graph=True), strict=True):
            torch.testing.assert_close(ours[0, step], (x * gradient).sum(1).abs().detach())


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_a_gpu_gives_the_maps_that_float64_does():
    model, given = (
        network(ModelConfig(norm="post", embeddings="xlm")),
        (AlphaBeta(), sentences(1), sentences(2), (0, 1)),
    )
    exact = dict(maps.explain(model, *given))
    for row, found in maps.explain(model.to("cuda", torch.float32), *given):
        assert found.source == pytest.approx(exact[row].source, abs=2e-4)


def test_statistics_by_hand():
    source, prefix = np.array([[0.5, 0.5], [0.6, 0.0], [0.1, 0.1]]), np.array([[0, 0], [0.4, 0], [0.4, 0.4]])
    found = Map(np.zeros(2), np.zeros(3), source, prefix, np.zeros(3))
    assert (found.source_contribution, found.target_entropy) == pytest.approx((0.4, np.log(2)))
    assert found.source_entropy == pytest.approx(2 * np.log(2) / 3)
    assert found.influence_by_position == pytest.approx([4 / 3, 2 / 3])
