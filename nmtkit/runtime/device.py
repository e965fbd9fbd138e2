"""Where tensors live and in what precision, chosen once per command."""

import ctypes
import os
import platform
from dataclasses import dataclass

import numpy as np
import torch

from nmtkit.runtime import threads
from nmtkit.runtime.errors import UsageError
lazy from nmtkit.runtime.jit import has_instructions

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float64": torch.float64}


@dataclass(frozen=True)
class Compute:
    device: torch.device
    dtype: torch.dtype
    int8: bool = False  # for matmuls; all else stays in `dtype`

    def __str__(self) -> str:
        return f"{self.device} in {'int8' if self.int8 else str(self.dtype).removeprefix('torch.')}"


@dataclass
class ByDevice:
    """A size that suits a CPU's caches, and one for any other device."""

    cpu: int
    accelerator: int

    def on(self, device: torch.device) -> int:
        return self.cpu if device.type == "cpu" else self.accelerator


def choose(device: str | None = None, precision: str | None = None, decoding: bool = False) -> Compute:
    """Unless told otherwise, take a CUDA GPU if there is one, and bfloat16 if the processor has instructions for it."""
    try:
        place = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    except RuntimeError as error:
        raise UsageError(f"--device {device} is not a device. Use cpu, cuda, cuda:N or mps.") from error
    if place.type == "cpu":
        _keep_freed_memory()
        if torch.get_num_threads() > 1:
            threads.spin_only_when_idle()
        # oneDNN compiles a kernel for each shape, and by default keeps too few for training and decoding together.
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "4096")
        fast = any(map(torch.cpu.get_capabilities().get, ("avx512_bf16", "amx_tile")))
    elif _is_present(place):
        torch.accelerator.set_device_index(place.index or 0)
        fast = place.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        raise UsageError(f"--device {device} is not available on this machine. Use --device cpu.")
    default = "bfloat16" if fast else "float32"
    if precision != "int8":
        return Compute(place, PRECISIONS[precision or default])
    if not decoding:
        raise UsageError("--precision int8 is only for translating. Use float32 or bfloat16.")
    if place.type != "cpu":
        raise UsageError("--precision int8 runs only on a CPU. Leave it out, or add --device cpu.")
    if not has_instructions("avx512vnni"):
        raise UsageError("--precision int8 needs a processor with AVX-512 VNNI, which this one lacks. Leave it out.")
    return Compute(place, PRECISIONS[default], int8=True)


def _is_present(place: torch.device) -> bool:
    found = torch.accelerator.current_accelerator(check_available=True)
    return found is not None and found.type == place.type and (place.index or 0) < torch.accelerator.device_count()


def upload(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Copy an array to the device without waiting for the device."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def _keep_freed_memory() -> None:
    """Stop glibc handing each large tensor back to the kernel, only to fault the next one in page by page."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 1 << 25)
