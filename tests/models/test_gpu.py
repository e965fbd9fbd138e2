"""The Triton kernels against torch's operators: on a GPU, or with TRITON_INTERPRET=1 on a CPU."""

import os

import pytest
import torch
from torch.nn import functional as F

from nmtkit.models import attention
from nmtkit.models.packing import Packed, Shape
from nmtkit.ragged import Ragged

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu" and not os.environ.get("TRITON_INTERPRET"):
    pytest.skip("needs a GPU", allow_module_level=True)

adam, packed, loss, steps = (
    pytest.importorskip(f"nmtkit.models.gpu.{x}") for x in ("adam", "attention", "loss", "steps")
)

TYPES = [(torch.float32, 1e-4), *([(torch.bfloat16, 5e-2)] if DEVICE == "cuda" else [])]


@pytest.mark.parametrize(("dtype", "tolerance"), TYPES)
@pytest.mark.parametrize("width", [24, 256])
def test_attention_to_cached_rows(dtype, tolerance, width):
    torch.manual_seed(0)
    qkv, store = torch.randn(5, 3 * width).to(dtype), torch.randn(90, 2 * width).to(dtype)
    rows, lengths = torch.randint(90, (5, 40)), torch.tensor([1, 16, 17, 33, 40])
    expected = attention.attend_to_rows(qkv[:, :width].double(), store.double(), rows, lengths, 2)
    found = steps.attend_to_rows(qkv.to(DEVICE)[:, :width], *(x.to(DEVICE) for x in (store, rows, lengths)), 2)
    torch.testing.assert_close(found.cpu().double(), expected, atol=tolerance, rtol=0)


@pytest.mark.parametrize("size", [30, 1024, 3001])
@pytest.mark.parametrize("count", [1, 12])
def test_the_likeliest_tokens_with_ties(size, count):
    torch.manual_seed(0)
    logits = (3 * torch.randn(4, size)).round()
    logits[:, :4] += 20
    values, tokens, norms = (x.cpu() for x in steps.likeliest(logits.to(DEVICE), count, 4))
    expected = logits[:, 4:].sort(descending=True, stable=True)
    assert torch.equal(values, expected.values[:, :count])
    assert torch.equal(tokens, expected.indices[:, :count] + 4)
    torch.testing.assert_close(norms, logits.logsumexp(1))


@pytest.mark.parametrize(("dtype", "tolerance"), TYPES)
def test_the_loss_and_its_gradient(dtype, tolerance):
    torch.manual_seed(0)
    given = [x.to(dtype) for x in (torch.randn(6, 16), torch.randn(5000, 16) / 4, torch.randn(5000))]
    exact, labels, weights = [x.double().requires_grad_() for x in given], torch.randint(5000, (6,)), torch.randn(6)
    expected = F.cross_entropy(F.linear(*exact), labels, reduction="none", label_smoothing=0.1)
    losses, gradients = loss.losses_and_gradients(*(x.to(DEVICE) for x in (*given, labels, weights)), 0.1)
    wanted = [expected, *torch.autograd.grad(expected @ weights.double(), exact)]
    torch.testing.assert_close([x.cpu().double() for x in (losses, *gradients)], wanted, atol=tolerance, rtol=tolerance)


def sentences(lengths, device):
    text = Ragged.from_rows([[4] * length for length in lengths])
    return Packed(text, 0, torch.device(device), Shape(len(text) + 1, max(lengths), len(text.values) + 3))


@pytest.mark.parametrize(("dtype", "tolerance"), TYPES)
@pytest.mark.parametrize(("kind", "longest"), [("encoder", 140), ("decoder", 70), ("cross", 40)])
def test_packed_attention_and_its_gradient(kind, longest, dtype, tolerance):
    torch.manual_seed(0)
    lengths = [1, longest, 32], [50, 3, 33] if kind == "cross" else [1, longest, 32]
    sizes = [sum(side) + 3 for side in lengths]
    shapes = [(sizes[0], 64), (sizes[1], 128)] if kind == "cross" else [(sizes[0], 192)]
    inputs, pull = [torch.randn(shape).to(dtype) for shape in shapes], torch.randn(sizes[0] - 3, 64).to(dtype)
    results = []
    for attend, *place in ((attention.attend, "cpu", torch.float64), (packed.Attend.apply, DEVICE, dtype)):
        given, sides = [x.to(*place).requires_grad_() for x in inputs], [sentences(side, place[0]) for side in lengths]
        out = attend(given[0], (*given, None)[1], *sides, 2, kind == "decoder", 0.0)[:-3]
        results.append([x.cpu().double() for x in (out, *torch.autograd.grad(out, given, pull.to(*place)))])
    torch.testing.assert_close(*results, atol=tolerance, rtol=tolerance)


def test_attention_dropout_drops_its_share_and_the_same_weights_both_ways():
    """With values that are the identity, the output shows the weights as they were dropped."""
    torch.manual_seed(0)
    tokens = Packed(Ragged.from_rows([[4] * 64]), 0, torch.device(DEVICE))
    x = torch.cat([torch.randn(64, 128), torch.eye(64)], 1).to(DEVICE).requires_grad_()
    found, (q, k, v) = packed.Attend.apply(x, None, tokens, tokens, 1, False, 0.25), x.chunk(3, 1)
    assert (found == 0).float().mean().item() == pytest.approx(0.25, abs=0.03)
    expected, pull = ((q @ k.T / 8).softmax(1) * (found != 0) / 0.75) @ v, torch.randn_like(found)
    torch.testing.assert_close(
        *((out, *torch.autograd.grad(out, x, pull)) for out in (found, expected)), atol=1e-4, rtol=0
    )


def test_adamw_equals_torch_s_and_can_skip_a_step():
    torch.manual_seed(0)
    weights, steps = torch.randn(1500, device=DEVICE), torch.zeros((), device=DEVICE)
    twin, (rounded, mean, square) = weights.clone(), torch.zeros(3, 1500, device=DEVICE)
    stock = torch.optim.AdamW([twin], 0.01, (0.9, 0.98), weight_decay=0.1)
    for skip in (0, 1, 0, 0):
        twin.grad = torch.randn_like(twin)
        flags = steps, steps.new_tensor(3), steps.new_tensor(skip)
        adam.step([weights, rounded, 3 * twin.grad, mean, square], *flags, 0.01, (0.9, 0.98), 0.1)
        if not skip:
            stock.step()
    torch.testing.assert_close([weights, rounded], [twin, twin])
