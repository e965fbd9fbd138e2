"""A lexicon from co-occurrence counts alone.

Words are described by how they co-occur with *anchors*, pairs already believed to be translations. The best
matches become the next anchors. Matching counts directly is the idea of coocmap (Wang 2023).
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from nmtkit import progress
from nmtkit.corpus.folder import DataFolder
from nmtkit.device import Compute
from nmtkit.lexicon import units
from nmtkit.lexicon.lexicon import CANDIDATES, Lexicon
from nmtkit.lexicon.matching import Matches, by_shape, csls, mutual_best, normalised
from nmtkit.lexicon.units import Units
from nmtkit.ragged import Ragged, numbered
from nmtkit.text import words

_NEAR, _FAR = 3, 12  # window sizes
_ROUNDS = 24
_FEWEST_ANCHORS = 20


@dataclass(frozen=True)
class _Language:
    words: list[str]  # most frequent first
    blocks: list[Tensor]  # each [context word, word]
    frequency: Tensor  # in logs, relative to the most frequent word

    def described_by(self, anchors: Tensor, dtype: torch.dtype) -> Tensor:
        """[word, feature]"""
        return normalised(torch.cat([block[anchors] for block in self.blocks]).T).to(dtype)


def from_data(data: DataFolder, compute: Compute) -> Lexicon:
    return induce(units.monolingual(data), compute)


@torch.inference_mode()
def induce(texts: Sequence[Units], compute: Compute) -> Lexicon:
    most = 4000 if min(len(text.sentences) for text in texts) < 100_000 else 6000
    a, b = (_count(text, most, compute) for text in texts)
    spelling = _spelling_likeness(a.words, b.words, compute.device)
    prior = 0.3 * (spelling - 0.3).clamp_(min=0) - 0.06 * (a.frequency[:, None] - b.frequency).abs_()
    anchors = (spelling > 0.8).nonzero().T
    if anchors.shape[1] < _FEWEST_ANCHORS:
        anchors = torch.cat([anchors, _anchors_by_shape(a, b)], dim=1)
    with progress.bar("lexicon", _ROUNDS) as advance:
        for number in range(_ROUNDS):
            cosines = a.described_by(anchors[0], compute.dtype) @ b.described_by(anchors[1], compute.dtype).T
            scores = csls(cosines.float()).add_(prior)
            found = mutual_best(scores, int(300 * 1.13**number))
            anchors = found if found.shape[1] else anchors
            advance(1)
    best = [Matches(*matrix.topk(min(CANDIDATES, matrix.shape[1]))) for matrix in (scores, scores.T)]
    return Lexicon.of_matches(best, [a.words, b.words], [text.language for text in texts])


def _count(text: Units, most: int, compute: Compute) -> _Language:
    size, ranks = min(most, text.repeated()), text.sentences.values
    kept = text.sentences.with_values(np.where(ranks < size, ranks, -1))
    near, far = (counts.to(compute.device) for counts in _cooccurrences(kept, size))
    around = near + near.T
    blocks = [_profile(around), 0.5 * _profile(near), 0.5 * _profile(near.T), _profile(far + far.T)]
    frequency = around.sum(1).log1p()
    return _Language(text.spellings[:size], [block.T.contiguous() for block in blocks], frequency - frequency[0])


def _cooccurrences(ranks: Ragged, size: int) -> tuple[Tensor, Tensor]:
    """[a, b]: the sum of 1/√d over each time b follows a at distance d, within the near and the far window."""
    counts, values, sentences = np.zeros(size * size, np.float32), ranks.values, ranks.rows
    for distance in range(1, _FAR + 1):
        first, second = values[:-distance], values[distance:]
        together = (sentences[:-distance] == sentences[distance:]) & (first >= 0) & (second >= 0)
        np.add.at(counts, first[together] * size + second[together], np.float32(distance**-0.5))
        if distance == _NEAR:
            near = counts.copy()
    return torch.from_numpy(near).view(size, size), torch.from_numpy(counts).view(size, size)


def _profile(counts: Tensor) -> Tensor:
    """Damp the counts, and take out most of the few directions that only reflect frequency and word class."""
    x = normalised(counts.sqrt())
    basis = torch.randn(x.shape[1], 32, generator=torch.Generator().manual_seed(0)).to(x.device)
    for _ in range(4):  # a randomised SVD, seeded so that the same text gives the same lexicon
        basis = torch.linalg.qr(x.T @ (x @ basis)).Q
    top = basis @ torch.linalg.svd(x @ basis, full_matrices=False).Vh[:15].T
    x = normalised(x.addmm_(x @ top, top.T, alpha=-0.7))
    return x.clamp_(max=float(np.quantile(x.flatten()[:: 7 if x.numel() > 1e6 else 1].cpu().numpy(), 0.999)))


def _spelling_likeness(first: Sequence[str], second: Sequence[str], device: torch.device) -> Tensor:
    """The cosine of two words' sets of character 2- and 3-grams, with word ends marked and accents removed."""
    marked = (f"<{words.without_accents(word)}>" for word in (*first, *second))
    grams, seen = numbered([sorted({w[i : i + n] for n in (2, 3) for i in range(len(w) - n + 1)}) for w in marked])
    present = np.zeros((len(grams), len(seen)), bool)
    present[grams.rows, grams.values] = True
    shared = present[: len(first)].any(0) & present[len(first) :].any(0)
    vectors = torch.from_numpy(present[:, shared] / np.sqrt(grams.lengths, dtype=np.float32)[:, None]).to(device)
    return vectors[: len(first)] @ vectors[len(first) :].T


def _anchors_by_shape(a: _Language, b: _Language) -> Tensor:
    """With no shared spelling, match frequent words by their sorted profiles, as VecMap does."""
    size = min(500, len(a.words), len(b.words))
    return mutual_best(by_shape(a.blocks[0][:size, :size].T, b.blocks[0][:size, :size].T), size)
