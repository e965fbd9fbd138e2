"""The update: AdamW or SGD on one flat float32 copy of the weights, of which the model holds a rounded copy."""

from typing import Any

import torch
from torch import Tensor
from torch.optim.adamw import adamw  # the optimizer classes would spend a second importing the compiler
from torch.optim.sgd import sgd

from nmtkit.device import Compute
from nmtkit.distributed import ALONE, Workers
from nmtkit.models.network import Network
from nmtkit.training.batches import Batch
from nmtkit.training.config import OptimizerConfig
from nmtkit.training.gradient import Gradient, flat_size, views


class Optimizer:
    """Nothing here reads a value back from the device, so a GPU never waits for the host."""

    def __init__(
        self,
        model: Network,
        config: OptimizerConfig,
        compute: Compute,
        workers: Workers = ALONE,
        pieces: int = 1,
        held: Tensor | None = None,
    ) -> None:
        """`held` marks the rows of the model's cross-lingual vectors that move only as far as they are freed."""
        self.model, self.config = model, config
        exact = torch.promote_types(compute.dtype, torch.float32)
        self.master = torch.zeros(flat_size(model), dtype=exact, device=compute.device)
        self._named = dict(zip(dict(model.named_parameters()), views(model, self.master), strict=True))
        for name, weight in model.named_parameters():
            self._named[name].copy_(weight.detach())
        self._working = self.master.to(compute.dtype)
        for weight, view in zip(model.parameters(), views(model, self._working), strict=True):
            weight.data = view
        self._gradient = Gradient(model, self.master, workers, pieces)
        self._held = None if held is None else held.to(compute.device)[:, None]
        self._moments = {name: torch.zeros_like(self.master) for name in ("mean", "square") if config.kind == "adamw"}
        self._steps = self.master.new_zeros((), dtype=torch.float32)
        self.failures = self.master.new_zeros(())  # updates in a row whose loss or gradient was not finite
        self._totals = self.master.new_zeros(2)  # loss and tokens

    def update(self, batch: Batch, rate: float, freedom: float = 0.0) -> None:
        """`freedom` is the share of their step that held vectors take."""
        self._gradient.take(batch, self.config.label_smoothing)
        loss, tokens = self._gradient.loss, batch.tokens
        if self._held is not None:
            before = self._named["vectors"].clone()
            gradients = dict(zip(self._named, views(self.model, self._gradient.values), strict=True))
            gradients["vectors"].masked_fill_(self._held & (not freedom), 0)  # or it would count towards clipping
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
        config, given = self.config, ([self.master], [self._gradient.values])
        options: dict[str, Any] = {"lr": rate, "weight_decay": config.weight_decay, "maximize": False, "fused": True}
        options |= {"grad_scale": divisor, "found_inf": skip}
        if config.kind == "sgd":
            sgd(*given, [None], momentum=0, dampening=0, nesterov=False, **options)
        else:
            (mean, square), (beta1, beta2) = self._moments.values(), config.betas
            adamw(
                *given,
                [mean],
                [square],
                [],
                [self._steps],
                amsgrad=False,
                beta1=beta1,
                beta2=beta2,
                eps=1e-8,
                **options,
            )

    def mean_loss(self) -> float | None:
        """Per token, since the last call."""
        loss, tokens = self._totals.tolist()
        self._totals.zero_()
        return loss / tokens if tokens else None

    def weights(self) -> dict[str, Tensor]:
        return {name: view.to("cpu", copy=True) for name, view in self._named.items()}

    def state(self) -> dict[str, Tensor]:
        own = {"weights": self.master, "failures": self.failures, "totals": self._totals, "steps": self._steps}
        return own | self._moments

    def restore(self, state: dict[str, Tensor], workers: Workers = ALONE) -> None:
        """Only the leader has read the state."""
        for name, tensor in self.state().items():
            if workers.leads:
                tensor.copy_(state[name])
            workers.copy_leader(tensor)
        self._working.copy_(self.master)
