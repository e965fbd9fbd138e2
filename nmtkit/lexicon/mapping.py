"""Mapping two languages' vectors into one space, by VecMap's self-learning (Artetxe, Labaka & Agirre 2018).

As published, every round compares 20,000 words with 20,000 and then drops most scores at random. Here the noisy
rounds see only frequent words, and never compute the scores that they would drop.
"""

import torch
from torch import Tensor

from nmtkit.lexicon import matching
from nmtkit.lexicon.matching import NEIGHBOURS, Matches
from nmtkit.runtime import progress

MOST_WORDS = 20_000
_FREQUENT, _COMMON = 4000, 10_000  # the words of the noisy rounds, and of the exact ones
_KEPT_SHARES = 0.1, 0.2, 0.4, 0.8
_ROUNDS_PER_CHECK, _MOST_CHECKS, _LEAST_GAIN = 10, 30, 5e-4
_EXACT_ROUNDS = 3
_SHORTLIST = 32  # CSLS ranks only a word's nearest by cosine
_BLOCK = 512


@torch.inference_mode()
def mapped(x: Tensor, z: Tensor, pairs: Tensor | None, dtype: torch.dtype, seed: int) -> tuple[Tensor, Tensor]:
    """Both sets of rows, most frequent first, in one space. `pairs` is a first dictionary, [2, pair]."""
    x, z = matching.normalised(x), matching.normalised(z)
    generator = torch.Generator().manual_seed(seed)
    if pairs is None:
        size = min(_FREQUENT, len(x), len(z))
        scores = matching.by_shape(_root_of_similarities(x[:size]), _root_of_similarities(z[:size]))
        pairs = _both_ways(scores.argmax(1), scores.argmax(0))
    with progress.bar("mapping", len(_KEPT_SHARES) + _EXACT_ROUNDS) as advance:
        rotation = _rotation(x, z, pairs)
        for share in _KEPT_SHARES:
            rotation = _noisy_rounds(x[:_FREQUENT], z[:_FREQUENT], rotation, share, dtype, generator)
            advance(1)
        for _ in range(_EXACT_ROUNDS):
            forward, backward = matches(x[:_COMMON] @ rotation, z[:_COMMON], dtype)
            pairs = _both_ways(forward.places[:, 0], backward.places[:, 0])
            rotation = _rotation(x, z, pairs)
            advance(1)
    return _reweighted(x, z, pairs)


@torch.inference_mode()
def extended(x: Tensor, z: Tensor, trusted: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Self-learning that keeps its first dictionary. With vectors from little text, the free kind drifts from it."""
    x, z = matching.normalised(x), matching.normalised(z)
    first, second = _reweighted(x, z, trusted)
    for _ in range(_EXACT_ROUNDS):
        forward, backward = (side.places[:, 0] for side in matches(first[:_COMMON], second[:_COMMON], dtype))
        words = torch.arange(len(forward), device=x.device)
        new = (backward[forward] == words) & ~torch.isin(words, trusted[0]) & ~torch.isin(forward, trusted[1])
        first, second = _reweighted(x, z, torch.cat([trusted, torch.stack([words[new], forward[new]])], dim=1))
    return first, second


def matches(x: Tensor, z: Tensor, dtype: torch.dtype) -> list[Matches]:
    """The best by CSLS, each way, between unit rows."""
    nearest = _nearest(x, z, dtype), _nearest(z, x, dtype)
    crowding = [cosines[:, :NEIGHBOURS].mean(1) for cosines, _ in nearest]
    found = []
    for side, (cosines, places) in enumerate(nearest):
        scores, order = (2 * cosines - crowding[side][:, None] - crowding[1 - side][places]).sort(descending=True)
        found.append(Matches(scores, places.gather(1, order)))
    return found


def _nearest(x: Tensor, z: Tensor, dtype: torch.dtype, count: int = _SHORTLIST) -> tuple[Tensor, Tensor]:
    rounded = z.to(dtype).T
    places = [(block.to(dtype) @ rounded).float().topk(min(count, len(z))).indices for block in x.split(_BLOCK)]
    # Again in full precision, since bfloat16 cannot tell close cosines apart.
    exact = [(z[near] @ block[..., None])[..., 0] for block, near in zip(x.split(_BLOCK), places, strict=True)]
    return torch.cat(exact), torch.cat(places)


def _noisy_rounds(
    x: Tensor, z: Tensor, rotation: Tensor, share: float, dtype: torch.dtype, generator: torch.Generator
) -> Tensor:
    """Match each word within a random share of the other language, until the best cosines stop rising."""
    best = -1.0
    for _ in range(_MOST_CHECKS):
        turned = x @ rotation
        cosines = [_nearest(a, b, dtype, NEIGHBOURS)[0] for a, b in ((turned, z), (z, turned))]
        objective = float(torch.cat([side[:, 0] for side in cosines]).mean())
        if objective < best + _LEAST_GAIN:
            break
        best = objective
        for _ in range(_ROUNDS_PER_CHECK):
            sides = (x @ rotation).to(dtype), z.to(dtype)
            choices = (_best_of_some(sides[n], sides[1 - n], cosines[1 - n].mean(1), share, generator) for n in (0, 1))
            rotation = _rotation(x, z, _both_ways(*choices))
    return rotation


def _best_of_some(x: Tensor, z: Tensor, crowding: Tensor, share: float, generator: torch.Generator) -> Tensor:
    found = []
    for block in x.split(_BLOCK):
        kept = torch.randperm(len(z), generator=generator)[: max(_SHORTLIST, int(share * len(z)))].to(z.device)
        found.append(kept[(block @ z[kept].T).float().sub_(crowding[kept], alpha=0.5).max(1).indices])
    return torch.cat(found)


def _both_ways(forward: Tensor, backward: Tensor) -> Tensor:
    first, second = (torch.arange(len(side), device=side.device) for side in (forward, backward))
    return torch.stack([torch.cat([first, backward]), torch.cat([forward, second])])


def _rotation(x: Tensor, z: Tensor, pairs: Tensor) -> Tensor:
    u, _, vt = torch.linalg.svd(x[pairs[0]].T @ z[pairs[1]])
    return u @ vt


def _root_of_similarities(x: Tensor) -> Tensor:
    u, s, _ = torch.linalg.svd(x, full_matrices=False)
    return u * s @ u.T


def _reweighted(x: Tensor, z: Tensor, pairs: Tensor) -> tuple[Tensor, Tensor]:
    """Whiten, rotate, stress the directions in which the languages agree, and undo the whitening."""
    whiten, unwhiten = [], []
    for rows in x[pairs[0]], z[pairs[1]]:
        values, basis = torch.linalg.eigh(rows.T @ rows)
        roots = values.clamp_(min=1e-4 * float(values[-1])).sqrt()  # there may be fewer words than dimensions
        whiten.append(basis / roots @ basis.T)
        unwhiten.append(basis * roots @ basis.T)
    u, s, vt = torch.linalg.svd(whiten[0] @ x[pairs[0]].T @ z[pairs[1]] @ whiten[1])
    first, second = (
        torch.nn.functional.normalize(side @ (whiten[n] @ turn * s.sqrt() @ turn.T @ unwhiten[n] @ turn))
        for n, (side, turn) in enumerate(((x, u), (z, vt.T)))
    )
    return first, second
