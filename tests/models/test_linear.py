import copy

import pytest
import torch
from torch import nn
from torch.nn import functional as F

from nmtkit import backends
from nmtkit.models import linear


@pytest.mark.parametrize("change", ["in place", "loaded", "replaced", "through the flat tensor"])
@torch.no_grad()
def test_a_packed_weight_follows_the_weight(change):
    torch.manual_seed(0)
    layer, flat, x = linear.Linear(32, 16, bias=False).eval(), torch.randn(600), torch.randn(3, 32)
    layer.load_state_dict({"weight": flat[:512].view(16, 32)}, assign=True)
    before = layer(x)
    {
        "in place": lambda: layer.weight.mul_(2),
        "loaded": lambda: layer.load_state_dict({"weight": 2 * layer.weight}),
        "replaced": lambda: layer.load_state_dict({"weight": 2 * layer.weight}, assign=True),
        "through the flat tensor": lambda: flat.mul_(2),
    }[change]()
    torch.testing.assert_close(layer(x), 2 * before)


@torch.no_grad()
def test_an_unchanged_weight_is_packed_once(monkeypatch):
    layer, packed = linear.Linear(32, 16).eval(), []
    backend = backends.of(layer.weight)
    monkeypatch.setattr(backend, "pack", lambda *given, pack=backend.pack: packed.append(1) or pack(*given))
    for x in torch.randn(3, 2, 32):
        torch.testing.assert_close(layer(x), F.linear(x, layer.weight, layer.bias))
    assert len(packed) == 1


@torch.no_grad()
def test_an_adopted_network_computes_what_it_did():
    plain = nn.Sequential(nn.Linear(32, 16), nn.Sequential(nn.Tanh(), nn.Linear(16, 5, bias=False))).eval()
    adopted, x = copy.deepcopy(plain), torch.randn(2, 3, 32)
    linear.adopt(adopted)
    assert [m.training for m in adopted.modules() if isinstance(m, linear.Linear)] == [False, False]
    torch.testing.assert_close(adopted(x), plain(x))
