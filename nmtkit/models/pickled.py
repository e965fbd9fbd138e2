"""Reading what `torch.save` wrote, without running any of its code.

torch does so only for the zip files that it has written since 2020. XLM's and most OPUS-MT models are older.
"""

import pickle
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any

import torch
from torch import Tensor


class _Skipped:
    """Stands in for NumPy's objects among XLM's settings. None is needed, so none of NumPy's code runs."""

    def __init__(self, *arguments: Any) -> None: ...

    def __setstate__(self, state: Any) -> None: ...


def _view(storage: Tensor, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *unused: Any) -> Tensor:
    return storage.as_strided(shape, strides, offset)


_NUMPY = [
    *(f"numpy.{core}.multiarray.{name}" for core in ("core", "_core") for name in ("_reconstruct", "scalar")),
    "numpy.ndarray",
    "numpy.dtype",
]
_STORAGES = {
    "Double": torch.float64, "Float": torch.float32, "Half": torch.float16, "BFloat16": torch.bfloat16,
    "Long": torch.int64, "Int": torch.int32, "Byte": torch.uint8, "Bool": torch.bool,
}  # fmt: skip
_ALLOWED = {
    "collections.OrderedDict": OrderedDict,
    "torch._utils._rebuild_tensor_v2": _view,
    "torch._utils._rebuild_parameter": lambda tensor, *unused: tensor,
    **{f"torch.{name}Storage": dtype for name, dtype in _STORAGES.items()},
    **dict.fromkeys([*_NUMPY, "_codecs.encode", "__builtin__.bytes"], _Skipped),  # the last two hold an array's bytes
    "__builtin__.set": set,
}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], storages: dict[str, Tensor]) -> None:
        super().__init__(file)
        self._storages = storages

    def find_class(self, module: str, name: str) -> Any:
        if f"{module}.{name}" not in _ALLOWED:
            raise pickle.UnpicklingError(f"Unsupported global: GLOBAL {module}.{name}")  # in torch's words
        return _ALLOWED[f"{module}.{name}"]

    def persistent_load(self, described: Any) -> Tensor:
        _, dtype, key, _, size, window = described
        if window:
            raise pickle.UnpicklingError("it was saved before torch 0.4.1")
        return self._storages.setdefault(key, torch.empty(size, dtype=dtype))


def load(path: Path | str) -> Any:
    with open(path, "rb") as file:
        if not file.peek(2).startswith(b"PK"):
            return _load_unzipped(file)
    with torch.serialization.safe_globals([(_Skipped, name) for name in _NUMPY]):
        return torch.load(path, map_location="cpu", weights_only=True, mmap=True)


def _load_unzipped(file: Any) -> Any:
    """Five pickles, of which three are a header, and then each storage's length and bytes."""
    storages: dict[str, Tensor] = {}
    *_, saved, order = (_Unpickler(file, storages).load() for _ in range(5))
    if sorted(order) != sorted(storages):
        raise pickle.UnpicklingError("it lacks some weights")
    for storage in map(storages.__getitem__, order):
        size = int.from_bytes(file.read(8), "little")
        if size != len(storage) or file.readinto(storage.view(torch.uint8).numpy()) != storage.nbytes:
            raise pickle.UnpicklingError("it is cut off")
    return saved
