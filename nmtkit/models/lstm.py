"""An attentional LSTM: one bidirectional encoder for all languages, and a decoder for each (Artetxe et al. 2018).

The decoder starts from the encoder's final states, and attends as in Luong et al. (2015), with input feeding.
"""

from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
import torch
from torch import Tensor, nn

from nmtkit.models import ops
from nmtkit.models.config import ModelConfig
from nmtkit.models.linear import Linear
from nmtkit.models.network import Encoded, EncoderDecoder, normal
from nmtkit.models.packing import Packed

_LOGIT_SCALE = 3  # outputs lie in [-1, 1] and embeddings start at unit length, so unscaled logits would start too flat


class State(NamedTuple):
    hidden: Tensor
    cell: Tensor


class Cell(nn.Module):
    """`outer` projects the input, for all positions at once where it can. `inner` projects the recurrent state."""

    def __init__(self, inputs: int, fed_back: int, width: int) -> None:
        super().__init__()
        self.outer, self.inner = Linear(inputs, 4 * width), Linear(fed_back, 4 * width, bias=False)
        nn.init.ones_(self.outer.bias[width : 2 * width])  # the forget gate starts open

    @staticmethod
    def gates(z: Tensor) -> tuple[Tensor, ...]:
        """The input, forget and output gates, and the candidate before its tanh."""
        gates, candidate = z.split(z.shape[-1] // 4 * 3, -1)
        return *gates.sigmoid().chunk(3, -1), candidate

    def forward(self, given: Tensor, fed_back: Tensor, cell: Tensor) -> State:
        input_gate, forget_gate, output_gate, candidate = self.gates(given + self.inner(fed_back))
        cell = torch.addcmul(forget_gate * cell, input_gate, candidate.tanh())
        return State(output_gate * cell.tanh(), cell)


@dataclass
class Memory(Encoded):
    final: list[State]  # of each layer, the two directions side by side


class Encoder(nn.Module):
    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        self.config, half = config, config.width // 2
        self.forwards, self.backwards = (
            nn.ModuleList(Cell(config.width, half, half) for _ in range(config.layers)) for _ in range(2)
        )

    def forward(self, x: Tensor, tokens: Packed) -> Memory:
        final = []
        for cells in zip(self.forwards, self.backwards, strict=True):
            x = ops.dropout(x, self.config.dropout if self.training else 0.0)
            runs = [self._run(cast(Cell, cell), x, tokens, bool(back)) for back, cell in enumerate(cells)]
            x = tokens.unpadded(torch.cat([states for states, _ in runs], -1))
            final.append(State(*(torch.cat(halves, -1) for halves in zip(*(last for _, last in runs), strict=True))))
        return Memory(tokens, x, final)

    def _run(self, cell: Cell, x: Tensor, tokens: Packed, backwards: bool) -> tuple[Tensor, State]:
        steps = list(zip(tokens.padded(cell.outer(x)).unbind(1), tokens.real[..., None].unbind(1), strict=True))
        state, outputs = State(*x.new_zeros(2, tokens.sentences, self.config.width // 2)), []
        for given, real in steps[::-1] if backwards else steps:
            new = cell(given, *state)
            state = State(new.hidden.where(real, state.hidden), new.cell.where(real, state.cell))
            outputs.append(new.hidden)
        return torch.stack(outputs[::-1] if backwards else outputs, 1), state


class Decoder(nn.Module):
    def __init__(self, config: ModelConfig, vocab_size: int) -> None:
        super().__init__()
        self.config, width = config, config.width
        self.cells = nn.ModuleList(Cell(width, width if n else 2 * width, width) for n in range(config.layers))
        self.keys, self.mix = Linear(width, width, bias=False), Linear(2 * width, width)
        self.tokens = None if config.share_embeddings else normal(vocab_size, width, width**-0.5)
        self.table = None if config.tie_output else normal(vocab_size, width, width**-0.5)
        self.bias = nn.Parameter(torch.zeros(vocab_size))


class DecoderState:
    """A decoder part-way through its sentences. It serves both teacher forcing and search."""

    def __init__(self, decoder: Decoder, memory: Encoded) -> None:
        assert isinstance(memory, Memory)
        self.decoder, self.states, source = decoder, list(memory.final), memory.source
        self.cells = cast(list[Cell], list(decoder.cells))
        self.values, self.keys = source.padded(memory.states), source.padded(decoder.keys(memory.states))
        self.hidden_slots = ~source.visible[:, 0]
        self.output = torch.zeros_like(self.states[0].hidden)

    def advance(self, given: Tensor) -> Tensor:
        """`given` is the latest token's vector, through the first cell's `outer`."""
        rate = self.decoder.config.dropout if self.decoder.training else 0.0
        for number, (cell, (hidden, memory)) in enumerate(zip(self.cells, self.states, strict=True)):
            if number:
                given = cell.outer(ops.dropout(self.states[number - 1].hidden, rate))
            self.states[number] = cell(given, hidden if number else torch.cat([self.output, hidden], -1), memory)
        query = self.states[-1].hidden
        scores = (query[:, None] @ self.keys.mT).masked_fill(self.hidden_slots, -torch.inf)
        context = (scores.softmax(-1) @ self.values)[:, 0]
        self.output = ops.dropout(self.decoder.mix(torch.cat([context, query], -1)).tanh(), rate)
        return self.output

    def select(self, hypotheses: Tensor) -> None:
        self.states = [State(*(part.index_select(0, hypotheses) for part in state)) for state in self.states]
        self.values, self.keys, self.hidden_slots, self.output = (
            part.index_select(0, hypotheses) for part in (self.values, self.keys, self.hidden_slots, self.output)
        )


class LSTM(EncoderDecoder):
    has_decoder_per_language = True

    def __init__(self, config: ModelConfig, vocab_size: int, languages: int) -> None:
        super().__init__(config, vocab_size, languages)
        self.scale = config.width**0.5 / 2
        self.tokens = normal(vocab_size, config.width, config.width**-0.5)
        self.encoder = Encoder(config)
        self.decoders = nn.ModuleList(Decoder(self.config, vocab_size) for _ in range(languages))

    def decoder(self, language: int) -> Decoder:
        return cast(Decoder, self.decoders[language])

    def head(self, language: int) -> tuple[Tensor, Tensor]:
        decoder = self.decoder(language)
        return _LOGIT_SCALE * (self._target_table(language) if decoder.table is None else decoder.table), decoder.bias

    def _target_table(self, language: int) -> Tensor:
        own = self.decoder(language).tokens
        return self.tokens if own is None else own

    def keep_encoder_layers(self, count: int) -> None:
        del self.encoder.forwards[count:], self.encoder.backwards[count:]

    def encode(self, tokens: Packed) -> Memory:
        return self.encoder(self.scale * self.source_vectors(self.tokens, tokens), tokens)

    def embed_target(self, tokens: Tensor, language: int) -> Tensor:
        x = self.scale * ops.lookup(self._target_table(language), tokens)
        return ops.dropout(x, self.config.dropout if self.training else 0.0)

    def decode(self, memory: Encoded, tokens: Packed) -> Tensor:
        (language,) = set(tokens.sentence_languages.tolist())
        state = DecoderState(self.decoder(language), memory)
        given = tokens.padded(state.cells[0].outer(self.embed_target(tokens.tokens, language)))
        return tokens.unpadded(torch.stack([state.advance(x) for x in given.unbind(1)], 1))

    def init_decoder(self, memory: Encoded, language: int, subwords: np.ndarray | None = None) -> Decoding:
        return Decoding(self, memory, language, subwords)


class Decoding(DecoderState):
    def __init__(self, model: LSTM, memory: Encoded, language: int, subwords: np.ndarray | None) -> None:
        super().__init__(model.decoder(language), memory)
        self.model, self.language = model, language
        self.output_layer, self.bias = model.search_head(language, subwords)

    def step(self, tokens: Tensor) -> Tensor:
        given = self.cells[0].outer(self.model.embed_target(tokens, self.language))
        return self.output_layer(self.advance(given), self.bias)
