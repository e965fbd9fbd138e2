"""What a pretrained multilingual encoder knows about which words mean the same."""

from collections.abc import Sequence

import torch
from torch import Tensor

from nmtkit.lexicon.matching import csls, normalised
from nmtkit.models.encoders import Encoder, token_vectors
from nmtkit.runtime.device import upload


def likeness(encoder: Encoder, words: Sequence[Sequence[str]], languages: Sequence[str]) -> Tensor:
    """[word, word]: CSLS between the mean vectors of the tokens of words, each read alone."""
    sides = []
    for spellings, language in zip(words, languages, strict=True):
        text = encoder.tokenize(spellings, language)
        owners, sums = upload(text.rows, encoder.device), torch.zeros(len(text), encoder.width, device=encoder.device)
        for places, vectors in token_vectors(encoder, text, language):
            sums.index_add_(0, owners[places], vectors)
        sides.append(normalised(sums))
    return csls(sides[0] @ sides[1].T)
