import numpy as np
import pytest
import torch

from nmtkit import backends
from nmtkit.analysis.lrp import maps
from nmtkit.analysis.lrp.rules import AlphaBeta
from nmtkit.models.config import ModelConfig
from nmtkit.models.transformer import Transformer
from nmtkit.ragged import Ragged


@pytest.mark.parametrize("norm", ["pre", "post"])
def test_the_compiled_rule_equals_the_plain_one_in_float64(norm, monkeypatch):
    # The kernels are only chosen with AVX-512, but in float32 they run anywhere.
    monkeypatch.setattr(backends.select(torch.device("cpu"), torch.float32), "has_matmul_kernel", True)
    torch.manual_seed(0)
    model = Transformer(ModelConfig(layers=2, width=64, heads=2, feed_forward=128, norm=norm), 30, 2)
    for weight in model.requires_grad_(False).eval().parameters():
        weight += 0.05 * torch.randn_like(weight)  # so that the norms have gains and biases
    rng = np.random.default_rng(0)
    source, target = (Ragged.from_rows([rng.integers(4, 30, n) for n in sizes]) for sizes in ((3, 9, 6), (7, 1, 11)))
    found = dict(maps.explain(model, AlphaBeta(), source, target, (0, 1)))
    for row, exact in maps.explain(model.double(), AlphaBeta(), source, target, (0, 1)):
        assert found[row].source == pytest.approx(exact.source, abs=2e-5)
        assert found[row].prefix == pytest.approx(exact.prefix, abs=2e-5)
