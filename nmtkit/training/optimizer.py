"""The update: AdamW on one flat float32 copy of the weights, of which the model holds a rounded copy."""

import torch
from torch import Tensor
from torch.nn import functional as F

from nmtkit.device import Compute
from nmtkit.models.transformer import LanguageModel
from nmtkit.training.batches import Batch
from nmtkit.training.config import OptimizerConfig

_MOMENTS = ("exp_avg", "exp_avg_sq", "step")
_ALIGNMENT = 64  # the fast matrix kernels of a GPU need each weight to start on a round address


class Optimizer:
    """Nothing here reads a value back from the device, so a GPU never waits for the host."""

    def __init__(self, model: LanguageModel, config: OptimizerConfig, compute: Compute) -> None:
        self.model, self.config = model, config
        padded = (F.pad(weight.detach().flatten(), (0, -weight.numel() % _ALIGNMENT)) for weight in model.parameters())
        self.master = torch.cat(list(padded)).to(compute.device)
        self._working = self.master.to(compute.dtype)
        for weight, view in zip(model.parameters(), self._views(self._working), strict=True):
            weight.data = view
        self._parameters = list(model.parameters())
        self.master.grad = torch.zeros_like(self.master)
        self._gradients = self._views(self.master.grad)
        self._adam = torch.optim.AdamW([self.master], betas=config.betas, weight_decay=config.weight_decay, fused=True)
        self._adam.state[self.master] = {
            name: self.master.new_zeros(() if name == "step" else self.master.shape) for name in _MOMENTS
        }
        self.failures = self.master.new_zeros(())  # updates in a row whose loss or gradient was not finite
        self._totals = self.master.new_zeros(2)  # loss and tokens

    def update(self, batch: Batch, rate: float) -> None:
        self.model.train()
        loss = batch.loss(self.model, self.config.label_smoothing)
        self.model.eval()
        gradients = torch.autograd.grad(loss, self._parameters)
        torch._foreach_copy_(self._gradients, gradients)
        assert self.master.grad is not None
        norm = torch.linalg.vector_norm(self.master.grad)
        failed = ~(norm + loss.detach()).isfinite()
        # The fused step divides by `grad_scale` and does nothing if `found_inf`, as it does for loss scaling.
        scale = (norm / self.config.clip).clamp(min=batch.tokens)
        vars(self._adam).update(grad_scale=scale, found_inf=failed.float())
        self._adam.param_groups[0]["lr"] = rate
        self._adam.step()
        self._working.copy_(self.master)
        self.failures = (self.failures + 1) * failed
        self._totals += torch.stack([loss.detach(), loss.new_full((), batch.tokens)]).masked_fill_(failed, 0)

    def mean_loss(self) -> float | None:
        """Per token, since the last call."""
        loss, tokens = self._totals.tolist()
        self._totals.zero_()
        return loss / tokens if tokens else None

    def weights(self) -> dict[str, Tensor]:
        names = (name for name, _ in self.model.named_parameters())
        return {name: view.clone() for name, view in zip(names, self._views(self.master), strict=True)}

    def state(self) -> dict[str, Tensor]:
        return {
            "weights": self.master,
            "failures": self.failures,
            "totals": self._totals,
            **self._adam.state[self.master],
        }

    def restore(self, state: dict[str, Tensor]) -> None:
        for name, tensor in self.state().items():
            tensor.copy_(state[name])
        self._working.copy_(self.master)

    def _views(self, flat: Tensor) -> list[Tensor]:
        weights = list(self.model.parameters())
        parts = flat.split([weight.numel() + -weight.numel() % _ALIGNMENT for weight in weights])
        return [part[: weight.numel()].view(weight.shape) for part, weight in zip(parts, weights, strict=True)]
