"""Describing one language's frequent words by the company that they and their stems keep."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nmtkit.lexicon import spelling
from nmtkit.lexicon.units import Units
from nmtkit.runtime.device import Compute, upload

_NEAR, _FAR = 3, 20  # window sizes
_COMMON_DIRECTIONS, _DAMPING = 15, 0.7
_BLOCK = 256
_STEM_WEIGHTS = 1.0, 0.7  # in the same sentence, and close by
_WORD_WEIGHTS = 0.7, 0.6, 0.6, 0.5  # in the same sentence, just before, just after, and spelt alike


@dataclass(frozen=True)
class Profiles:
    stems: Tensor  # of each word, the most frequent first
    of_stems: Tensor  # [context stem, kind of company, stem]
    of_words: Tensor  # [context word, kind of company, word]

    @staticmethod
    def of(text: Units, size: int, compute: Compute) -> Profiles:
        device, words = compute.device, text.spellings[:size]
        tokens, sentences = upload(text.sentences.values, device), upload(text.sentences.rows.astype(np.int32), device)
        stems = upload(spelling.stems(text.spellings), device)

        def stem_blocks(count: int) -> Iterator[Tensor]:
            near, far = cooccurrences(stems[tokens], sentences, count)
            yield from (_profile(counts + counts.T) for counts in (far, near))

        def word_blocks(count: int) -> Iterator[Tensor]:
            near, far = cooccurrences(tokens, sentences, count)
            yield _profile(far + far.T)
            yield _profile(near.contiguous())
            yield _profile(near.T.contiguous())
            del near, far
            # Words that are spelt like an anchor have translations spelt like its translation, in any two scripts.
            yield _normalised_columns(torch.cat(list(spelling.within(words, words, device))).fill_diagonal_(0))

        def stacked(blocks: Callable[[int], Iterator[Tensor]], count: int, weights: Sequence[float]) -> Tensor:
            stack, made = torch.empty(count, len(weights), count, dtype=compute.dtype, device=device), blocks(count)
            for kind, weight in enumerate(weights):  # one at a time, since each is large
                stack[:, kind] = next(made).mul_(weight)
            return stack

        of_stems = stacked(stem_blocks, int(stems[:size].max()) + 1, _STEM_WEIGHTS)
        return Profiles(stems[:size], of_stems, stacked(word_blocks, size, _WORD_WEIGHTS))

    def described_by(self, anchors: Tensor, count: int) -> Tensor:
        """[feature, word], for the first `count` words."""
        stems, split = self.stems[:count], len(_STEM_WEIGHTS)
        features = self.of_words.new_empty(len(anchors), split + len(_WORD_WEIGHTS), len(stems))
        for part, some in zip(features.split(_BLOCK), anchors.split(_BLOCK), strict=True):
            part[:, :split] = self.of_stems[self.stems[some]].gather(2, stems.expand(len(some), split, -1))
            part[:, split:] = self.of_words[:, :, :count].index_select(0, some)
        return _normalised_columns(features.flatten(0, 1))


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
    x = _normalised_columns(counts.sqrt_())
    basis = torch.randn(len(x), _COMMON_DIRECTIONS + 10, generator=torch.Generator().manual_seed(0)).to(x.device)
    for _ in range(2):  # a randomised SVD, seeded so that the same text gives the same lexicon
        basis = torch.linalg.qr(x @ (basis.T @ x).T).Q
    turn, values, rows = torch.linalg.svd(basis.T @ x, full_matrices=False)
    top = _COMMON_DIRECTIONS
    x = _normalised_columns(x.addmm_(basis @ turn[:, :top] * values[:top], rows[:top], alpha=-_DAMPING))
    return x.clamp_(max=x.flatten()[:: 1 + x.numel() // 100_003].quantile(0.999))


def _normalised_columns(x: Tensor) -> Tensor:
    """Unit columns, centred, and unit columns again, in place."""

    def unit() -> Tensor:
        return x.mul_(torch.cat([(part * part).sum(0) for part in x.split(_BLOCK, 1)]).add_(1e-12).rsqrt_())

    unit().sub_(x.mean(1, keepdim=True))
    return unit()
