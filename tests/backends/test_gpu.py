"""The Triton kernels against torch's operators: on a GPU, or else in Triton's interpreter."""

import os
import subprocess
import sys
import sysconfig
from functools import partial
from types import SimpleNamespace

import pytest
import torch
from torch.nn import functional as F

from nmtkit import backends
from nmtkit.backends import gpu
from nmtkit.backends.base import Backend

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
INTERPRETED = bool(os.environ.get("TRITON_INTERPRET"))
runs_kernels = pytest.mark.skipif(DEVICE == "cpu" and not INTERPRETED, reason="runs in the interpreter's process")

triton = pytest.importorskip("triton")
backend = pytest.importorskip("nmtkit.backends.gpu.backend").TritonBackend()

TYPES = [(torch.float32, 1e-4), *([(torch.bfloat16, 5e-2)] if DEVICE == "cuda" else [])]


@runs_kernels
@pytest.mark.parametrize(("dtype", "tolerance"), TYPES)
@pytest.mark.parametrize("width", [24, 256])
def test_kernel_for_attention_to_cached_rows(dtype, tolerance, width):
    torch.manual_seed(0)
    qkv, store = torch.randn(5, 3 * width).to(dtype), torch.randn(90, 2 * width).to(dtype)
    rows, lengths = torch.randint(90, (5, 40)), torch.tensor([1, 16, 17, 33, 40])
    expected = Backend().attend_to_rows(qkv[:, :width].double(), store.double(), rows, lengths, 2)
    found = backend.attend_to_rows(qkv.to(DEVICE)[:, :width], *(x.to(DEVICE) for x in (store, rows, lengths)), 2)
    torch.testing.assert_close(found.cpu().double(), expected, atol=tolerance, rtol=0)


@runs_kernels
@pytest.mark.parametrize("size", [30, 1024, 3001])
@pytest.mark.parametrize("count", [1, 12])
def test_kernel_for_top_k_with_ties(size, count):
    torch.manual_seed(0)
    logits = (3 * torch.randn(4, size)).round()
    logits[:, :4] += 20
    values, tokens, norms = (x.cpu() for x in backend.top_k(logits.to(DEVICE), count, 4))
    expected = logits[:, 4:].sort(descending=True, stable=True)
    assert torch.equal(values, expected.values[:, :count])
    assert torch.equal(tokens, expected.indices[:, :count] + 4)
    torch.testing.assert_close(norms, logits.logsumexp(1))


@runs_kernels
@pytest.mark.parametrize(("dtype", "tolerance"), TYPES)
def test_kernel_for_the_loss_and_its_gradient(dtype, tolerance):
    torch.manual_seed(0)
    given = [x.to(dtype) for x in (torch.randn(6, 16), torch.randn(5000, 16) / 4, torch.randn(5000))]
    exact, labels, weights = [x.double().requires_grad_() for x in given], torch.randint(5000, (6,)), torch.randn(6)
    expected = F.cross_entropy(F.linear(*exact), labels, reduction="none", label_smoothing=0.1)
    losses, gradients = backend.cross_entropy(*(x.to(DEVICE) for x in (*given, labels, weights)), 0.1)
    wanted = [expected, *torch.autograd.grad(expected @ weights.double(), exact)]
    torch.testing.assert_close([x.cpu().double() for x in (losses, *gradients)], wanted, atol=tolerance, rtol=tolerance)


@pytest.mark.skipif(DEVICE == "cuda" or INTERPRETED, reason="the kernels ran in this process")
def test_the_kernels_pass_in_the_interpreter():
    """Triton reads the variable as it is imported, so this takes a process of its own."""
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", __file__, "-k", "test_kernel_for"]
    done = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert done.returncode == 0 and "skipped" not in done.stdout, done.stdout


@pytest.mark.skipif(INTERPRETED, reason="compiles nothing")
@pytest.mark.filterwarnings("error::UserWarning")
def test_the_kernels_compile_for_an_h100_without_a_warning(monkeypatch, tmp_path):
    h100 = triton.backends.compiler.GPUTarget("cuda", 90, 32)
    driver = SimpleNamespace(get_current_target=lambda: h100, get_current_device=lambda: -1, get_current_stream=int)
    compiled = []

    def compile_only(kernel, grid, *arguments, **options):
        compiled.append(kernel.warmup(*arguments, grid=grid, **options))

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(triton.runtime.driver, "_active", driver)
    monkeypatch.setattr(triton.JITFunction, "__getitem__", lambda kernel, grid: partial(compile_only, kernel, grid))
    assert gpu.is_available.__wrapped__()
    x, numbers = torch.ones(2, 32), torch.ones(2, dtype=torch.long)
    backend.attend_to_rows(x, x.repeat(1, 2), numbers[:, None], numbers, 2)
    backend.top_k(x, 2, 4)
    backend.cross_entropy(x, x, x[:, 0], numbers, x[:, 0], 0.1)
    assert ["fma." in kernel.asm["ptx"] and kernel.metadata.enable_fp_fusion for kernel in compiled] == [True] * 3


def test_without_python_s_headers_torch_s_operators_serve(monkeypatch, tmp_path, capfd):
    nvidia = triton.backends.nvidia.driver
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(sysconfig, "get_paths", lambda scheme: {"include": str(tmp_path)})
    monkeypatch.setattr(nvidia, "library_dirs", list)
    monkeypatch.setattr(nvidia.CudaDriver, "is_active", staticmethod(lambda: True))
    monkeypatch.setattr(triton.runtime.driver, "_active", None)
    monkeypatch.setattr(triton.runtime.driver, "_default", None)
    monkeypatch.setattr(gpu, "is_available", gpu.is_available.__wrapped__)
    assert type(backends.select.__wrapped__(torch.device("cuda"), torch.float32)) is Backend
    assert "slower operators" in capfd.readouterr().err
