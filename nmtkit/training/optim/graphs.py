"""Replaying a GPU's work from CUDA graphs. Launched one by one, its kernels would mostly wait for Python."""

from collections.abc import Callable, Hashable

import torch
from torch import Tensor


class Graphs:
    """Work of a new form is simply done. The second time it is recorded, and from then on replayed."""

    def __init__(self) -> None:
        self._seen: set[Hashable] = set()
        self._recorded: dict[Hashable, tuple[torch.cuda.CUDAGraph, list[Tensor]]] = {}
        self._stream, self._pool = torch.cuda.Stream(), torch.cuda.graph_pool_handle()

    def run(self, form: Hashable, inputs: list[Tensor], work: Callable[[], None]) -> None:
        """Apart from `inputs`, `work` may use only tensors that stay in place, and it must leave its results there."""
        if form in self._recorded:
            torch._foreach_copy_(self._recorded[form][1], inputs)
        elif form in self._seen:
            self._recorded[form] = self._record(work), inputs
        else:
            work()
            self._seen.add(form)
            return
        self._recorded[form][0].replay()

    def _record(self, work: Callable[[], None]) -> torch.cuda.CUDAGraph:
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.stream(self._stream):  # `torch.cuda.graph` would also stop the GPU and empty its cache
            graph.capture_begin(self._pool, capture_error_mode="relaxed")
            try:
                work()
            finally:
                graph.capture_end()
        return graph
