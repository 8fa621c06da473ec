"""Decoding images ahead of the network.

In threads: Pillow lets go of the interpreter while it decodes and resizes, and a process is slow to
spawn and cannot start inside some launchers' workers.
"""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import psutil
import torch


def loaded_batches(
    read: Callable[[int], torch.Tensor], batches: Sequence[Sequence[int]], workers: int
) -> Iterator[torch.Tensor]:
    """What `read` gives for each batch's indices, stacked, in order."""

    def load(batch: Sequence[int]) -> torch.Tensor:
        # With torch.stack, each thread would start a pool as large as the network's.
        return torch.from_numpy(np.stack([read(index).numpy() for index in batch]))

    if not workers:
        yield from map(load, batches)
        return
    with ThreadPoolExecutor(workers) as pool:
        ahead: deque[Future[torch.Tensor]] = deque()
        for batch in batches:
            ahead.append(pool.submit(load, batch))
            if len(ahead) > workers:
                yield ahead.popleft().result()
        while ahead:
            yield ahead.popleft().result()


def default_workers(device: torch.device) -> int:
    """On a CPU the network needs the cores more than decoding does."""
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
    return min(8, cores // 8 if device.type == "cpu" else cores - 1)
