import msgspec
import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional as F

from nmtkit.analysis.lrp import maps, sweep
from nmtkit.analysis.lrp.lstm import LSTMPass
from nmtkit.analysis.lrp.rules import AlphaBeta, AttnLRP
from nmtkit.decoding import batched
from nmtkit.models.config import ModelConfig
from nmtkit.models.lstm import LSTM
from nmtkit.ragged import Ragged
from nmtkit.text.vocabulary import END

SHARED = ModelConfig(kind="lstm", layers=1, width=12, heads=1)
SEPARATE = msgspec.structs.replace(SHARED, layers=2, embeddings="separate", vectors=True)
pytestmark = pytest.mark.parametrize("config", [SHARED, SEPARATE], ids=["shared", "separate"])


def sentences(seed):
    rng = np.random.default_rng(seed)
    return Ragged.from_rows([rng.integers(4, 30, length) for length in rng.permutation([1, 2, 5, 9, 20])])


def network(config):
    torch.manual_seed(0)
    return LSTM(config, 30, 2).double().eval()


def torch_s_cell(cell, x, fed, state):
    """The same weights in torch's own cell, which orders the gates differently."""
    order = torch.arange(len(cell.outer.bias)).view(4, -1)[[0, 1, 3, 2]].flatten()
    stock = nn.LSTMCell(len(x) + len(fed), len(order) // 4, dtype=torch.float64)
    stock.weight_ih.data = torch.cat([cell.outer.weight, cell.inner.weight[:, : len(fed)]], 1)[order]
    stock.weight_hh.data, stock.bias_ih.data = cell.inner.weight[order, len(fed) :], cell.outer.bias[order]
    stock.bias_hh.data.zero_()
    return stock(torch.cat([x, fed]), state)


def by_the_formulas(model, source, target, step=torch_s_cell, tanh=torch.tanh, damp=lambda x, n: x):
    """One sentence from language 1 into 0: its logits, and the vectors that went in."""
    decoder, nothing = model.decoders[0], torch.zeros(0, dtype=torch.float64)
    table = model.tokens if model.vectors is None else model.vectors[30:]
    x = given = table[[*source, END]] * model.scale
    written = (model.tokens if decoder.tokens is None else decoder.tokens)[[END, *target]] * model.scale
    states = []
    for cells in zip(model.encoder.forwards, model.encoder.backwards, strict=True):
        outputs, last = [], []
        for cell, rows in zip(cells, (x, x.flip(0)), strict=True):
            run = [tuple(x.new_zeros(2, 6))]
            for row in rows:
                run.append(step(cell, row, nothing, run[-1]))
            outputs.append(torch.stack([hidden for hidden, _ in run[1:]]))
            last.append(run[-1])
        x = torch.cat([outputs[0], outputs[1].flip(0)], 1)
        states.append(tuple(map(torch.cat, zip(*last, strict=True))))
    fed, logits = x.new_zeros(12), []
    for below in written:
        for n, cell in enumerate(decoder.cells):
            states[n] = step(cell, below, nothing if n else fed, states[n])
            below = states[n][0]
        context = (damp(decoder.keys(x), 4) @ damp(below, 4)).softmax(0) @ damp(x, 2)
        fed = tanh(decoder.mix(torch.cat([context, below])))
        logits.append(F.linear(fed, *model.head(0)))
    return torch.stack(logits), given, written


def test_a_packed_batch_and_its_gradient_equal_the_formulas_on_single_sentences(config):
    model, source, target = network(config), sentences(1), sentences(2)
    expected = sum(
        F.cross_entropy(by_the_formulas(model, x, y)[0], torch.tensor([*y, END]), reduction="sum")
        for x, y in zip(source, target, strict=True)
    )
    _, states = model.decode_sentences(model.encode_sentences(source, 1), target, 0)
    labels = torch.from_numpy(target.append(END).values)
    found = F.cross_entropy(F.linear(states[: len(labels)], *model.head(0)), labels, reduction="sum")
    torch.testing.assert_close(found, expected)
    table = model.tokens if model.vectors is None else model.vectors
    torch.testing.assert_close(*(torch.autograd.grad(loss, table) for loss in (found, expected)))


@pytest.mark.parametrize("beam", [1, 3])
def test_a_search_s_scores_equal_rescoring(config, beam):
    model, source = network(config), sentences(1)
    found = batched.generate(model, source, (0, 1), batched.Search(beam))
    assert found.log_probs == pytest.approx(batched.rescore(model, source, found.tokens, (0, 1)), abs=1e-3)


@torch.inference_mode()
def test_relevance_is_conserved_and_never_reaches_padding_or_the_future(config):
    recorded = LSTMPass(network(config), sentences(1), sentences(2), (0, 1))
    source, prefix = recorded.relevance(AlphaBeta())
    assert min(source.min(), prefix.min()) >= 0
    for row, (length, steps) in enumerate(zip(recorded.source.text.lengths, recorded.target.text.lengths, strict=True)):
        assert (source[row].sum(1) + prefix[row].sum(1))[:steps].tolist() == pytest.approx([1] * steps, abs=1e-9)
        assert not (source[row, :, length:].any() or source[row, steps:].any() or prefix[row].triu(1).any())


def test_batching_and_chunking_leave_relevance_as_it_is(config, monkeypatch):
    arguments = network(config), AlphaBeta(), sentences(1), sentences(2), (0, 1)
    together = dict(maps.explain(*arguments))
    monkeypatch.setattr(maps._CELLS, "cpu", 1)
    monkeypatch.setattr(sweep._CELLS, "cpu", 8000)
    for row, alone in maps.explain(*arguments):
        assert alone.source == pytest.approx(together[row].source)
        assert alone.prefix == pytest.approx(together[row].prefix)


def test_attnlrp_equals_input_times_gradient_with_the_gates_held_constant(config):
    def tanh(x):
        return x * (x.tanh() / x).detach()

    def step(cell, x, fed, state):
        *gates, candidate = (cell.outer(x) + cell.inner(torch.cat([fed, state[0]]))).chunk(4)
        let_in, keep, let_out = (gate.sigmoid().detach() for gate in gates)
        memory = keep * state[1] + let_in * tanh(candidate)
        return let_out * tanh(memory), memory

    model, source, target = network(config), [5, 6, 7], [8, 9, 10, 11]
    with torch.inference_mode():
        found = LSTMPass(model, Ragged.from_rows([source]), Ragged.from_rows([target]), (1, 0)).relevance(AttnLRP())
    logits, *inputs = by_the_formulas(model, source, target, step, tanh, lambda x, n: x / n + (x - x / n).detach())
    for number, logit in enumerate(logits.amax(1)):
        for ours, x, gradient in zip(found, inputs, torch.autograd.grad(logit, inputs, retain_graph=True), strict=True):
            torch.testing.assert_close(ours[0, number], (x * gradient).sum(1).abs().detach())
