"""A lexicon from co-occurrence counts.

Words are described by how they co-occur with *anchors*, pairs already believed to be translations. The best
matches become the next anchors. Matching counts directly is the idea of coocmap (Wang 2023).
"""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
import torch
from torch import Tensor

from nmtkit.corpus.folder import DataFolder
from nmtkit.lexicon import encoded, known, spelling, units
from nmtkit.lexicon.known import Known
from nmtkit.lexicon.lexicon import CANDIDATES, Lexicon
from nmtkit.lexicon.matching import Matches, by_shape, csls, mutual_best
from nmtkit.lexicon.profiles import Profiles
from nmtkit.lexicon.units import Units
from nmtkit.lexicon.word_list import Pair, WordList
from nmtkit.models.encoders import Encoder
from nmtkit.runtime import progress
from nmtkit.runtime.device import Compute, upload

_WORDS, _WORDS_OF_MUCH_TEXT, _MUCH_TEXT = 3000, 6000, 1_000_000  # tokens
SAMPLE = 3_500_000  # subwords of each language
_RARE_WORDS = 30_000
_RANKS = np.geomspace(300, 3000, 12).astype(int).tolist()  # of the anchors, round by round
_REACH = 1.5  # a round compares this many times as many words as may become anchors
_FEWEST_ANCHORS = 20
_KNOWN_WEIGHT, _ENCODER_WEIGHT = 0.6, 0.1


def from_data(
    data: DataFolder,
    pair: Pair,
    compute: Compute,
    pairs: int | None = None,
    lists: Sequence[WordList] = (),
    encoder: Encoder | None = None,
) -> Lexicon:
    """`pairs` is how many real pairs may be read: none by default, and all of them at 0."""
    texts = units.monolingual(data, pair, SAMPLE, pairs=pairs)
    given = {} if pairs is None or pair not in data.pairs else known.from_pairs(data, pair, pairs, compute.device)
    for words in lists:
        given |= known.from_list(words, texts)
    return induce(texts, compute, given, encoder)


@torch.inference_mode()
def induce(
    texts: Sequence[Units], compute: Compute, given: Known | None = None, encoder: Encoder | None = None
) -> Lexicon:
    given, tokens = given or {}, min(len(text.sentences.values) for text in texts)
    # Many known pairs cover the rarer words for far less time and memory.
    most = _WORDS_OF_MUCH_TEXT if tokens >= _MUCH_TEXT and len(given) < _WORDS_OF_MUCH_TEXT else _WORDS
    sizes = [min(most, text.repeated()) for text in texts]
    first, prior = _expectations(texts, sizes, given, encoder, compute.device)
    a, b = (Profiles.of(text, size, compute) for text, size in zip(texts, sizes, strict=True))
    scores = _scores(a, b, first, prior)
    del a, b, prior
    return _lexicon(texts, scores, given)


def _expectations(
    texts: Sequence[Units], sizes: Sequence[int], given: Known, encoder: Encoder | None, device: torch.device
) -> tuple[Tensor, Tensor]:
    """The first anchors, and what each pair scores before any contexts are compared."""
    words = [text.spellings[:size] for text, size in zip(texts, sizes, strict=True)]
    sure = _sureness(given, texts, sizes).to(device)
    alike = torch.cat(list(spelling.across(words[0], words[1], device)))
    seeds = (alike > 0.8) | (sure > 0.4)
    prior = alike.sub_(0.3).clamp_(min=0).mul_(0.4).add_(sure, alpha=_KNOWN_WEIGHT)
    a, b = (
        upload(np.log(text.counts[:size] / len(text.sentences), dtype=np.float32), device)
        for text, size in zip(texts, sizes, strict=True)
    )
    prior.sub_((a[:, None] - b).abs_(), alpha=0.03)
    if encoder:
        meant = encoded.likeness(encoder, words, [text.language for text in texts])
        rows, columns = mutual_best(meant, len(meant))
        seeds[rows, columns] |= meant[rows, columns] > 0
        prior.add_(meant, alpha=_ENCODER_WEIGHT)
    return seeds.nonzero().T, prior


def _scores(a: Profiles, b: Profiles, first: Tensor, prior: Tensor) -> Tensor:
    """[word of a, word of b], grown from the `first` anchors."""
    anchors = first
    if anchors.shape[1] < _FEWEST_ANCHORS:
        anchors = torch.cat([anchors, _anchors_by_shape(a, b)], dim=1)
    with progress.bar("lexicon", len(_RANKS)) as advance:
        for ranks in _RANKS:
            count = max(prior.shape) if ranks == _RANKS[-1] else int(_REACH * ranks)
            scores = a.described_by(anchors[0], count).T @ b.described_by(anchors[1], count)
            scores = csls(scores.float()).add_(prior[:count, :count])
            # First anchors that this round could not judge stay.
            anchors = torch.cat([mutual_best(scores, ranks), first[:, (first >= count).any(0)]], dim=1)
            advance(1)
    return scores


def _sureness(given: Known, texts: Sequence[Units], shape: Sequence[int]) -> Tensor:
    sure = np.zeros(shape, np.float32)
    for (a, b), value in given.items():
        row, column = texts[0].numbers.get(a, shape[0]), texts[1].numbers.get(b, shape[1])
        if row < shape[0] and column < shape[1]:
            sure[row, column] = value
    return torch.from_numpy(sure)


def _anchors_by_shape(a: Profiles, b: Profiles) -> Tensor:
    """With no shared spelling, match frequent words by their sorted profiles, as VecMap does."""
    size = min(500, len(a.stems), len(b.stems))
    return mutual_best(by_shape(*(side.of_words[:size, :3, :size].sum(1).T.float() for side in (a, b))), size)


def _lexicon(texts: Sequence[Units], scores: Tensor, given: Known) -> Lexicon:
    """The best matches, then known pairs with a word too rare to be matched, then rare words by their stems."""
    languages = [text.language for text in texts]
    frequent = [text.spellings[:size] for text, size in zip(texts, scores.shape, strict=True)]
    best = [Matches(*matrix.topk(min(CANDIDATES, matrix.shape[1]))) for matrix in (scores, scores.T.contiguous())]
    entries = Lexicon.of_matches(best, frequent, languages).entries
    matched = [set(words) for words in frequent]
    rest = {pair: sure for pair, sure in given.items() if pair[0] not in matched[0] or pair[1] not in matched[1]}
    for side, (own, other) in enumerate(permutations(texts)):
        direction = own.language, other.language
        entries += [(*direction, p[side], p[1 - side], round(_KNOWN_WEIGHT * sure, 4)) for p, sure in rest.items()]
        stems, heads = spelling.stems(own.spellings[:_RARE_WORDS]), best[side].places[:, 0].tolist()
        # A word of both texts is likely a name, and is best copied.
        settled = matched[side] | {pair[side] for pair in rest} | other.numbers.keys()
        entries += [
            (*direction, word, other.spellings[heads[head]], 0.0)
            for word, head in zip(own.spellings, np.unique(stems, return_index=True)[1][stems].tolist(), strict=False)
            if head < len(heads) and word not in settled and not any(map(str.isdigit, word))
        ]
    return Lexicon(entries)
