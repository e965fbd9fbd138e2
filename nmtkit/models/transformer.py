"""One Transformer for both languages. A language vector at every position says which is read and which is written."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from nmtkit.models import linear, ops
from nmtkit.models.config import ModelConfig
from nmtkit.models.contexts import Context, Sentences, Steps
from nmtkit.models.linear import Linear
from nmtkit.models.network import Encoded, EncoderDecoder, Network, normal
from nmtkit.models.packing import Packed
from nmtkit.runtime.ragged import Ragged
from nmtkit.text.vocabulary import END, PAD


class Embeddings(nn.Module):
    def __init__(self, config: ModelConfig, pieces: int, languages: int) -> None:
        super().__init__()
        width, xlm = config.width, config.embeddings == "xlm"
        self.scale = 1.0 if xlm else width**0.5
        self.tokens = normal(pieces, width, width**-0.5)
        self.languages = normal(languages, width, width**-0.5 if xlm else 0.3)
        self.positions = normal(config.positions, width, width**-0.5) if xlm else _sinusoids(config.positions, width)
        self.norm = ops.LayerNorm(width, config.norm_epsilon) if xlm else nn.Identity()

    def forward(self, vectors: Tensor, positions: Tensor, languages: Tensor) -> Tensor:
        place = ops.lookup(self.positions, positions) + ops.lookup(self.languages, languages)
        return self.norm(torch.add(place, vectors, alpha=self.scale))


class Sublayer(nn.Module):
    """A residual connection round `branch`, with the norm before the branch or after the sum."""

    out: Linear  # the branch's last layer

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config = config
        self.norm = ops.LayerNorm(config.width, config.norm_epsilon)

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
        return self.out(ops.activate(self.up(x), self.config.activation))


class Stack(nn.Module):
    def __init__(self, config: ModelConfig, **sublayers: type[Sublayer]) -> None:
        super().__init__()
        self.config = config
        self.layers = nn.ModuleList(
            nn.ModuleDict({name: kind(config) for name, kind in sublayers.items()}) for _ in range(config.layers)
        )
        self.sublayers = [module for module in self.layers.modules() if isinstance(module, Sublayer)]
        self.norm = ops.LayerNorm(config.width, config.norm_epsilon) if config.norm == "pre" else nn.Identity()

    def forward(self, x: Tensor, context: Context) -> Tensor:
        x = ops.dropout(x, self.config.dropout if self.training else 0.0)
        for sublayer in self.sublayers:
            x = sublayer(x, context)
        return self.norm(x)


class LanguageModel(Network):
    """The encoder, with an output layer tied to its embeddings: a masked language model."""

    def __init__(self, config: ModelConfig, pieces: int, languages: int) -> None:
        super().__init__(config, pieces, languages)
        self.embeddings = Embeddings(config, pieces, languages)
        self.encoder = Stack(config, attention=SelfAttention, feed_forward=FeedForward)
        self.output_bias = nn.Parameter(torch.zeros(pieces))

    @property
    def output_table(self) -> Tensor:
        return self.embeddings.tokens

    def head(self, language: int) -> tuple[Tensor, Tensor]:
        return self.output_table, self.output_bias

    def hidden_matrices(self, tensors: Mapping[str, Tensor]) -> list[Tensor]:
        """Queries, keys and values are a matrix each."""
        matrices: list[Tensor] = []
        for name, layer in self.named_modules():
            if isinstance(layer, Linear):
                is_stacked = not isinstance(self.get_submodule(name.rpartition(".")[0]), FeedForward)
                x = tensors[f"{name}.weight"]
                matrices += x.split(self.config.width) if is_stacked else [x]
        return matrices

    def keep_encoder_layers(self, count: int) -> None:
        del self.encoder.sublayers[len(self.encoder.sublayers) // self.config.layers * count :]
        self.encoder.norm = nn.Identity()

    def marked(self, source: Ragged) -> Ragged:
        return source.append(END).prepend(END) if self.config.embeddings == "xlm" else source.append(END)

    def encode(self, tokens: Packed) -> Encoded:
        x = self.embeddings(self.source_vectors(self.embeddings.tokens, tokens), tokens.positions, tokens.languages)
        return Encoded(tokens, self.encoder(x, self._sentences(tokens)))

    def _sentences(self, tokens: Packed, memory: Encoded | None = None) -> Sentences:
        return Sentences(tokens, self.config.heads, self.config.attention_dropout if self.training else 0.0, memory)


class Transformer(LanguageModel, EncoderDecoder):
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

    def embed_target(self, tokens: Tensor, positions: Tensor, languages: Tensor) -> Tensor:
        if self.config.embeddings == "marian":
            tokens = tokens.masked_fill(tokens == END, PAD)  # a decoder reads `</s>` only at its start
        return self.target_embeddings(ops.lookup(self.output_table, tokens), positions, languages)

    def decode(self, memory: Encoded, tokens: Packed) -> Tensor:
        x = self.embed_target(tokens.tokens, tokens.positions, tokens.languages)
        return self.decoder(x, self._sentences(tokens, memory))

    def init_decoder(self, memory: Encoded, language: int, pieces: np.ndarray | None = None) -> Decoding:
        return Decoding(self, memory, language, pieces)

    def start_from(self, other: Network) -> None:
        """A masked language model fills both stacks, leaving cross-attention as it is."""
        if type(other) is LanguageModel:
            self.target_embeddings.load_state_dict(other.embeddings.state_dict())
            self.decoder.load_state_dict(other.encoder.state_dict(), strict=False)
        super().start_from(other)


class Decoding:
    def __init__(self, model: Transformer, memory: Encoded, language: int, pieces: np.ndarray | None) -> None:
        self.model, self.context = model, Steps(memory, model.config.heads)
        self.table, self.bias = model.search_head(language, pieces)
        self._language = torch.full((1,), language, device=model.device)
        self._positions = torch.arange(model.config.positions, device=model.device)[:, None]

    def step(self, tokens: Tensor) -> Tensor:
        self.context.advance()
        x = self.model.embed_target(tokens, self._positions[self.context.position], self._language)
        return linear.apply(self.model.decoder(x, self.context), self.table, self.bias)

    def select(self, hypotheses: Tensor) -> None:
        self.context.select(hypotheses)


def _sinusoids(positions: int, width: int) -> nn.Parameter:
    channels = np.arange(width)
    angles = np.arange(positions)[:, None] / 10_000 ** (channels // 2 * 2 / width)
    return nn.Parameter(torch.tensor(np.sin(angles + channels % 2 * np.pi / 2), dtype=torch.float32))
