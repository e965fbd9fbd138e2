"""Describing one language's frequent words by the company that they and their stems keep."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nmtkit.device import Compute, upload
from nmtkit.lexicon import spelling
from nmtkit.lexicon.units import Units

_NEAR, _FAR = 3, 20  # window sizes
_COMMON_DIRECTIONS, _DAMPING = 15, 0.7
# Stems in the same sentence, and close by; words in the same sentence, just before, and just after; like spellings.
_WEIGHTS = 1.0, 0.7, 0.7, 0.6, 0.6, 0.5


@dataclass(frozen=True)
class Profiles:
    words: list[str]  # most frequent first
    blocks: Tensor  # [context word, kind of company, word]
    frequency: Tensor  # the log of each word's count per sentence

    @staticmethod
    def of(text: Units, size: int, compute: Compute) -> "Profiles":
        device, words = compute.device, text.spellings[:size]
        tokens, sentences = upload(text.sentences.values, device), upload(text.sentences.rows.astype(np.int32), device)
        stems = upload(spelling.stems(text.spellings), device)
        own = stems[:size]
        near, far = cooccurrences(tokens, sentences, size)
        stems_near, stems_far = cooccurrences(stems[tokens], sentences, int(own.max()) + 1)
        blocks = torch.empty(size, len(_WEIGHTS), size, dtype=compute.dtype, device=device)
        for kind, counts in enumerate([stems_far + stems_far.T, stems_near + stems_near.T]):
            blocks[:, kind] = _profile(counts).mul_(_WEIGHTS[kind])[own].index_select(1, own)
        for kind, counts in enumerate([far + far.T, near, near.T], 2):
            blocks[:, kind] = _profile(counts).mul_(_WEIGHTS[kind])
        # Words that are spelt like an anchor have translations spelt like its translation, in any two scripts.
        family = torch.cat(list(spelling.within(words, words, device))).fill_diagonal_(0)
        blocks[:, -1] = _normalised_columns(family).mul_(_WEIGHTS[-1])
        frequency = np.log(text.counts[:size] / len(text.sentences), dtype=np.float32)
        return Profiles(words, blocks, upload(frequency, device))

    def described_by(self, anchors: Tensor, count: int) -> Tensor:
        """[feature, word], for the first `count` words."""
        return _normalised_columns(self.blocks[:, :, :count].index_select(0, anchors).flatten(0, 1))


def cooccurrences(tokens: Tensor, sentences: Tensor, size: int) -> tuple[Tensor, Tensor]:
    """[a, b]: how often b follows a in a sentence, close by with weight 1/√distance, and within the far window."""
    counts = torch.zeros(2, (size + 1) ** 2, device=tokens.device)
    tokens = tokens.clamp(max=size).int()  # rarer words share one place, which is cut off
    for distance in range(1, _FAR + 1):
        cells = (tokens[:-distance] * (size + 1) + tokens[distance:])[sentences[:-distance] == sentences[distance:]]
        ones = torch.ones(len(cells), device=cells.device)
        counts[1].index_add_(0, cells, ones)
        if distance <= _NEAR:
            counts[0].index_add_(0, cells, ones * distance**-0.5)
    near, far = counts.view(2, size + 1, size + 1)[:, :size, :size]
    return near, far


def _profile(counts: Tensor) -> Tensor:
    """[context, word]: damped counts, less most of the few directions that only reflect frequency and word class."""
    x = _normalised_columns(counts.sqrt().contiguous())
    basis = torch.randn(len(x), _COMMON_DIRECTIONS + 10, generator=torch.Generator().manual_seed(0)).to(x.device)
    for _ in range(2):  # a randomised SVD, seeded so that the same text gives the same lexicon
        basis = torch.linalg.qr(x @ (basis.T @ x).T).Q
    turn, values, rows = torch.linalg.svd(basis.T @ x, full_matrices=False)
    top = _COMMON_DIRECTIONS
    x = _normalised_columns(x.addmm_(basis @ turn[:, :top] * values[:top], rows[:top], alpha=-_DAMPING))
    return x.clamp_(max=x.flatten()[:: 1 + x.numel() // 100_003].quantile(0.999))


def _normalised_columns(x: Tensor) -> Tensor:
    """Unit columns, centred, and unit columns again, in place."""
    x.mul_((x * x).sum(0).add_(1e-12).rsqrt_())
    x.sub_(x.mean(1, keepdim=True))
    return x.mul_((x * x).sum(0).add_(1e-12).rsqrt_())
