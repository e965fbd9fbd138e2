import pytest
import torch

from nmtkit.models.config import ModelConfig
from nmtkit.models.transformer import Transformer
from nmtkit.training.optim import muon

ONE, NOT = torch.ones(()), torch.zeros(())


@pytest.mark.parametrize("dtype", [torch.float64, torch.bfloat16])
@pytest.mark.parametrize("size", [1e-6, 1.0, 1e4])
def test_singular_vectors_stay_and_singular_values_come_near_one(dtype, size):
    torch.manual_seed(0)
    left, _, right = torch.linalg.svd(torch.randn(8, 32, 48, dtype=torch.float64), full_matrices=False)
    x = left * size * torch.logspace(0, -1.8, 32, dtype=torch.float64) @ right
    found = left.mT @ muon._orthogonalised(x.to(dtype), ONE).double() @ right.mT
    values = found.diagonal(dim1=1, dim2=2)
    assert 0.6 < values.min() < values.max() < 1.4
    assert (found - values.diag_embed()).abs().max() < (1e-9 if dtype == torch.float64 else 0.2)


def test_steps_equal_torch_s_on_the_layers_matrices_and_leave_the_rest(monkeypatch):
    monkeypatch.setattr(muon, "_POLYNOMIALS", [(1.5, -0.5, 0.0)] * 20)  # both are run to convergence
    torch.manual_seed(0)
    model = Transformer(ModelConfig(layers=2, width=16, heads=2, feed_forward=24), 30, 2)
    weights = {name: torch.zeros_like(weight) for name, weight in model.named_parameters()}
    gradients = {name: torch.empty_like(weight) for name, weight in weights.items()}
    ours = muon.Muon(weights, gradients, torch.float32)
    parts = {"qkv": 3, "kv": 2, "q": 1, "out": 1, "up": 1}
    stock = {
        name: [part.clone() for part in weight.chunk(parts[name.split(".")[-2]])]
        for name, weight in weights.items()
        if name.endswith(tuple(f".{kind}.weight" for kind in parts))
    }
    settings = {"ns_coefficients": (1.5, -0.5, 0.0), "ns_steps": 20, "adjust_lr_fn": "match_rms_adamw"}
    theirs = torch.optim.Muon([part for some in stock.values() for part in some], 0.1, 0.0, **settings)
    for divisor in (1.0, 5.0, 0.3):
        for name, gradient in gradients.items():
            gradient.normal_()
            for part, own in zip(stock.get(name, ()), gradient.chunk(len(stock.get(name, "x"))), strict=False):
                part.grad = own / divisor
        ours.step(0.1, ONE * divisor, NOT)
        theirs.step()
    for name, weight in weights.items():
        wanted = torch.cat(stock[name]) if name in stock else torch.zeros_like(weight)
        assert (weight - wanted).norm() <= 0.2 * wanted.norm(), name  # torch's products are in bfloat16
        assert gradients[name].any() == (name not in stock)
