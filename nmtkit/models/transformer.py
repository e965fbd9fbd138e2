"""One Transformer for all languages. A language embedding at every position names the source's and the target's."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from nmtkit.models import ops
from nmtkit.models.config import ModelConfig
from nmtkit.models.contexts import Context, KeyValueCache, Sentences
from nmtkit.models.linear import Linear
from nmtkit.models.network import Encoded, EncoderDecoder, Network, normal
from nmtkit.models.packing import Packed
from nmtkit.text.vocabulary import END, PAD


class Embeddings(nn.Module):
    def __init__(self, config: ModelConfig, vocab_size: int, languages: int) -> None:
        super().__init__()
        width, deviation = config.width, config.width**-0.5
        self.scale = width**0.5 if config.scale_embeddings else 1.0
        self.tokens = normal(vocab_size, width, deviation)
        self.languages = normal(languages, width, 0.3 if config.scale_embeddings else deviation)
        rows = config.positions
        self.positions = _sinusoids(rows, width) if config.sinusoidal_positions else normal(rows, width, deviation)
        self.norm = ops.LayerNorm(width, config.norm_epsilon) if config.embedding_norm else nn.Identity()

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
            return ops.add_dropout(x, self.branch(self.norm(x), context), rate)
        return self.norm(ops.add_dropout(x, self.branch(x, context), rate))

    def branch(self, x: Tensor, context: Context) -> Tensor:
        raise NotImplementedError


class SelfAttention(Sublayer):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.qkv = Linear(config.width, 3 * config.width)
        self.out = Linear(config.width, config.width)

    def branch(self, x: Tensor, context: Context) -> Tensor:
        return self.out(context.self_attention(self, self.qkv(x)))


class CrossAttention(Sublayer):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.q = Linear(config.width, config.width)
        self.kv = Linear(config.width, 2 * config.width)
        self.out = Linear(config.width, config.width)

    def branch(self, x: Tensor, context: Context) -> Tensor:
        return self.out(context.cross_attention(self.kv, self.q(x)))


class FeedForward(Sublayer):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__(config)
        self.up = Linear(config.width, config.feed_forward)
        self.out = Linear(config.feed_forward, config.width)

    def branch(self, x: Tensor, context: Context) -> Tensor:
        return self.out(ops.activate(self.up(x), self.config.activation))


class Stack(nn.Module):
    def __init__(self, config: ModelConfig, depth: int, **sublayers: type[Sublayer]) -> None:
        super().__init__()
        self.config = config
        self.layers = nn.ModuleList(
            nn.ModuleDict({name: kind(config) for name, kind in sublayers.items()}) for _ in range(depth)
        )
        self.sublayers = [module for module in self.layers.modules() if isinstance(module, Sublayer)]
        self.norm = ops.LayerNorm(config.width, config.norm_epsilon) if config.norm == "pre" else nn.Identity()

    def forward(self, x: Tensor, context: Context) -> Tensor:
        x = ops.dropout(x, self.config.dropout if self.training else 0.0)
        for sublayer in self.sublayers:
            x = sublayer(x, context)
        return self.norm(x)


class LanguageModel(Network):
    """The encoder, with an output layer: a masked language model."""

    def __init__(self, config: ModelConfig, vocab_size: int, languages: int) -> None:
        super().__init__(config, vocab_size, languages)
        self.embeddings = Embeddings(self.config, vocab_size, languages)
        self.encoder = Stack(self.config, config.layers, attention=SelfAttention, feed_forward=FeedForward)
        self.untied_table = None if self.config.tie_output else normal(vocab_size, config.width, config.width**-0.5)
        self.output_bias = nn.Parameter(torch.zeros(vocab_size))

    @property
    def target_embeddings(self) -> Embeddings:
        return self.embeddings

    @property
    def output_table(self) -> Tensor:
        return self.target_embeddings.tokens if self.untied_table is None else self.untied_table

    def head(self, language: int) -> tuple[Tensor, Tensor]:
        return self.output_table, self.output_bias

    def hidden_matrices(self, tensors: Mapping[str, Tensor]) -> list[Tensor]:
        """The stacked projections of queries, keys and values are split, to give one matrix for each."""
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

    def encode(self, tokens: Packed) -> Encoded:
        x = self.embeddings(self.source_vectors(self.embeddings.tokens, tokens), tokens.positions, tokens.languages)
        return Encoded(tokens, self.encoder(x, self._sentences(tokens)))

    def _sentences(self, tokens: Packed, causal: bool = False, memory: Encoded | None = None) -> Sentences:
        dropout = self.config.attention_dropout if self.training else 0.0
        return Sentences(tokens, self.config.heads, dropout, causal, memory)


class Transformer(LanguageModel, EncoderDecoder):
    def __init__(self, config: ModelConfig, vocab_size: int, languages: int) -> None:
        super().__init__(config, vocab_size, languages)
        config = self.config
        self.decoder_embeddings = None if config.share_embeddings else Embeddings(config, vocab_size, languages)
        sublayers = {"attention": SelfAttention, "cross_attention": CrossAttention, "feed_forward": FeedForward}
        self.decoder = Stack(config, config.decoder_layers, **sublayers)

    @property
    def target_embeddings(self) -> Embeddings:
        return self.decoder_embeddings or self.embeddings

    def embed_target(self, tokens: Tensor, positions: Tensor, languages: Tensor) -> Tensor:
        if self.config.decoder_start == "pad":
            tokens = tokens.masked_fill(tokens == END, PAD)  # a decoder reads `</s>` only at its start
        embeddings = self.target_embeddings
        return embeddings(ops.lookup(embeddings.tokens, tokens), positions, languages)

    def decode(self, memory: Encoded, tokens: Packed) -> Tensor:
        x = self.embed_target(tokens.tokens, tokens.positions, tokens.languages)
        return self.decoder(x, self._sentences(tokens, causal=True, memory=memory))

    def init_decoder(self, memory: Encoded, language: int, subwords: np.ndarray | None = None) -> Decoding:
        return Decoding(self, memory, language, subwords)

    def start_from(self, other: Network) -> None:
        """A masked language model fills both stacks, leaving cross-attention as it is."""
        if type(other) is LanguageModel:
            self.target_embeddings.load_state_dict(other.embeddings.state_dict())
            self.decoder.load_state_dict(other.encoder.state_dict(), strict=False)
        super().start_from(other)


class Decoding:
    def __init__(self, model: Transformer, memory: Encoded, language: int, subwords: np.ndarray | None) -> None:
        self.model, self.context = model, KeyValueCache(memory, model.config.heads)
        self.output_layer, self.bias = model.search_head(language, subwords)
        self._language = torch.full((1,), language, device=model.device)
        self._positions = torch.arange(model.config.positions, device=model.device)[:, None]

    def step(self, tokens: Tensor) -> Tensor:
        self.context.advance()
        x = self.model.embed_target(tokens, self._positions[self.context.position], self._language)
        return self.output_layer(self.model.decoder(x, self.context), self.bias)

    def select(self, hypotheses: Tensor) -> None:
        self.context.select(hypotheses)


def _sinusoids(positions: int, width: int) -> nn.Parameter:
    channels = np.arange(width)
    angles = np.arange(positions)[:, None] / 10_000 ** (channels // 2 * 2 / width)
    return nn.Parameter(torch.tensor(np.sin(angles + channels % 2 * np.pi / 2), dtype=torch.float32))
