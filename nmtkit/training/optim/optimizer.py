"""The update, on one flat float32 copy of the weights, of which the model holds a rounded copy."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw  # the optimizer classes would spend a second importing the compiler
from torch.optim.sgd import sgd

from nmtkit.models.network import Network
from nmtkit.runtime.device import Compute
from nmtkit.runtime.distributed import ALONE, Workers
from nmtkit.training.data.batches import Batch
from nmtkit.training.optim.gradient import Gradient, flat_size, views
from nmtkit.training.optim.muon import Muon
from nmtkit.training.optim.ngram_embeddings import NgramEmbeddings
from nmtkit.training.settings.config import OptimizerConfig

_EMBEDDINGS = "embeddings.tokens"


class Optimizer:
    """Nothing here reads a value back from the device, so a GPU never waits for the host."""

    def __init__(
        self,
        model: Network,
        config: OptimizerConfig,
        compute: Compute,
        workers: Workers = ALONE,
        micro_batches: int = 1,
        held: Tensor | None = None,
        spellings: Sequence[str] = (),
    ) -> None:
        """`held` marks the rows of the model's cross-lingual vectors that move only as far as they are freed."""
        self.model, self.config = model, config
        exact = torch.promote_types(compute.dtype, torch.float32)
        self.master = torch.zeros(flat_size(model), dtype=exact, device=compute.device)
        self._named = dict(zip(dict(model.named_parameters()), views(model, self.master), strict=True))
        for name, weight in model.named_parameters():
            self._named[name].copy_(weight.detach())
        self._working = self.master.to(compute.dtype)
        model.load_state_dict(dict(zip(self._named, views(model, self._working), strict=True)), assign=True)
        self._gradient = Gradient(model, self.master, workers, micro_batches)
        self._gradients = dict(zip(self._named, views(model, self._gradient.values), strict=True))
        matrices = model.hidden_matrices(self._named), model.hidden_matrices(self._gradients)
        self._muon = Muon(*matrices, compute.dtype) if config.kind == "muon" else None
        self._held = None if held is None else held.to(compute.device)[:, None]
        self._moments = {} if config.kind == "sgd" else _moments("", self.master)
        self._ngrams = NgramEmbeddings(spellings, config.kinship, self.master) if config.kinship else None
        if self._ngrams:
            self._moments |= _moments("trait_", self._ngrams.to_ngrams(self._named[_EMBEDDINGS]))
        self.failures = self.master.new_zeros(())  # updates in a row whose loss or gradient was not finite
        self._totals = self.master.new_zeros(2)  # loss and tokens

    def update(self, batch: Batch, rate: float, freedom: float = 0.0) -> None:
        """`freedom` is the share of their step that held vectors take."""
        self._gradient.take(batch)
        loss, tokens = self._gradient.loss, batch.tokens
        if self._held is not None:
            before = self._named["vectors"].clone()
            self._gradients["vectors"].masked_fill_(self._held & (not freedom), 0)  # or it would count towards clipping
        norm = torch.linalg.vector_norm(self._gradient.values)
        failed = ~(norm + loss).isfinite()
        scale = (norm / self.config.clip).clamp(min=tokens if self.config.mean == "tokens" else batch.sentences)
        self._step(rate, scale.float(), failed.float())
        if self._held is not None:
            vectors = self._named["vectors"]
            vectors.copy_(before.lerp_(vectors, freedom).where(self._held, vectors))
        self._working.copy_(self.master)
        self.failures = (self.failures + 1) * failed
        self._totals += torch.stack([loss, loss.new_full((), tokens)]).masked_fill_(failed, 0)

    def _step(self, rate: float, divisor: Tensor, skip: Tensor) -> None:
        """The fused rules can divide the gradient and skip a step, as they do for loss scaling."""
        options: dict[str, Any] = {"lr": rate, "weight_decay": self.config.weight_decay, "maximize": False}
        options |= {"fused": True, "grad_scale": divisor, "found_inf": skip}
        # Muon and the n-grams zero the gradients of their weights, so the one flat step below only decays those.
        if self._muon:
            self._muon.step(rate, divisor, skip)
        if self._ngrams:
            gradient = self._ngrams.to_ngrams(self._gradients[_EMBEDDINGS])
            self._gradients[_EMBEDDINGS].zero_()
            self._adamw("trait_", moved := torch.zeros_like(gradient), gradient, options)
            self._named[_EMBEDDINGS] += self._ngrams.to_subwords(moved)
        if self.config.kind == "sgd":
            sgd([self.master], [self._gradient.values], [None], momentum=0, dampening=0, nesterov=False, **options)
        else:
            self._adamw("", self.master, self._gradient.values, options)

    def _adamw(self, prefix: str, weights: Tensor, gradient: Tensor, options: dict[str, Any]) -> None:
        mean, square, steps = ([self._moments[prefix + name]] for name in ("mean", "square", "steps"))
        options = options | {"amsgrad": False, "beta1": self.config.betas[0], "beta2": self.config.betas[1]}
        adamw([weights], [gradient], mean, square, [], steps, eps=1e-8, **options)

    def mean_loss(self) -> float | None:
        """Per token, since the last call."""
        loss, tokens = self._totals.tolist()
        self._totals.zero_()
        return loss / tokens if tokens else None

    def weights(self) -> dict[str, Tensor]:
        return {name: view.to("cpu", copy=True) for name, view in self._named.items()}

    def state(self) -> dict[str, Tensor]:
        own = {"weights": self.master, "failures": self.failures, "totals": self._totals}
        momenta = enumerate(self._muon.momenta if self._muon else ())
        return own | self._moments | {f"momentum_{number}": momentum for number, momentum in momenta}

    def restore(self, state: dict[str, Tensor], workers: Workers = ALONE) -> None:
        """Only the main rank has read the state."""
        for name, tensor in self.state().items():
            if workers.is_main:
                tensor.copy_(state[name])
            workers.broadcast(tensor)
        self._working.copy_(self.master)


def _moments(prefix: str, like: Tensor) -> dict[str, Tensor]:
    moments = {prefix + name: torch.zeros_like(like) for name in ("mean", "square")}
    return moments | {prefix + "steps": like.new_zeros((), dtype=torch.float32)}
