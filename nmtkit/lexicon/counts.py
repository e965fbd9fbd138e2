"""A lexicon from co-occurrence counts alone.

Words are described by how they co-occur with *anchors*, pairs already believed to be translations. The best
matches become the next anchors. Matching counts directly is the idea of coocmap (Wang 2023).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from nmtkit import progress
from nmtkit.corpus.folder import DataFolder
from nmtkit.device import Compute
from nmtkit.errors import InputError
from nmtkit.lexicon.lexicon import Lexicon
from nmtkit.ragged import Ragged, numbered
from nmtkit.text import casing, words

_MOST_SENTENCES = 500_000
_FEWEST_WORDS = 3
_NEAR, _FAR = 3, 12  # window sizes
_ROUNDS = 24
_CANDIDATES = 5
_FEWEST_ANCHORS = 20


@dataclass(frozen=True)
class _Language:
    words: list[str]  # most frequent first
    blocks: list[Tensor]  # each [context word, word]
    frequency: Tensor  # in logs, relative to the most frequent word

    def described_by(self, anchors: Tensor, dtype: torch.dtype) -> Tensor:
        """[word, feature]"""
        return _normalised(torch.cat([block[anchors] for block in self.blocks]).T).to(dtype)


def from_data(data: DataFolder, compute: Compute) -> Lexicon:
    data.require_mono("A lexicon")
    texts = [data.text(f"mono.{language}", language, _MOST_SENTENCES) for language in data.languages]
    return induce(texts, data.languages, compute)


@torch.inference_mode()
def induce(texts: Sequence[Sequence[str]], languages: Sequence[str], compute: Compute) -> Lexicon:
    most = 4000 if min(map(len, texts)) < 100_000 else 6000
    a, b = sides = [_count(text, code, most, compute) for text, code in zip(texts, languages, strict=True)]
    spelling = _spelling_likeness(a.words, b.words, compute.device)
    prior = 0.3 * (spelling - 0.3).clamp_(min=0) - 0.06 * (a.frequency[:, None] - b.frequency).abs_()
    anchors = (spelling > 0.8).nonzero().T
    if anchors.shape[1] < _FEWEST_ANCHORS:
        anchors = torch.cat([anchors, _anchors_by_shape(a, b)], dim=1)
    with progress.bar("lexicon", _ROUNDS) as advance:
        for number in range(_ROUNDS):
            cosines = a.described_by(anchors[0], compute.dtype) @ b.described_by(anchors[1], compute.dtype).T
            scores = _csls(cosines.float()).add_(prior)
            found = _mutual_best(scores, int(300 * 1.13**number))
            anchors = found if found.shape[1] else anchors
            advance(1)
    entries = []
    for (source, target), matrix in zip(permutations(range(2)), (scores, scores.T), strict=True):
        values, places = matrix.topk(min(_CANDIDATES, matrix.shape[1]))
        for word, row, numbers in zip(sides[source].words, values.tolist(), places.tolist(), strict=True):
            entries += [
                (languages[source], languages[target], word, sides[target].words[number], round(score, 4))
                for score, number in zip(row, numbers, strict=True)
            ]
    return Lexicon(entries)


def _count(text: Sequence[str], language: str, most: int, compute: Compute) -> _Language:
    sentences, seen = numbered([words.words(casing.lower(words.composed(line), language)) for line in text])
    counts = np.bincount(sentences.values)
    kept = np.argsort(-counts, kind="stable")[: min(most, int((counts >= 2).sum()))]
    if len(kept) < _FEWEST_WORDS:
        raise InputError(f"The monolingual {language} text is too short for a lexicon: almost no word occurs twice.")
    ranks = np.full(len(seen), -1)
    ranks[kept] = np.arange(len(kept))
    near, far = (
        c.to(compute.device) for c in _cooccurrences(sentences.with_values(ranks[sentences.values]), len(kept))
    )
    around = near + near.T
    blocks = [_profile(around), 0.5 * _profile(near), 0.5 * _profile(near.T), _profile(far + far.T)]
    frequency = around.sum(1).log1p()
    return _Language([seen[n] for n in kept], [block.T.contiguous() for block in blocks], frequency - frequency[0])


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
    x = _normalised(counts.sqrt())
    basis = torch.randn(x.shape[1], 32, generator=torch.Generator().manual_seed(0)).to(x.device)
    for _ in range(4):  # a randomised SVD, seeded so that the same text gives the same lexicon
        basis = torch.linalg.qr(x.T @ (x @ basis)).Q
    top = basis @ torch.linalg.svd(x @ basis, full_matrices=False).Vh[:15].T
    x = _normalised(x.addmm_(x @ top, top.T, alpha=-0.7))
    return x.clamp_(max=float(np.quantile(x.flatten()[:: 7 if x.numel() > 1e6 else 1].cpu().numpy(), 0.999)))


def _normalised(x: Tensor) -> Tensor:
    x = F.normalize(x)
    return F.normalize(x.sub_(x.mean(0)), out=x)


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
    x, y = (_normalised(side.blocks[0][:size, :size].T.sort().values) for side in (a, b))
    return _mutual_best(_csls(x @ y.T), size)


def _csls(cosines: Tensor) -> Tensor:
    """Twice the cosine, less each word's mean cosine to its ten nearest: this stops hubs matching everything."""
    rows, columns = (
        cosines.topk(min(10, cosines.shape[side]), side).values.mean(side, keepdim=True) for side in (1, 0)
    )
    return cosines.mul_(2).sub_(rows).sub_(columns)


def _mutual_best(scores: Tensor, ranks: int) -> Tensor:
    """[2, pair]: those of the first `ranks` words that are their best match's best match."""
    values, best = scores[:ranks].max(1)
    mutual = (values == scores.amax(0)[best]).nonzero()[:, 0]
    return torch.stack([mutual, best[mutual]])
