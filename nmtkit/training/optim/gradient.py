"""A batch's gradient, summed over its micro-batches and over the workers into one flat tensor."""

from functools import partial

import numpy as np
import torch
from torch import Tensor

from nmtkit.models.network import Network
from nmtkit.runtime.distributed import Workers
from nmtkit.runtime.memory import Splitter
from nmtkit.training.data.batches import Batch, Prediction
from nmtkit.training.optim.graphs import Graphs

_ALIGNMENT = 64  # the fast matrix kernels of a GPU need each weight to start on a round address
# Tokens in one pass times layers, width and bytes: about 0.6 GB of activations. A CPU gains no speed from more.
_MOST_CPU_BYTES = 12_000_000


def flat_size(model: Network) -> int:
    return sum(_sizes(model))


def views(model: Network, flat: Tensor) -> list[Tensor]:
    """Each weight's part of a flat tensor."""
    parts = flat.split(_sizes(model))
    return [part[: w.numel()].view(w.shape) for part, w in zip(parts, model.parameters(), strict=True)]


def _sizes(model: Network) -> list[int]:
    return [weight.numel() + -weight.numel() % _ALIGNMENT for weight in model.parameters()]


class Gradient:
    def __init__(self, model: Network, like: Tensor, workers: Workers, micro_batches: int) -> None:
        self.model, self.workers, self._weights = model, workers, list(model.parameters())
        self._sums = like.new_zeros(len(like) + 1)  # one exchange between workers carries the loss too
        self.values, self.loss = self._sums[:-1], self._sums[-1]
        self._views = views(model, self.values)
        self._split = Splitter("Use a smaller --arch, or lower --set batch.longest.", micro_batches)
        self._graphs = Graphs() if like.is_cuda else None
        self._graphed_micro_batches = micro_batches

    def take(self, batch: Batch) -> None:
        own = np.arange(self.workers.rank, len(batch), self.workers.count)
        self._split.run(partial(self._sum, batch), own)
        self.workers.all_reduce(self._sums)

    def _sum(self, batch: Batch, micro_batches: list[np.ndarray]) -> None:
        if (
            self._graphs and self._split.parts != self._graphed_micro_batches
        ):  # free the memory that the larger ones hold
            self._graphs, self._graphed_micro_batches = Graphs(), self._split.parts
        first = True
        for some in micro_batches if self._graphs else self._for_cpu(batch, micro_batches):
            part = batch if len(some) == len(batch) else batch.take(some)
            for prediction in part.predictions(self.model, few_shapes=bool(self._graphs)):
                if self._graphs:
                    self._graphs.run(
                        (first, prediction.form), prediction.tensors, partial(self._add, prediction, first)
                    )
                else:
                    self._add(prediction, first)
                first = False
        if first:  # more workers than rows
            self._sums.zero_()

    def _for_cpu(self, batch: Batch, micro_batches: list[np.ndarray]) -> list[np.ndarray]:
        """Cut them smaller still: a host that runs out of memory kills the process, and raises no error."""
        config = self.model.config
        each = batch.tokens / len(batch) * config.layers * config.width * self._weights[0].element_size()
        counts = (min(len(some), 1 + int(len(some) * each / _MOST_CPU_BYTES)) for some in micro_batches)
        return [part for some, count in zip(micro_batches, counts, strict=True) for part in np.array_split(some, count)]

    def _add(self, prediction: Prediction, first: bool) -> None:
        loss = prediction.loss(self.model.train())
        self.model.eval()
        gradients = torch.autograd.grad(loss, self._weights, materialize_grads=True)
        (torch._foreach_copy_ if first else torch._foreach_add_)(self._views, gradients)
        (self.loss.copy_ if first else self.loss.add_)(loss.detach())
