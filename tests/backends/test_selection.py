import subprocess
import sys

import pytest
import torch
from torch.nn import functional as F

from nmtkit import backends
from nmtkit.backends import gpu
from nmtkit.backends.cpu import backend, onednn


@pytest.mark.parametrize(
    ("device", "dtype", "has_triton", "expected"),
    [
        ("cpu", torch.float32, True, "NumbaBackend"),
        ("cpu", torch.bfloat16, True, "NumbaBackend"),
        ("cpu", torch.float64, True, "Backend"),
        ("cuda", torch.bfloat16, True, "TritonBackend"),
        ("cuda", torch.bfloat16, False, "Backend"),
        ("cuda", torch.float64, True, "Backend"),
        ("mps", torch.float32, True, "Backend"),
    ],
)
def test_the_device_and_the_precision_choose_the_back_end(device, dtype, has_triton, expected, monkeypatch):
    if expected == "TritonBackend":
        pytest.importorskip("triton")
    monkeypatch.setattr(gpu, "is_available", lambda: has_triton)
    assert type(backends.select.__wrapped__(torch.device(device), dtype)).__name__ == expected


@pytest.mark.parametrize(
    ("instructions", "in_float32", "in_bfloat16"),
    [
        ({"avx2"}, False, False),
        ({"avx512bw"}, True, False),
        ({"avx512bw", "avx512bf16"}, True, True),
        ({"avx512bw", "avx512bf16", "amx-bf16"}, True, False),
    ],
)
def test_the_matmul_kernel_follows_the_processor(instructions, in_float32, in_bfloat16, monkeypatch):
    monkeypatch.setattr(backend, "has_instructions", instructions.__contains__)
    found = [backend.NumbaBackend(dtype).has_matmul_kernel for dtype in (torch.float32, torch.bfloat16)]
    assert found == [in_float32, in_bfloat16]


def test_a_gpu_does_not_load_numba():
    program = (
        "import sys, torch, nmtkit.decoding.translator, nmtkit.analysis.lrp.maps; from nmtkit import backends\n"
        "backends.gpu.is_available = lambda: sys.platform == 'linux'\n"
        "backends.select(torch.device('cuda'), torch.bfloat16); print('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program], capture_output=True, timeout=120).stdout == b"False\n"


@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float32, 1e-4), (torch.bfloat16, 0.1)])
def test_onednn_s_private_operators_equal_the_public_one(dtype, tolerance):
    if not onednn.supports(dtype):
        pytest.skip("needs oneDNN for this precision")
    torch.manual_seed(0)
    x, weight, bias = (torch.randn(shape).to(dtype) for shape in ((7, 24), (5, 24), (5,)))
    for found in onednn.linear(x, weight, bias), onednn.pack(weight)(x, bias):
        torch.testing.assert_close(found, F.linear(x, weight, bias), atol=tolerance, rtol=0)
