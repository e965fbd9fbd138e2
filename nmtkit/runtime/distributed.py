"""The processes that `torchrun` starts for one command. Without it there is one, and nothing here costs anything."""

import io
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stderr
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch import distributed as dist

from nmtkit.runtime.device import choose
from nmtkit.runtime.errors import InputError, Stopped

# Others wait this long while the main rank reads a slow pipe or saves. A worker that dies is seen at once.
_PATIENCE = timedelta(days=1)


@dataclass(frozen=True)
class _Request:
    method: str
    arguments: tuple[Any, ...]
    items: Sequence[Any]


@dataclass(frozen=True)
class Workers:
    """Every worker must make the same calls in the same order, except inside `on_main`."""

    rank: int = 0
    count: int = 1

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def all_reduce(self, tensor: Tensor) -> None:
        self._together(dist.all_reduce, tensor)

    def broadcast(self, tensor: Tensor) -> None:
        self._together(dist.broadcast, tensor, 0)

    def from_main[Result](self, make: Callable[[], Result]) -> Result:
        box: list[Any] = [make() if self.is_main else None]
        self._together(dist.broadcast_object_list, box, 0)
        return box[0]

    def gather[Result](self, own: Result) -> list[Result]:
        everyone = [own] * self.count
        self._together(dist.all_gather_object, everyone, own)
        return everyone

    def map[Item, Result](
        self, work: Callable[[Sequence[Item]], Sequence[Result]], items: Sequence[Item]
    ) -> list[Result]:
        """`work(items)`, of which each worker does a share. It must give one result for each item."""
        own = items[self.rank :: self.count]
        shares = self.gather(work(own) if len(own) else [])
        return [shares[number % self.count][number // self.count] for number in range(len(items))]

    def on_main[Result](self, main: Callable[[], Result], helper: object) -> Result:
        """Only the main rank runs `main`, and so reads and writes. The others' `helper` does what it will `ask`."""
        if self.is_main:
            return self.from_main(main)
        while isinstance(message := self.from_main(main), _Request):
            self.map(partial(getattr(helper, message.method), *message.arguments), message.items)
        return message

    def ask[Result](
        self, method: Callable[..., Sequence[Result]], *arguments: Any, items: Sequence[Any]
    ) -> list[Result]:
        """A method of the helper, called with `arguments` and then each worker's share of the items."""
        self.from_main(lambda: _Request(method.__name__, arguments, items))
        return self.map(partial(method, *arguments), items)

    def _together(self, collective: Callable[..., Any], *arguments: Any) -> None:
        try:
            if self.count > 1:
                collective(*arguments)
        except RuntimeError as error:
            raise InputError(
                f"Worker {self.rank} lost touch with another worker. Mend what that one reported, and run again."
            ) from error


ALONE = Workers()


@contextmanager
def joined(device: str | None) -> Iterator[tuple[str | None, Workers]]:
    """Meet the other workers, and name this one's device. Only the main rank speaks, until there is an error."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "LOCAL_RANK" not in os.environ:
        yield device, ALONE
        return
    if device in (None, "cuda") and torch.cuda.is_available():
        device = f"cuda:{os.environ['LOCAL_RANK']}"
    on_gpu = choose(device).device.type == "cuda" and dist.is_nccl_available()  # Windows has only gloo
    dist.init_process_group("cpu:gloo,cuda:nccl" if on_gpu else "gloo", timeout=_PATIENCE)
    workers = Workers(dist.get_rank(), dist.get_world_size())
    in_step = False
    try:
        with nullcontext() if workers.is_main else redirect_stderr(io.StringIO()):
            yield device, workers
        in_step = True
    except Stopped:
        in_step = True
        raise
    finally:
        # A thread of gloo's that outlives Python aborts the process. But NCCL would wait for workers that go on.
        if in_step or not on_gpu:
            dist.destroy_process_group()
