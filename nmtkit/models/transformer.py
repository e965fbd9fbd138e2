"""One Transformer for both languages. A language vector at every position says which is read and which is written."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from nmtkit.device import upload
from nmtkit.models import linear, ops
from nmtkit.models.config import ModelConfig
from nmtkit.models.contexts import Context, Encoded, Sentences, Steps
from nmtkit.models.linear import Linear
from nmtkit.models.packing import Packed
from nmtkit.ragged import Ragged
from nmtkit.text.vocabulary import END

Languages = np.ndarray | int  # each sentence's place in the vocabulary's languages


class Embeddings(nn.Module):
    def __init__(self, config: ModelConfig, pieces: int, languages: int) -> None:
        super().__init__()
        width, xlm = config.width, config.embeddings == "xlm"
        self.scale = 1.0 if xlm else width**0.5
        self.tokens = _normal(pieces, width, width**-0.5)
        self.languages = _normal(languages, width, width**-0.5 if xlm else 0.3)
        self.positions = _normal(config.positions, width, width**-0.5) if xlm else _sinusoids(config.positions, width)
        self.norm = nn.LayerNorm(width, config.norm_epsilon) if xlm else nn.Identity()

    def forward(self, tokens: Tensor, positions: Tensor, languages: Tensor) -> Tensor:
        place = ops.lookup(self.positions, positions) + ops.lookup(self.languages, languages)
        return self.norm(torch.add(place, ops.lookup(self.tokens, tokens), alpha=self.scale))


class Sublayer(nn.Module):
    """A residual connection round `branch`, with the norm before the branch or after the sum."""

    out: Linear  # the branch's last layer

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.norm = nn.LayerNorm(config.width, config.norm_epsilon)

    def forward(self, x: Tensor, context: Context) -> Tensor:
        rate = self.config.dropout if self.training else 0.0
        if self.config.norm == "pre":
            return ops.add_dropped(x, self.branch(self.norm(x), context), rate)
        return self.norm(ops.add_dropped(x, self.branch(x, context), rate))

    def branch(self, x: Tensor, context: Context) -> Tensor:
        raise NotImplementedError


class SelfAttention(Sublayer):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.qkv = Linear(config.width, 3 * config.width)
        self.out = Linear(config.width, config.width)

    def branch(self, x: Tensor, context: Context) -> Tensor:
        return self.out(context.within(self, self.qkv(x)))


class CrossAttention(Sublayer):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.q = Linear(config.width, config.width)
        self.kv = Linear(config.width, 2 * config.width)
        self.out = Linear(config.width, config.width)

    def branch(self, x: Tensor, context: Context) -> Tensor:
        return self.out(context.across(self.kv, self.q(x)))


class FeedForward(Sublayer):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.up = Linear(config.width, config.feed_forward)
        self.out = Linear(config.feed_forward, config.width)

    def branch(self, x: Tensor, context: Context) -> Tensor:
        return self.out(F.gelu(self.up(x)))


class Stack(nn.Module):
    def __init__(self, config: ModelConfig, **sublayers: type[Sublayer]) -> None:
        super().__init__()
        self.config = config
        self.layers = nn.ModuleList(
            nn.ModuleDict({name: kind(config) for name, kind in sublayers.items()}) for _ in range(config.layers)
        )
        self.sublayers = [module for module in self.layers.modules() if isinstance(module, Sublayer)]
        self.norm = nn.LayerNorm(config.width, config.norm_epsilon) if config.norm == "pre" else nn.Identity()

    def forward(self, x: Tensor, context: Context) -> Tensor:
        x = ops.dropout(x, self.config.dropout if self.training else 0.0)
        for sublayer in self.sublayers:
            x = sublayer(x, context)
        return self.norm(x)


class LanguageModel(nn.Module):
    """The encoder, with an output layer tied to its embeddings: a masked language model."""

    def __init__(self, config: ModelConfig, pieces: int, languages: int) -> None:
        super().__init__()
        self.config = config
        self.embeddings = Embeddings(config, pieces, languages)
        self.encoder = Stack(config, attention=SelfAttention, feed_forward=FeedForward)
        self.output_bias = nn.Parameter(torch.zeros(pieces))

    @property
    def output_table(self) -> Tensor:
        return self.embeddings.tokens

    @property
    def device(self) -> torch.device:
        return self.output_bias.device

    def pack(self, text: Ragged, languages: Languages) -> Packed:
        return Packed(text, np.broadcast_to(languages, len(text)), self.device)

    def encode(self, source: Ragged, languages: Languages) -> Encoded:
        """Encode sentences given without their markers."""
        source = source.append(END)
        return self.read(self.pack(source.prepend(END) if self.config.embeddings == "xlm" else source, languages))

    def read(self, tokens: Packed) -> Encoded:
        x = self.embeddings(tokens.tokens, tokens.positions, tokens.languages)
        return Encoded(tokens, self.encoder(x, self._sentences(tokens)))

    def label_log_probs(self, states: Tensor, labels: Tensor) -> Tensor:
        chunks = ops.logit_chunks(len(states), len(self.output_table), self.device)
        logits = (ops.widened(linear.apply(states[chunk], self.output_table, self.output_bias)) for chunk in chunks)
        return torch.cat(
            [-F.cross_entropy(x, labels[c], reduction="none") for x, c in zip(logits, chunks, strict=True)]
        )

    def _sentences(self, tokens: Packed, memory: Encoded | None = None) -> Sentences:
        return Sentences(tokens, self.config.heads, self.config.attention_dropout if self.training else 0.0, memory)


class Transformer(LanguageModel):
    def __init__(self, config: ModelConfig, pieces: int, languages: int) -> None:
        super().__init__(config, pieces, languages)
        self.decoder_embeddings = Embeddings(config, pieces, languages) if config.embeddings == "xlm" else None
        self.decoder = Stack(config, attention=SelfAttention, cross_attention=CrossAttention, feed_forward=FeedForward)

    @property
    def target_embeddings(self) -> Embeddings:
        return self.decoder_embeddings or self.embeddings

    @property
    def output_table(self) -> Tensor:
        return self.target_embeddings.tokens

    def decode(self, memory: Encoded, target: Ragged, languages: Languages) -> tuple[Packed, Tensor]:
        """Teacher forcing: the state that predicts each token of `target`, and then its closing `</s>`."""
        tokens = self.pack(target.prepend(END), languages)
        x = self.target_embeddings(tokens.tokens, tokens.positions, tokens.languages)
        return tokens, self.decoder(x, self._sentences(tokens, memory))

    @torch.inference_mode()
    def log_probs(self, memory: Encoded, target: Ragged, languages: Languages) -> np.ndarray:
        """Each target's log-probability, its closing `</s>` included."""
        tokens, states = self.decode(memory, target, languages)
        labels = target.append(END)
        values = self.label_log_probs(states, tokens.per_token(labels.values, END)).cpu().numpy()
        return np.bincount(labels.rows, values[: len(labels.values)], len(target))

    def start(self, memory: Encoded, language: int, pieces: np.ndarray | None = None) -> "Decoding":
        return Decoding(self, memory, language, pieces)

    def start_from(self, other: LanguageModel) -> None:
        """Copy another model's weights. A language model fills both stacks, leaving cross-attention as it is."""
        weights = other.state_dict()
        if not isinstance(other, Transformer):
            self.target_embeddings.load_state_dict(other.embeddings.state_dict())
            self.decoder.load_state_dict(other.encoder.state_dict(), strict=False)
        self.load_state_dict(weights, strict=False)


class Decoding:
    """The decoder taking one step at a time, as a search sees it."""

    def __init__(self, model: Transformer, memory: Encoded, language: int, pieces: np.ndarray | None) -> None:
        self.model, self.context = model, Steps(memory, model.config.heads)
        self.table: Tensor = model.output_table
        self.bias: Tensor = model.output_bias
        if pieces is not None:
            allowed = upload(pieces, model.device)
            self.table, self.bias = self.table[allowed], self.bias[allowed]
        self.table = linear.pack(self.table)
        self._language = torch.full((1,), language, device=model.device)
        self._positions = torch.arange(model.config.positions, device=model.device)[:, None]

    def step(self, tokens: Tensor) -> Tensor:
        """Take each hypothesis's latest token, and give the logits of the next over `pieces` or else all."""
        self.context.advance()
        x = self.model.target_embeddings(tokens, self._positions[self.context.position], self._language)
        return linear.apply(self.model.decoder(x, self.context), self.table, self.bias)

    def select(self, hypotheses: Tensor) -> None:
        self.context.select(hypotheses)


def _normal(rows: int, width: int, deviation: float) -> nn.Parameter:
    return nn.Parameter(torch.empty(rows, width).normal_(std=deviation))


def _sinusoids(positions: int, width: int) -> nn.Parameter:
    channels = np.arange(width)
    angles = np.arange(positions)[:, None] / 10_000 ** (channels // 2 * 2 / width)
    return nn.Parameter(torch.tensor(np.sin(angles + channels % 2 * np.pi / 2), dtype=torch.float32))
