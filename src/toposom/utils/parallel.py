"""The processes that share one piece of work."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TypeVar

import torch
import torch.distributed as dist

T = TypeVar("T")


@dataclass(frozen=True)
class Processes:
    """This process's place among `size` processes of torch's default group."""

    rank: int = 0
    size: int = 1

    @classmethod
    def current(cls) -> "Processes":
        is_shared = dist.is_available() and dist.is_initialized()
        return cls(dist.get_rank(), dist.get_world_size()) if is_shared else cls()

    @property
    def is_first(self) -> bool:
        return self.rank == 0

    def share(self, count: int) -> range:
        """This process's part of `count` items: in order, none repeated, none left out."""
        return range(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def sum(self, tensor: torch.Tensor) -> torch.Tensor:
        if self.size > 1:
            dist.all_reduce(tensor)
        return tensor

    def gather(self, value: T) -> list[T]:
        """Every process's value, by rank."""
        values = [value] * self.size
        if self.size > 1:
            dist.all_gather_object(values, value)
        return values

    def broadcast(self, value: T) -> T:
        """The first process's value, in every process."""
        return self.gather(value)[0]

    @contextmanager
    def waiting_for_first(self) -> Iterator[None]:
        """No process leaves this block before the first does, however long that takes.

        A barrier or a broadcast would give up after the group's timeout, usually 30 minutes.
        """
        if self.size == 1:
            yield
            return
        # All processes are connected to this store. If the first dies, the others get an error.
        store = dist.distributed_c10d._get_default_store()
        key = self.broadcast(f"toposom/{uuid.uuid4().hex}")
        try:
            yield
        finally:
            if self.is_first:
                store.set(key, "done")
        while not store.check([key]):
            time.sleep(0.1)


ALONE = Processes()
