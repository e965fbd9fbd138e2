"""What training, search and the analyses need of a network, whatever its architecture."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmtkit import backends
from nmtkit.backends.base import PackedLinear, logit_chunks, widened
from nmtkit.models import linear, ops
from nmtkit.models.config import ModelConfig
from nmtkit.models.packing import Packed
from nmtkit.ragged import Ragged
from nmtkit.runtime.device import upload
from nmtkit.text.vocabulary import END

type Languages = np.ndarray | int  # each sentence's place in the vocabulary's languages


@dataclass
class Encoded:
    source: Packed
    states: Tensor


class Stepper(Protocol):
    """A decoder taking one step at a time, as a search sees it."""

    def step(self, tokens: Tensor) -> Tensor:
        """Take each hypothesis's latest token and give the logits of the next."""

    def select(self, hypotheses: Tensor) -> None:
        """Go on with these hypotheses, which may repeat."""


class Network(nn.Module):
    """An encoder and an output layer."""

    def __init__(self, config: ModelConfig, vocab_size: int, languages: int) -> None:
        super().__init__()
        self.config, self.vocab_size = config.filled(), vocab_size
        # Cross-lingual vectors, which the encoder reads instead of its embeddings: a row per language and subword.
        self.vectors = normal(languages * vocab_size, config.width, config.width**-0.5) if config.vectors else None

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def encode(self, tokens: Packed) -> Encoded:
        raise NotImplementedError

    def head(self, language: int) -> tuple[Tensor, Tensor]:
        """The output layer's table and bias."""
        raise NotImplementedError

    def hidden_matrices(self, tensors: Mapping[str, Tensor]) -> list[Tensor]:
        """Views of the layers' matrices, within tensors that are named and shaped like the weights."""
        return []

    def keep_encoder_layers(self, count: int) -> None:
        """Make `encode` give the states after that many layers."""
        raise NotImplementedError

    def marked(self, source: Ragged) -> Ragged:
        return source.append(END).prepend(END) if self.config.source_bos else source.append(END)

    def encode_sentences(self, source: Ragged, languages: Languages) -> Encoded:
        """Encode sentences given without their markers."""
        return self.encode(Packed(self.marked(source), languages, self.device))

    def source_vectors(self, table: Tensor, tokens: Packed) -> Tensor:
        if self.vectors is None:
            return ops.lookup(table, tokens.tokens)
        return ops.lookup(self.vectors, tokens.languages * self.vocab_size + tokens.tokens)

    @torch.no_grad()
    def label_log_probs(self, states: Tensor, labels: Tensor, language: int) -> Tensor:
        backend, log_probs = backends.of(states), []
        for chunk in logit_chunks(len(states), self.vocab_size, states.device):
            logits = widened(backend.inference_linear(states[chunk], *self.head(language)))
            log_probs.append(-F.cross_entropy(logits, labels[chunk], reduction="none"))
        return torch.cat(log_probs)

    def start_from(self, other: Network) -> None:
        """Copy the weights that another network has too."""
        self.load_state_dict(other.state_dict(), strict=False)


class EncoderDecoder(Network):
    has_decoder_per_language = False  # if so, the targets of one call share their language

    def decode(self, memory: Encoded, tokens: Packed) -> Tensor:
        """Teacher forcing: the state that predicts what follows each token."""
        raise NotImplementedError

    def init_decoder(self, memory: Encoded, language: int, subwords: np.ndarray | None = None) -> Stepper:
        """Begin a search, whose logits cover `subwords` or else all. It takes no gradients."""
        raise NotImplementedError

    def decode_sentences(self, memory: Encoded, target: Ragged, languages: Languages) -> tuple[Packed, Tensor]:
        """The state that predicts each token of `target`, and then its closing `</s>`."""
        tokens = Packed(target.prepend(END), languages, self.device)
        return tokens, self.decode(memory, tokens)

    @torch.inference_mode()
    def log_probs(self, memory: Encoded, target: Ragged, language: int) -> np.ndarray:
        """Each target's log-probability, its closing `</s>` included."""
        tokens, states = self.decode_sentences(memory, target, language)
        labels = target.append(END)
        values = self.label_log_probs(states, tokens.per_token(labels.values, END), language).cpu().numpy()
        return np.bincount(labels.rows, values[: len(labels.values)], len(target))

    def search_head(self, language: int, subwords: np.ndarray | None) -> tuple[PackedLinear, Tensor]:
        """The output layer for `subwords` or else all, packed for many small matmuls."""
        table, bias = self.head(language)
        if subwords is not None:
            allowed = upload(subwords, table.device)
            table, bias = table[allowed], bias[allowed]
        return backends.of(table).pack(table, linear.is_quantized(self)), bias


def normal(rows: int, width: int, deviation: float) -> nn.Parameter:
    return nn.Parameter(torch.empty(rows, width).normal_(std=deviation))
