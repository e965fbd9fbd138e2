from collections import Counter
from functools import cache

import numpy as np
import pytest
import torch

from nmtkit.decoding import batched, search
from nmtkit.decoding.batched import Search
from nmtkit.decoding.translator import Translator
from nmtkit.models import checkpoint
from nmtkit.models.config import ModelConfig
from nmtkit.models.transformer import Transformer
from nmtkit.ragged import Ragged
from nmtkit.runtime import device
from nmtkit.tables.lines import read_lines
from nmtkit.text.vocabulary import END

CPU = torch.device("cpu")
SEARCHES = [Search(beam=1), Search(beam=4, nbest=4), Search(beam=1, sample=True, nbest=3)]


@cache
def distribution(sentence, prefix, size=150):
    logits = np.random.default_rng([sentence, *prefix]).normal(size=size) * 2
    logits[END] += 2.5
    return torch.tensor(logits, dtype=torch.float32).log_softmax(0)


class Scripted:
    """A model whose next-token distribution is a random function of the sentence and the prefix."""

    def __init__(self, sentences):
        self.rows = [(sentence, ()) for sentence in sentences]

    def step(self, tokens):
        self.rows = [
            (sentence, (*prefix, token)) for (sentence, prefix), token in zip(self.rows, tokens.tolist(), strict=True)
        ]
        return torch.stack([distribution(*row) for row in self.rows])

    def select(self, hypotheses):
        self.rows = [self.rows[row] for row in hypotheses.tolist()]


def textbook_beam(sentence, limit, width, forced=()):
    live, finished = [(0.0, (END, *forced))], []
    for step in range(len(forced), limit + 1):
        grown = [
            (total + log_prob, (*prefix, token))
            for total, prefix in live
            for token, log_prob in enumerate(distribution(sentence, prefix).tolist())
            if (token > END and step < limit) or (token == END and step)
        ]
        grown.sort(reverse=True)
        finished += [(total / (step + 1), list(prefix[1:-1])) for total, prefix in grown[:width] if prefix[-1] == END]
        finished = sorted(finished, reverse=True)[:width]
        live = [entry for entry in grown if entry[1][-1] != END][:width]
        if not live or (len(finished) == width and live[0][0] / (step + 1) <= finished[-1][0]):
            break
    return [tokens for _, tokens in finished]


@pytest.mark.parametrize("steps_between_checks", [1, 8])  # as on a CPU, and as on a GPU
@pytest.mark.parametrize("width", [1, 2, 5])
def test_search_equals_a_textbook_version(width, steps_between_checks, monkeypatch):
    monkeypatch.setattr(search.STEPS_BETWEEN_CHECKS, "cpu", steps_between_checks)
    limits = np.random.default_rng(0).integers(1, 14, 25)
    model = Scripted(range(len(limits)))
    found = search.greedy(model, limits, CPU) if width == 1 else search.beam(model, limits, CPU, width)
    assert list(found.tokens) == [row for n, limit in enumerate(limits) for row in textbook_beam(n, limit, width)]


@pytest.mark.parametrize("width", [1, 2, 5])
def test_search_from_a_prefix_equals_a_textbook_version(width):
    rng = np.random.default_rng(0)
    prefixes = Ragged.from_rows([rng.integers(4, 150, length) for length in rng.integers(0, 5, 25)])
    limits = prefixes.lengths + rng.integers(1, 9, 25)
    model = search.Prefixed(Scripted(range(25)), prefixes, CPU)
    found = search.greedy(model, limits, CPU) if width == 1 else search.beam(model, limits, CPU, width)
    expected = (textbook_beam(n, limits[n], width, prefix) for n, prefix in enumerate(prefixes))
    assert list(found.tokens) == [row for rows in expected for row in rows]


@pytest.mark.parametrize("settings", SEARCHES)
@torch.inference_mode()
def test_a_network_goes_on_from_a_prefix_and_scores_what_follows(settings):
    torch.manual_seed(0)
    model = Transformer(ModelConfig(layers=1, width=32, heads=2, feed_forward=32, positions=32), 40, 2).eval()
    source, prefixes = Ragged.from_rows([[5, 6, 7], [8], [9, 10]]), Ragged.from_rows([[11, 12], [], [13] * 20])
    found = batched.generate(model, source, (0, 1), settings, prefixes=prefixes, seeds=[[0], [1], [2]])
    for row, tokens, log_prob in zip(np.arange(3).repeat(settings.nbest), found.tokens, found.log_probs, strict=True):
        given, memory = prefixes.lengths[row], model.encode_sentences(source.take(row[None]), 0)
        assert tokens[:given] == prefixes[row].tolist()
        states = model.decode_sentences(memory, Ragged.from_rows([tokens]), 1)[1][: len(tokens) + 1]
        each = model.label_log_probs(states, torch.tensor([*tokens, END]), 1)
        assert log_prob == pytest.approx(each[given:].sum().item(), abs=1e-3)
    with pytest.raises(ValueError, match="position after it"):
        batched.generate(model, source, (0, 1), settings, prefixes=Ragged.from_rows([[11] * 31] * 3))


def test_samples_follow_the_model_s_distribution():
    draws = np.random.default_rng(0).random((5000, 2))
    found = search.greedy(Scripted([0] * 5000), np.ones(5000, int), CPU, draws=draws, temperature=0.8)
    expected = (distribution(0, (END,))[END + 1 :] / 0.8).softmax(0)
    counts = Counter(found.tokens.values.tolist())
    assert min(counts) > END
    assert [counts[token + END + 1] / 5000 for token in range(len(expected))] == pytest.approx(
        expected.tolist(), abs=0.02
    )


@pytest.fixture(scope="module")
def translator(run):
    """Early in training, when near ties are common."""
    return Translator.load(checkpoint.find(run, "120")[0], device.choose(None, "float32"))


@pytest.mark.parametrize("settings", SEARCHES)
def test_a_search_s_scores_equal_rescoring(translator, corpus, settings):
    source = translator.encode(read_lines(corpus / "test.en")[:30], "en")
    found = batched.generate(translator.model, source, (0, 1), settings, seeds=[[n] for n in range(30)])
    again = batched.rescore(translator.model, source.take(np.arange(30).repeat(settings.nbest)), found.tokens, (0, 1))
    assert found.log_probs == pytest.approx(again, abs=1e-3)


@pytest.mark.parametrize("settings", SEARCHES)
def test_batched_equals_single(translator, corpus, settings):
    lines = read_lines(corpus / "test.en")[:20]
    together = translator.translate(lines, ("en", "fr"), settings)
    alone = [translator.translate([line], ("en", "fr"), settings, [n])[0] for n, line in enumerate(lines)]
    assert [[h.text for h in found] for found in together] == [[h.text for h in found] for found in alone]


def test_generation_keeps_to_the_pieces_allowed(translator, corpus):
    source = translator.encode(read_lines(corpus / "test.en"), "en")
    free = batched.generate(translator.model, source, (0, 1), Search(beam=1)).tokens
    used = np.union1d(np.arange(END + 1), free.values)
    assert list(batched.generate(translator.model, source, (0, 1), Search(beam=1), subwords=used).tokens) == list(free)
    fewer = used[:-5]
    assert set(batched.generate(translator.model, source, (0, 1), Search(beam=1), subwords=fewer).tokens.values) <= set(
        fewer
    )


@pytest.mark.parametrize("unit", ["The cook eats a cake. ", "the cook eats ", "x", "છે"])
def test_splitting_a_long_line_loses_no_text(translator, unit):
    line = (unit * 300).strip()
    parts, owners = translator._parts(["Short.", line], "en")
    assert parts.lengths.max() <= translator.longest
    assert list(owners) == [0] + [1] * (len(parts) - 1)
    assert "".join(translator.vocabulary.decode(parts, "en")[1:]).replace(" ", "") == line.replace(" ", "")
