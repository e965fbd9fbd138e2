"""The Triton kernels against torch's operators: on a GPU, or with TRITON_INTERPRET=1 on a CPU."""

import os

import pytest
import torch
from torch.nn import functional as F

from nmtkit.models import attention

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
if DEVICE == "cpu" and not os.environ.get("TRITON_INTERPRET"):
    pytest.skip("needs a GPU", allow_module_level=True)

loss, steps = (pytest.importorskip(f"nmtkit.models.gpu.{name}") for name in ("loss", "steps"))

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
