import copy

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from nmtkit.models.config import ModelConfig
from nmtkit.models.lstm import LSTM
from nmtkit.models.transformer import Transformer
from nmtkit.ragged import Ragged
from nmtkit.runtime import device
from nmtkit.text.vocabulary import END
from nmtkit.training.data.texts import Dataset, Texts
from nmtkit.training.objectives.base import Setup
from nmtkit.training.objectives.round_trip import RoundTrip
from nmtkit.training.optim.optimizer import Optimizer
from nmtkit.training.settings.config import BackTranslationConfig, Config, OptimizerConfig, RoundTripConfig


def log_probs(model, source, target, languages):
    _, states = model.decode_sentences(
        model.encode_sentences(Ragged.from_rows([source]), languages[0]), Ragged.from_rows([target]), languages[1]
    )
    return F.linear(states, *model.head(languages[1])).log_softmax(1)


def log_prob(model, source, target, languages):
    return log_probs(model, source, target, languages)[range(len(target) + 1), [*target, END]].sum()


@pytest.mark.parametrize(("kind", "network"), [("transformer", Transformer), ("lstm", LSTM)])
@pytest.mark.parametrize("weight", [0.0, 0.7])
def test_the_gradient_equals_the_one_computed_by_hand(kind, network, weight):
    """Three words and translations one word long: the three candidates are all that there are."""
    torch.manual_seed(0)
    config = ModelConfig(kind=kind, layers=1, width=8, heads=1, feed_forward=8, dropout=0.0)
    model, language_model = (network(config, 7, 2).double().eval() for _ in range(2))
    sentences, candidates, alpha, smoothing = [[4, 5], [6]], [[4], [5], [6]], 0.3, 0.1

    twin, objective, seen = copy.deepcopy(model), 0, []
    for x in sentences:
        fluency = torch.stack([log_prob(language_model, [], y, (1, 1)) / 2 for y in candidates])
        back = torch.stack([log_prob(twin, y, x, (1, 0)) for y in candidates])
        out = torch.stack([log_prob(twin, x, y, (0, 1)) for y in candidates])
        reward = (alpha * fluency + (1 - alpha) * back / (len(x) + 1)).detach()
        uniform = torch.stack([log_probs(twin, y, x, (1, 0)).mean(1).sum() for y in candidates])
        objective += (1 - alpha) * ((1 - smoothing) * back + smoothing * uniform).mean()
        objective += weight * ((reward - reward.mean()) * out).mean()  # a reward is never smoothed
        seen.append([fluency.mean().item(), back.mean().item() / (len(x) + 1)])
    expected = torch.autograd.grad(objective / len(sentences), list(twin.parameters()), materialize_grads=True)

    plain = OptimizerConfig(kind="sgd", weight_decay=0, clip=1e9, label_smoothing=smoothing, mean="sentences")
    settings = Config(
        method="round-trip", arch="", steps=1, model=config, optimizer=plain,
        round_trip=RoundTripConfig(candidates=3, alpha=alpha, weight=weight),
        back_translation=BackTranslationConfig(limit=(0, 1)),
    )  # fmt: skip
    setup = Setup(settings, Texts(("a", "b"), (), {}, {}), model, None, language_model=language_model)
    trip = RoundTrip(setup, ("b", "a"), Dataset.of(Ragged.from_rows(sentences)))
    Optimizer(model, plain, device.choose("cpu", "float64")).update(trip.examples(np.arange(2), 0, None), rate=1.0)
    found = [after - before for after, before in zip(model.parameters(), twin.parameters(), strict=True)]
    torch.testing.assert_close(found, list(expected), atol=1e-6, rtol=1e-5)
    assert list(setup.progress.take_notes().values()) == pytest.approx(np.mean(seen, 0))
