"""Where tensors live and in what precision, chosen once per command."""

import ctypes
import os
import platform
from dataclasses import dataclass

import numpy as np
import torch

from nmtkit.errors import UsageError
lazy from nmtkit.loops import has_instructions

PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float64": torch.float64}


@dataclass(frozen=True)
class Compute:
    device: torch.device
    dtype: torch.dtype
    int8: bool = False  # for matrix products; all else stays in `dtype`

    def __str__(self) -> str:
        return f"{self.device} in {'int8' if self.int8 else str(self.dtype).removeprefix('torch.')}"


def choose(device: str | None = None, precision: str | None = None, decoding: bool = False) -> Compute:
    """Unless told otherwise, take the GPU if there is one, and bfloat16 if the processor has instructions for it."""
    try:
        place = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    except RuntimeError as error:
        raise UsageError(f"--device {device} is not a device. Use cpu, cuda or cuda:N.") from error
    if place.type == "cuda" and (place.index or 0) < torch.cuda.device_count():
        torch.cuda.set_device(place.index or 0)
        fast = torch.cuda.is_bf16_supported(including_emulation=False)
    elif place.type == "cpu":
        _keep_freed_memory()
        # oneDNN compiles a kernel for each shape, and by default keeps too few for training and decoding together.
        os.environ.setdefault("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "4096")
        fast = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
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


def upload(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """Copy an array to the device without waiting for the device."""
    tensor = torch.from_numpy(np.ascontiguousarray(array))
    return tensor if device.type == "cpu" else tensor.pin_memory().to(device, non_blocking=True)


def _keep_freed_memory() -> None:
    """Stop glibc handing each large tensor back to the kernel, only to fault the next one in page by page."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 1 << 30)
        mallopt(mmap_threshold, 1 << 25)
