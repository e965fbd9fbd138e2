"""The update: AdamW or SGD on one flat float32 copy of the weights, of which the model holds a rounded copy."""

import torch
from torch import Tensor

from nmtkit.device import Compute
from nmtkit.distributed import ALONE, Workers
from nmtkit.models.network import Network
from nmtkit.training.batches import Batch
from nmtkit.training.config import OptimizerConfig
from nmtkit.training.gradient import Gradient, flat_size, views

_MOMENTS = ("exp_avg", "exp_avg_sq", "step")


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
        self.master.grad = self._gradient.values
        self._held = None if held is None else held.to(compute.device)[:, None]
        self._rule = self._make_rule()
        self.failures = self.master.new_zeros(())  # updates in a row whose loss or gradient was not finite
        self._totals = self.master.new_zeros(2)  # loss and tokens

    def _make_rule(self) -> torch.optim.Optimizer:
        config, master = self.config, self.master
        if config.kind == "sgd":
            return torch.optim.SGD([master], weight_decay=config.weight_decay, fused=True)
        adam = torch.optim.AdamW([master], betas=config.betas, weight_decay=config.weight_decay, fused=True)
        adam.state[master] = {
            name: master.new_zeros((), dtype=torch.float32) if name == "step" else torch.zeros_like(master)
            for name in _MOMENTS
        }
        return adam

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
        # The fused step divides by `grad_scale` and does nothing if `found_inf`, as it does for loss scaling.
        scale = (norm / self.config.clip).clamp(min=tokens if self.config.mean == "tokens" else batch.sentences)
        vars(self._rule).update(grad_scale=scale.float(), found_inf=failed.float())
        self._rule.param_groups[0]["lr"] = rate
        self._rule.step()
        if self._held is not None:
            vectors = self._named["vectors"]
            vectors.copy_(before.lerp_(vectors, freedom).where(self._held, vectors))
        self._working.copy_(self.master)
        self.failures = (self.failures + 1) * failed
        self._totals += torch.stack([loss, loss.new_full((), tokens)]).masked_fill_(failed, 0)

    def mean_loss(self) -> float | None:
        """Per token, since the last call."""
        loss, tokens = self._totals.tolist()
        self._totals.zero_()
        return loss / tokens if tokens else None

    def weights(self) -> dict[str, Tensor]:
        return {name: view.to("cpu", copy=True) for name, view in self._named.items()}

    def state(self) -> dict[str, Tensor]:
        own = {"weights": self.master, "failures": self.failures, "totals": self._totals}
        return own | self._rule.state.get(self.master, {})

    def restore(self, state: dict[str, Tensor], workers: Workers = ALONE) -> None:
        """Only the leader has read the state."""
        for name, tensor in self.state().items():
            if workers.leads:
                tensor.copy_(state[name])
            workers.copy_leader(tensor)
        self._working.copy_(self.master)
