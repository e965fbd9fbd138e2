"""What the readers of other toolkits' models share: renumbering subwords, and moving weights into our network."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from nmtkit.models import checkpoint
from nmtkit.models.checkpoint import Metadata
from nmtkit.models.network import Network
from nmtkit.runtime.errors import InputError
from nmtkit.text.vocabulary import SPECIALS, Vocabulary

type Weights = dict[str, Tensor]


class Loaded(NamedTuple):
    metadata: Metadata
    model: Network
    vocabulary: Vocabulary


def renumbering(size: int, specials: Sequence[int]) -> list[int]:
    """The original id of each of ours, given those of padding, unknown, mask and end, which we number 0 to 3.

    The subwords that had those four numbers take the places that this frees. No other subword moves.
    """
    order, first = [*specials, *range(SPECIALS, size)], set(range(SPECIALS))
    for freed, displaced in zip(sorted(set(specials) - first), sorted(first - set(specials)), strict=True):
        order[freed] = displaced
    return order


class Donor:
    """Another model's weights, each taken once, so that none is left behind unnoticed."""

    def __init__(self, weights: Mapping[str, Tensor], path: Path) -> None:
        checkpoint.require_numbers(weights, path)
        self.left, self._path = dict(weights), path

    def take(self, name: str) -> Tensor:
        if name not in self.left:
            raise InputError(f"{self._path} lacks the weight {name}. Give a whole model of the usual shape.")
        return self.left.pop(name).to(torch.float32, copy=True)

    def layers(self, names: Mapping[str, Sequence[str]]) -> Weights:
        """The weight and bias of each of our layers, stacked from those of the layers named."""
        return {
            f"{ours}.{kind}": torch.cat([self.take(f"{name}.{kind}") for name in theirs])
            for ours, theirs in names.items()
            for kind in ("weight", "bias")
        }

    def require_tied(self, name: str, table: Tensor) -> None:
        if name in self.left and not torch.equal(self.take(name), table):
            raise unsupported(self._path, f"{name} apart from its embeddings")

    def require_nothing_left(self) -> None:
        if self.left:
            raise unsupported(self._path, f"the weight {next(iter(self.left))}")


def unsupported(path: Path, what: str) -> InputError:
    return InputError(f"{path} has {what}, which nmtkit's Transformer cannot hold.")


def misfit(path: Path) -> InputError:
    return InputError(f"{path} has weights that do not fit its settings or its vocabulary. Give the original files.")


def assembled(metadata: Metadata, weights: Weights, vocabulary: Vocabulary, path: Path) -> Loaded:
    with torch.device("meta"):
        model = checkpoint.network(metadata, vocabulary)
    for name, place in model.state_dict().items():
        if weights[name].shape != place.shape:
            raise misfit(path)
    model.load_state_dict(weights, assign=True)
    return Loaded(metadata, model.requires_grad_(False).eval(), vocabulary)
