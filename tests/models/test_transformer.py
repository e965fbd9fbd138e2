from itertools import pairwise

import msgspec
import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from nmtkit import backends
from nmtkit.backends import base
from nmtkit.models import ops
from nmtkit.models.config import PRESETS, ModelConfig
from nmtkit.models.contexts import Sentences
from nmtkit.models.packing import Packed
from nmtkit.models.transformer import LanguageModel, Transformer
from nmtkit.ragged import Ragged
from nmtkit.text.vocabulary import END, PAD

PRE = ModelConfig(layers=2, width=32, heads=2, feed_forward=48)
POST = msgspec.structs.replace(PRE, norm="post", embeddings="xlm", heads=4)  # too narrow for the compiled loops
# A mixture that no value of `embeddings` stands for.
MIXED = msgspec.structs.replace(
    PRE, decoder_layers=1, embedding_norm=True, tie_output=False, source_bos=True, decoder_start="pad"
)
DEVICES = ["cpu", pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU"))]


def sentences(seed, count=9, longest=40):
    rng = np.random.default_rng(seed)
    return Ragged.from_rows([rng.integers(4, 50, rng.integers(1, longest)) for _ in range(count)])


def network(config, device="cpu"):
    torch.manual_seed(0)
    return Transformer(config, 50, 2).to(device).eval()


def stock_layer(ours, config):
    """The same weights in one of torch's own layers."""
    kind = nn.TransformerDecoderLayer if "cross_attention" in ours else nn.TransformerEncoderLayer
    layer = kind(config.width, config.heads, config.feed_forward, 0.0, "gelu", norm_first=config.norm == "pre")
    layer.linear1, layer.linear2 = ours.feed_forward.up, ours.feed_forward.out
    for number, sublayer in enumerate(ours.values(), 1):
        setattr(layer, f"norm{number}", sublayer.norm)
    for name, part in {"self_attn": "attention", "multihead_attn": "cross_attention"}.items():
        if part in ours:
            linears = [ours[part].qkv] if part == "attention" else [ours[part].q, ours[part].kv]
            getattr(layer, name).in_proj_weight.data = torch.cat([linear.weight for linear in linears])
            getattr(layer, name).in_proj_bias.data = torch.cat([linear.bias for linear in linears])
            getattr(layer, name).out_proj = ours[part].out
    return layer


def stock_log_prob(model, source, target):
    def embed(embeddings, ids, language):
        return embeddings.norm(
            embeddings.tokens[ids] * embeddings.scale
            + embeddings.positions[: len(ids)]
            + embeddings.languages[language]
        )

    memory = embed(model.embeddings, [END] * model.config.source_bos + [*source, END], 0)
    for layer in model.encoder.layers:
        memory = stock_layer(layer, model.config)(memory)
    x = embed(model.target_embeddings, [PAD if model.config.decoder_start == "pad" else END, *target], 1)
    for layer in model.decoder.layers:
        x = stock_layer(layer, model.config)(
            x, model.encoder.norm(memory), nn.Transformer.generate_square_subsequent_mask(len(x))
        )
    logits = F.linear(model.decoder.norm(x), model.output_table, model.output_bias)
    return -F.cross_entropy(logits, torch.tensor([*target, END]), reduction="sum").item()


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("config", [PRE, POST, MIXED])
def test_a_packed_batch_equals_torch_s_own_layers_on_single_sentences(config, device):
    source, target = sentences(1), sentences(2)
    expected = [stock_log_prob(network(config), a, b) for a, b in zip(source, target, strict=True)]
    model = network(config, device)
    assert model.log_probs(model.encode_sentences(source, 0), target, 1) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("config", [PRE, POST, MIXED])
@torch.inference_mode()
def test_cached_steps_equal_the_uncached_pass_through_reordering(config, device):
    model, source = network(config, device), sentences(1, longest=6)
    rng = np.random.default_rng(0)
    decoder, rows = model.init_decoder(model.encode_sentences(source, 0), 1), np.arange(len(source))
    written = np.full((len(rows), 1), END)
    for _ in range(20):  # long enough that the cache has to grow
        logits = decoder.step(torch.tensor(written[:, -1], device=device))
        _, states = model.decode_sentences(
            model.encode_sentences(source.take(rows), 0), Ragged.from_rows(written[:, 1:]), 1
        )
        last = states[: written.size].view(*written.shape, -1)[:, -1]
        torch.testing.assert_close(logits, F.linear(last, model.output_table, model.output_bias), atol=1e-4, rtol=0)
        chosen = rng.integers(len(rows), size=rng.integers(5, 12))
        decoder.select(torch.tensor(chosen, device=device))
        rows, written = rows[chosen], np.column_stack([written[chosen], rng.integers(4, 50, len(chosen))])


@pytest.mark.parametrize("kind", ["encoder", "decoder", "cross"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 5e-2), (torch.float64, 1e-9)])
def test_attention_and_its_gradient_equal_the_definition(kind, dtype, tolerance):
    queries, keys = (Packed(sentences(seed), np.zeros(9, int), torch.device("cpu")) for seed in (1, 2))
    keys = keys if kind == "cross" else queries
    torch.manual_seed(0)
    shapes = [(queries.size, 64), (keys.size, 128)] if kind == "cross" else [(keys.size, 192)]
    inputs = [torch.randn(shape).to(dtype).requires_grad_() for shape in shapes]
    exact = [x.detach().double().requires_grad_() for x in inputs]
    pull = torch.randn(len(queries.text.values), 64).to(dtype)

    attend = backends.of(inputs[0]).attend
    found = attend(inputs[0], (*inputs, None)[1], queries, keys, 2, kind == "decoder", 0.0)[: len(pull)]
    q, k, v = (
        x.view(-1, 2, 32).transpose(0, 1)
        for x in (exact[0][: len(pull), :64], *exact[-1][: len(keys.text.values), -128:].chunk(2, 1))
    )
    visible = queries.text.rows[:, None] == keys.text.rows
    visible &= (queries.text.positions[:, None] >= keys.text.positions) | (kind != "decoder")
    expected = (
        ((q @ k.mT / 32**0.5).masked_fill(~torch.tensor(visible), -torch.inf).softmax(-1) @ v)
        .transpose(0, 1)
        .flatten(1)
    )
    for ours, theirs in zip(
        (found, *torch.autograd.grad(found, inputs, pull)),
        (expected, *torch.autograd.grad(expected, exact, pull.double())),
        strict=True,
    ):
        torch.testing.assert_close(ours.double(), theirs, atol=tolerance, rtol=tolerance)


@pytest.mark.parametrize("smoothing", [0.0, 0.1])
def test_the_chunked_loss_and_its_gradient_equal_torch_s(smoothing, monkeypatch):
    monkeypatch.setattr(base._LOGITS_AT_ONCE, "cpu", 1)
    torch.manual_seed(0)
    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in ((600, 8), (30, 8), (30,))]
    labels, weights = torch.randint(30, (600,)), torch.randn(600, dtype=torch.float64)
    ours = 3 * ops.cross_entropy(*inputs, labels, weights, smoothing)
    theirs = 3 * F.cross_entropy(F.linear(*inputs), labels, label_smoothing=smoothing, reduction="none") @ weights
    torch.testing.assert_close(
        [ours, *torch.autograd.grad(ours, inputs)], [theirs, *torch.autograd.grad(theirs, inputs)]
    )


@pytest.mark.parametrize("size", [9, 16, 1001])
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float64])
def test_top_k_equals_torch_s(size, dtype):
    logits = (torch.randn(37, size, generator=torch.Generator().manual_seed(0)) * 30).to(dtype)
    values, tokens, norms = backends.of(logits).top_k(logits, 5, 4)
    assert torch.equal(values, logits[:, 4:].topk(5).values.float())
    assert torch.equal(values, logits.gather(1, tokens).float())
    assert tokens.min() >= 4
    torch.testing.assert_close(norms, logits.float().logsumexp(1))


def test_a_frequent_embedding_s_gradient_does_not_saturate_in_bfloat16():
    table = torch.zeros(2, 4, dtype=torch.bfloat16, requires_grad=True)
    ops.lookup(table, torch.zeros(2048, dtype=torch.long)).sum().backward()
    assert table.grad[:, 0].tolist() == [2048, 0]


def test_dropout_has_the_right_rate_and_mean_and_fresh_masks():
    torch.manual_seed(0)
    one, other = (ops.add_dropout(torch.zeros(400, 128), torch.ones(400, 128), 0.1) for _ in range(2))
    assert (one == 0).float().mean() == pytest.approx(0.1, abs=0.005)
    assert one.mean() == pytest.approx(1, abs=0.01)
    assert ((one == 0) & (other == 0)).float().mean() == pytest.approx(0.01, abs=0.002)


@pytest.mark.parametrize("config", [PRE, POST])
def test_a_language_model_starts_both_stacks_but_not_cross_attention(config):
    model, before, lm = network(config), network(config).state_dict(), LanguageModel(config, 50, 2)
    for weight in lm.parameters():
        weight.data.normal_()
    model.start_from(lm)
    for name, weight in model.state_dict().items():
        source = name.replace("decoder_", "").replace("decoder.", "encoder.")
        assert torch.equal(weight, before[name] if "cross_attention" in name else lm.state_dict()[source]), name


def test_the_xlm_preset_has_the_size_of_the_paper_s_model():
    with torch.device("meta"):
        model = Transformer(PRESETS["xlm"], 60_000, 2)
    d = 1024
    embeddings, attending, feed_forward = (60_000 + 512 + 2 + 2) * d, 4 * d * d + 6 * d, 8 * d * d + 7 * d
    assert sum(w.numel() for w in model.parameters()) == 2 * embeddings + 18 * attending + 12 * feed_forward + 60_000


def test_each_field_of_the_settings_shapes_the_network_alone():
    model = network(MIXED)
    assert (len(model.encoder.layers), len(model.decoder.layers)) == (2, 1)
    assert model.target_embeddings is model.embeddings and model.output_table is not model.embeddings.tokens
    assert isinstance(model.embeddings.norm, nn.LayerNorm) and model.embeddings.scale == 32**0.5


@pytest.mark.parametrize("config", [PRE, POST])
def test_a_stack_without_a_source_can_be_causal(config):
    stack, tokens = network(config).encoder, Packed(sentences(1), 0, torch.device("cpu"))
    x = torch.randn(tokens.size, config.width)
    found = stack(x, Sentences(tokens, config.heads, 0.0, causal=True))
    for start, end in pairwise(tokens.text.offsets.tolist()):
        expected, mask = x[start:end], nn.Transformer.generate_square_subsequent_mask(end - start)
        for layer in stack.layers:
            expected = stock_layer(layer, config)(expected, mask)
        torch.testing.assert_close(found[start:end], stack.norm(expected), atol=1e-4, rtol=0)


def gradient(model, seed):
    """Of the training loss, as one vector of unit length."""
    torch.manual_seed(seed)
    tokens, states = model.decode_sentences(model.encode_sentences(sentences(1), 0), sentences(2), 1)
    labels = sentences(2).append(END).values
    weights = tokens.per_token(np.ones(len(labels), np.float32), 0)
    loss = ops.cross_entropy(states, *model.head(1), tokens.per_token(labels, END), weights, 0.1)
    parts = torch.autograd.grad(loss, list(model.parameters()))
    return F.normalize(torch.cat([part.flatten().cpu().float() for part in parts]), dim=0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("config", [PRE, msgspec.structs.replace(POST, attention_dropout=0.1)])
def test_training_in_bfloat16_with_dropout_follows_the_exact_gradient(config, device):
    """A GPU's defaults."""
    exact, model = gradient(network(config), 0), network(config, device).bfloat16()
    assert gradient(model, 0) @ exact > 0.999
    draws = torch.stack([gradient(model.train(), seed) for seed in (0, *range(8))])
    assert draws[0] @ draws[1] > 0.9999  # the seed fixes the masks
    assert draws[1] @ draws[2] < 0.995
    assert F.normalize(draws[1:].mean(0), dim=0) @ exact > 0.97


@pytest.mark.parametrize("device", DEVICES)
@torch.inference_mode()
def test_cached_steps_in_bfloat16_give_the_exact_probabilities(device):
    model, source, target = network(PRE), sentences(1), np.random.default_rng(0).integers(4, 50, (9, 6))
    exact = model.log_probs(model.encode_sentences(source, 0), Ragged.from_rows(target), 1)
    model.to(device, torch.bfloat16)
    decoder = model.init_decoder(model.encode_sentences(source, 0), 1)
    tokens = F.pad(torch.tensor(target, device=device), (1, 1), value=END).T
    losses = (F.cross_entropy(decoder.step(x).float(), y, reduction="none") for x, y in pairwise(tokens))
    assert (-sum(losses)).tolist() == pytest.approx(exact, rel=0.01)
