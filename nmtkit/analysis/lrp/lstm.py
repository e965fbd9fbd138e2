"""Relevance through the LSTM. A gate takes none: all goes to the signal that it multiplies (Arras et al. 2017).

Recurrence goes back one position at a time, so relevance here is mostly [sentence, 1, step, channel].
"""

from typing import cast

import torch
from torch import Tensor, nn

from nmtkit.analysis.lrp.rules import Affine, Heads, Rule
from nmtkit.analysis.lrp.sweep import Pass
from nmtkit.models.lstm import LSTM, Cell, Decoder, State


class LSTMPass(Pass):
    model: LSTM
    watched = nn.Linear, Cell

    def sweep(self, rule: Rule, r: Tensor) -> tuple[Tensor, Tensor]:
        self.rule = rule
        to_memory, to_final, prefix = self._decoder(self.model.decoder(self.language), r)
        encoder = self.model.encoder
        for cells in reversed(list(zip(encoder.forwards, encoder.backwards, strict=True))):
            x, final = self._given(cells[0]), to_final.pop()
            halves = zip(cells, *(part.chunk(2, -1) for part in (to_memory, *final)), strict=True)
            forwards, backwards = (
                self._direction(cast(Cell, cell), bool(n), x, r, State(*last))
                for n, (cell, r, *last) in enumerate(halves)
            )
            to_memory = forwards + backwards
        return rule.tokens(to_memory, x).mT, prefix

    def _decoder(self, decoder: Decoder, r: Tensor) -> tuple[Tensor, list[State], Tensor]:
        """What reaches the encoder's outputs, its final states, and the prefix."""
        rule, cells, zero = self.rule, cast(list[Cell], list(decoder.cells)), torch.zeros_like(r[:, :1])
        values, keys = (self.source.padded(x) for x in (self.memory.states, self.calls[decoder.keys][0][1]))
        embedded = self.target.padded(self.calls[cells[0].outer][0][0][0])
        to_states, to_fed, to_embedded = [State(zero, zero)] * len(cells), zero, torch.empty_like(r)
        to_keys, to_values = zero.new_zeros(2, *values.shape[:2], *zero.shape[2:])
        for t in reversed(range(r.shape[1])):
            (mixed,), z = self.calls[decoder.mix][t]
            to_z = rule.activation(r[:, t, None] + to_fed, z[:, None], z[:, None].tanh())
            to_context, to_x = rule.linear(to_z, mixed[:, None], z[:, None], decoder.mix).chunk(2, -1)
            to_query, to_key, to_value = self._attention(to_context, mixed.chunk(2, -1)[1][:, None], keys, values)
            to_keys, to_values, to_x = to_keys + to_key, to_values + to_value, to_x + to_query
            for n, cell in reversed(list(enumerate(cells))):
                x = self.calls[cell.outer][t][0][0] if n else embedded[:, t]
                to_x, back, to_cell = self._cell(cell, t, x, State(to_states[n].hidden + to_x, to_states[n].cell))
                to_states[n] = State(back[..., -zero.shape[-1] :], to_cell)
            to_fed = back[..., : zero.shape[-1]]  # the first layer was fed the last output, beside its own state
            to_embedded[:, t, None] = to_x
        to_memory = to_values + rule.linear(to_keys, values, keys, _unbiased(decoder.keys.weight))
        return to_memory, to_states, rule.tokens(to_embedded, embedded[:, : r.shape[1]]).mT

    def _attention(self, r: Tensor, query: Tensor, keys: Tensor, values: Tensor) -> list[Tensor]:
        """As one head of a Transformer's, which would divide the scores by the root of the width."""
        weights = (query @ keys.mT).masked_fill_(~self.source.visible[:, 0], -torch.inf).softmax(-1)
        head = Heads(*(x[:, None] for x in (query * query.shape[-1] ** 0.5, keys, values, weights)))
        to_query, to_keys, to_values = (part[:, 0] for part in self.rule.attention(r[:, None], head))
        return [self.rule.gate(to_query, query.new_full((1, 1, 1), query.shape[-1] ** 0.5)), to_keys, to_values]

    def _direction(self, cell: Cell, backwards: bool, x: Tensor, r: Tensor, to_state: State) -> Tensor:
        """One direction of one encoder layer, from its outputs and final state to its input."""
        to_x = r.new_zeros(*r.shape[:3], x.shape[-1])
        for call in reversed(range(self.source.length)):
            t = self.source.length - 1 - call if backwards else call
            real = self.source.real[:, t, None, None, None]  # over padding the state was only carried
            to_new = State((to_state.hidden + r[:, t, None]) * real, to_state.cell * real)
            to_x[:, t, None], *to_old = self._cell(cell, call, x[:, t], to_new)
            to_state = State(*(old.where(real, carried) for old, carried in zip(to_old, to_state, strict=True)))
        return to_x

    def _cell(self, cell: Cell, call: int, x: Tensor, r: State) -> tuple[Tensor, Tensor, Tensor]:
        """For the input `x`, for what was fed back, and for the last cell state."""
        rule, (arguments, new) = self.rule, self.calls[cell][call]
        given, fed_back, old, now, x = (value[:, None] for value in (*arguments, new.cell, x))
        inner, rows = self.calls[cell.inner][call][1][:, None], slice(-old.shape[-1], None)  # of the candidate
        input_gate, forget_gate, output_gate, z = cell.gates(given + inner)
        to_now = r.cell + rule.activation(rule.gate(r.hidden, output_gate), now, now.tanh())
        to_kept, to_added = rule.residual(to_now, forget_gate * old, input_gate * z.tanh())
        to_z = rule.activation(rule.gate(to_added, input_gate), z, z.tanh())
        to_given, to_inner = rule.residual(to_z, given[..., rows], inner[..., rows])
        return (
            rule.linear(to_given, x, given[..., rows], Affine(cell.outer.weight[rows], cell.outer.bias[rows])),
            rule.linear(to_inner, fed_back, inner[..., rows], _unbiased(cell.inner.weight[rows])),
            rule.gate(to_kept, forget_gate),
        )

    def _given(self, cell: nn.Module) -> Tensor:
        return self.source.padded(self.calls[cast(Cell, cell).outer][0][0][0])


def _unbiased(weight: Tensor) -> Affine:
    return Affine(weight, weight.new_zeros(len(weight)))
