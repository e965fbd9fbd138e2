"""Alignment without training: mutual best matches between an encoder's subword vectors, lifted to words."""

from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional as F

from nmtkit.alignment import links
from nmtkit.alignment.links import Sentences
from nmtkit.models.encoders import Encoder, token_vectors
from nmtkit.ragged import Ragged, numbered

_PAIRS_AT_ONCE = 512


@dataclass
class EncoderAligner:
    encoder: Encoder

    @torch.inference_mode()
    def align(self, first: Sentences, second: Sentences, languages: tuple[str, str]) -> Ragged:
        order, found = np.argsort([len(words) for words in first], kind="stable"), []
        for rows in np.split(order, range(_PAIRS_AT_ONCE, len(order), _PAIRS_AT_ONCE)):
            sides = (
                self._vectors([side[row] for row in rows], x)
                for side, x in zip((first, second), languages, strict=True)
            )
            for row, (x, x_words), (y, y_words) in zip(rows, *sides, strict=True):
                cosines = (x @ y.T).cpu().numpy()
                if cosines.size:
                    best = cosines.argmax(1)
                    mutual = np.flatnonzero(cosines.argmax(0)[best] == np.arange(len(best)))
                    found.append(np.array([np.full(len(mutual), row), x_words[mutual], y_words[best[mutual]]]))
        return links.from_arrays(len(first), *np.hstack([np.zeros((3, 0), np.int64), *found]))

    def _vectors(self, sentences: Sentences, language: str) -> list[tuple[torch.Tensor, np.ndarray]]:
        """Each sentence's unit subword vectors, and the word that each belongs to."""
        chosen, distinct = numbered([[tuple(words) for words in sentences]])
        text, words = numbered(distinct)
        subwords = self.encoder.tokenize(words, language)
        tokens = text.expand(subwords)
        owners = tokens.with_values(np.repeat(text.positions, subwords.lengths[text.values]))
        vectors = torch.empty(len(tokens.values), self.encoder.width, device=self.encoder.device)
        for places, values in token_vectors(self.encoder, tokens, language):
            vectors[places] = F.normalize(values)
        each = vectors.split(tokens.lengths.tolist())
        return [(each[row], owners[row]) for row in chosen.values]
