"""The numba kernels against torch in float64, at sizes that leave tails in every direction."""

import pytest
import torch
from torch.nn import functional as F

from nmtkit import backends
from nmtkit.backends.cpu import backend, layers, tensors
from nmtkit.models import linear, ops
from nmtkit.runtime import device, jit
from nmtkit.runtime.errors import UsageError

TYPES = [(torch.float32, 2e-6), (torch.bfloat16, 6e-3)]
needs_int8 = pytest.mark.skipif(not jit.has_instructions("avx512vnni"), reason="needs AVX-512 VNNI")


@pytest.fixture(autouse=True, params=[1, 3])
def _shares(request, monkeypatch):
    """The work is cut up as for that many threads, however many there are."""
    tensors.threads()
    for module in (layers, backend):
        monkeypatch.setattr(module, "threads", lambda: request.param)
    torch.manual_seed(0)


def assert_near(found, expected, tolerance):
    assert found.shape == expected.shape
    assert (found.double() - expected).abs().max() <= tolerance * expected.abs().max()


def assert_same_function(ours, theirs, inputs, tolerance):
    """Values and gradients."""
    exact = [x.detach().double().requires_grad_() for x in inputs]
    found, expected = ours(*(x.requires_grad_() for x in inputs)), theirs(*exact)
    pull = torch.randn(found.shape).to(found.dtype)
    for a, b in zip(
        (found, *torch.autograd.grad(found, inputs, pull)),
        (expected, *torch.autograd.grad(expected, exact, pull.double())),
        strict=True,
    ):
        assert_near(a, b, tolerance)


def called_with(layer, x, weight, bias=None):
    return torch.func.functional_call(layer, {"weight": weight} | ({} if bias is None else {"bias": bias}), x)


@pytest.mark.parametrize(("dtype", "tolerance"), TYPES)
@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 16, 16), (7, 80, 37), (9, 24, 5), (401, 1040, 203)])
@torch.no_grad()
def test_a_packed_matmul_equals_torch_s(dtype, tolerance, rows, inputs, outputs):
    x, weight, bias = (torch.randn(shape).to(dtype) for shape in ((2, rows, inputs), (outputs, inputs), (outputs,)))
    expected = F.linear(x.double(), weight.double(), bias.double())
    assert_near(backends.of(x).pack(weight)(x, bias), expected, tolerance)
    if dtype == torch.float32 and inputs % 16 == 0:  # this kernel is only chosen with AVX-512, but runs anywhere
        assert_near(layers.PackedWeight.of(weight).apply(x, bias), expected, tolerance)


@pytest.mark.parametrize("has_bias", [True, False])
@pytest.mark.parametrize("shared_sums", [True, False])
@pytest.mark.parametrize(("rows", "inputs", "outputs"), [(1, 16, 16), (13, 80, 48), (601, 272, 400)])
def test_a_linear_layer_s_gradients_equal_torch_s(rows, inputs, outputs, shared_sums, has_bias, monkeypatch):
    monkeypatch.setattr("nmtkit.backends.cpu.layers._MOST_SUMS", 0 if shared_sums else 1 << 30)
    given = [torch.randn(shape).bfloat16() for shape in ((rows, inputs), (outputs, inputs), (outputs,))][: 2 + has_bias]
    layer = linear.Linear(inputs, outputs, has_bias)
    assert_same_function(lambda *given: called_with(layer, *given), F.linear, given, 6e-3)


@pytest.mark.parametrize(("dtype", "tolerance"), TYPES)
def test_norms_and_gelu_equal_torch_s(dtype, tolerance):
    given = [(3 * torch.randn(shape) + 1).to(dtype) for shape in ((2, 19, 48), (48,), (48,))]
    layer = ops.LayerNorm(48, 1e-3)
    assert_same_function(
        lambda *given: called_with(layer, *given),
        lambda x, *rest: F.layer_norm(x, (48,), *rest, 1e-3),
        given,
        tolerance,
    )
    assert_same_function(lambda x: ops.activate(x, "gelu"), F.gelu, given[:1], tolerance)
    assert ops.activate(torch.tensor([[-1e4, 1e4] * 8]), "gelu")[0, :2].tolist() == pytest.approx([0, 1e4])


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_dropout_s_gradient_has_its_mask_and_no_channel_is_favoured(dtype):
    x, h = (torch.full((4000, 32), value, dtype=dtype, requires_grad=True) for value in (1.0, 3.0))
    out = ops.add_dropout(x, h, 0.25)
    d_x, d_h = torch.autograd.grad(out, (x, h), torch.full_like(out, 3))
    assert out.unique().tolist() == [1, 5]
    assert torch.equal(d_h, out - 1)
    assert (d_x == 3).all()
    dropped = (d_h == 0).float()
    assert (dropped.mean(0) - 0.25).abs().max() < 0.03
    assert (torch.corrcoef(dropped.T) - torch.eye(32)).abs().max() < 0.07


@pytest.mark.parametrize(("vocab_size", "smoothing"), [(16, 0.0), (403, 0.1)])
def test_the_loss_in_bfloat16_equals_torch_s(vocab_size, smoothing):
    given = [(torch.randn(shape) / 2).bfloat16() for shape in ((700, 32), (vocab_size, 32), (vocab_size,))]
    labels, weights = torch.randint(vocab_size, (700,)), torch.rand(700).round(decimals=1)

    def theirs(*given):
        return F.cross_entropy(F.linear(*given), labels, label_smoothing=smoothing, reduction="none") @ weights.double()

    assert_same_function(lambda *given: ops.cross_entropy(*given, labels, weights, smoothing), theirs, given, 2e-2)


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_bad_number_reaches_the_loss(dtype, bad):
    x, table = torch.randn(2, 32, 16).to(dtype)
    x[3, 5] = bad
    states = ops.activate(ops.LayerNorm(16, dtype=dtype)(x), "gelu")
    assert not ops.cross_entropy(states, table, table[:, 0].clone(), torch.arange(32), torch.ones(32), 0.1).isfinite()


@needs_int8
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
@torch.no_grad()
def test_int8_is_close_and_a_row_ignores_its_neighbours(dtype):
    layer = linear.Linear(1040, 75, dtype=dtype).eval()
    layer.weight[3], layer.bias[:] = 0, 0
    x = (torch.randn(300, 1040) * torch.logspace(-3, 3, 300)[:, None]).to(dtype)
    x[1], x[2] = 0, 7
    exact, plain = F.linear(x.double(), layer.weight.double()), layer(x)
    linear.quantize(layer)
    found = layer(x)
    assert not torch.equal(found, plain)
    assert ((found - exact).norm(dim=1) <= 0.02 * exact.norm(dim=1)).all()
    assert torch.equal(found, torch.cat([layer(row) for row in x.split(1)]))


def test_int8_is_refused_where_it_cannot_run(monkeypatch):
    with pytest.raises(UsageError, match="only for translating"):
        device.choose("cpu", "int8")
    monkeypatch.setattr("nmtkit.runtime.device.has_instructions", lambda name: False)
    with pytest.raises(UsageError, match="VNNI"):
        device.choose("cpu", "int8", decoding=True)


@needs_int8
def test_translate_in_int8_rounds_every_matmul_and_keeps_its_translations(nmtkit, run, corpus, monkeypatch):
    command = "translate", run, corpus / "test.en", "--to", "fr", "--beam", 2, "--device", "cpu", "--precision"
    exact = nmtkit(*command, "float32").lines
    monkeypatch.delattr("nmtkit.backends.cpu.matmul.multiply")
    assert sum(map(str.__eq__, nmtkit(*command, "int8").lines, exact, strict=True)) >= 0.95 * len(exact)
