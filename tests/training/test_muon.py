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


def test_steps_follow_the_definition_on_the_layers_matrices_and_leave_the_rest():
    """The oracle applies the polynomials to the singular values themselves."""
    torch.manual_seed(0)
    model = Transformer(ModelConfig(layers=2, width=16, heads=2, feed_forward=24), 30, 2).double()
    weights = {name: torch.zeros_like(weight) for name, weight in model.named_parameters()}
    gradients, momenta, wanted = ({name: x.clone() for name, x in weights.items()} for _ in range(3))
    ours = muon.Muon(model.hidden_matrices(weights), model.hidden_matrices(gradients), torch.float64)
    parts = {"qkv.weight": 3, "kv.weight": 2, "q.weight": 1, "out.weight": 1, "up.weight": 1}
    counts = {name: parts.get(".".join(name.split(".")[-2:])) for name in weights}
    for divisor in (1.0, 5.0, 0.3):
        for name, gradient in gradients.items():
            mean = gradient.normal_() / divisor
            momenta[name] = 0.95 * momenta[name] + 0.05 * mean
            if counts[name]:
                nesterov = 0.95 * momenta[name] + 0.05 * mean
                wanted[name] -= 0.1 * torch.cat(list(map(step_by_svd, nesterov.chunk(counts[name]))))
        ours.step(0.1, ONE * divisor, NOT)
    torch.testing.assert_close(weights, wanted, atol=1e-6, rtol=0)
    assert [name for name in weights if gradients[name].any()] == [name for name in weights if not counts[name]]


def step_by_svd(x):
    left, values, right = torch.linalg.svd(x, full_matrices=False)
    values = values / (values**4).sum() ** 0.25
    for a, b, c in muon._POLYNOMIALS:
        values = a * values + b * values**3 + c * values**5
    return 0.2 * max(x.shape) ** 0.5 * (left * values) @ right
