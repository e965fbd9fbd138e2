"""AdamW that also writes the model's rounded copy of the weights, since memory traffic is all that it costs."""

import triton
import triton.language as tl
from torch import Tensor


def step(
    tensors: list[Tensor],
    steps: Tensor,
    divisor: Tensor,
    skip: Tensor,
    rate: float,
    betas: tuple[float, float],
    decay: float,
) -> None:
    """`tensors` are the weights, their rounded copy, the gradient and its two moments, all flat."""
    steps += 1 - skip
    _step[(triton.cdiv(len(tensors[0]), 1024),)](
        *tensors, steps, divisor, skip, len(tensors[0]), rate, *betas, decay, 1024
    )


@triton.jit
def _step(
    weights: tl.tensor, rounded: tl.tensor, gradient: tl.tensor, mean: tl.tensor, square: tl.tensor,
    steps: tl.tensor, divisor: tl.tensor, skip: tl.tensor, size: tl.tensor,
    rate: float, beta1: float, beta2: float, decay: float, BLOCK: tl.constexpr,
) -> None:  # fmt: skip
    places = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    if tl.load(skip) == 0:
        inside, count = places < size, tl.load(steps)
        g = tl.load(gradient + places, inside) / tl.load(divisor)
        m = beta1 * tl.load(mean + places, inside) + (1 - beta1) * g
        v = beta2 * tl.load(square + places, inside) + (1 - beta2) * g * g
        spread = tl.sqrt(v / (1 - tl.exp(count * tl.log(beta2)))) + 1e-8
        w = (
            tl.load(weights + places, inside) * (1 - rate * decay)
            - rate / (1 - tl.exp(count * tl.log(beta1))) * m / spread
        )
        tl.store(mean + places, m, inside)
        tl.store(square + places, v, inside)
        tl.store(weights + places, w, inside)
        tl.store(rounded + places, w, inside)
