import pytest
import torch

from nmtkit.lexicon import mapping, matching


def hidden_copy(noise, words=600, width=24):
    """Clustered vectors, and the same rotated, shuffled and blurred. Row i is row truth[i] of the copy."""
    torch.manual_seed(0)
    x = (torch.randn(20, width)[torch.randint(20, (words,))] + torch.randn(words, width)) * torch.linspace(
        2, 0.5, width
    )
    order = torch.randperm(words)
    z = (x + noise * torch.randn_like(x))[order] @ torch.linalg.qr(torch.randn(width, width)).Q
    return x, z, order.argsort()


@pytest.mark.parametrize(("known", "noise", "dtype"), [(0, 0.1, torch.float32), (15, 0.5, torch.bfloat16)])
def test_a_hidden_rotation_and_permutation_are_recovered_under_noise(known, noise, dtype):
    x, z, truth = hidden_copy(noise)
    pairs = torch.stack([torch.arange(known), truth[:known]]) if known else None
    forward, backward = mapping.matches(*mapping.mapped(x, z, pairs, dtype, 0), dtype)
    assert (forward.places[:, 0] == truth).float().mean() > 0.97
    assert (backward.places[:, 0] == truth.argsort()).float().mean() > 0.97


def test_the_shortlist_gives_the_csls_of_the_whole_matrix():
    x, z = (matching.normalised(side) for side in hidden_copy(0.5)[:2])
    whole = matching.csls(x @ z.T)
    for found, scores in zip(mapping.matches(x, z, torch.float32), (whole, whole.T), strict=True):
        torch.testing.assert_close(found.scores[:, 0], scores.amax(1))
