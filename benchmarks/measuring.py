"""Made-up features of the paper's size, and ways to measure time and memory."""

import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import psutil
import torch

IMAGES, WIDTH, SHAPE = 50_000, 4096, (20, 20)
ROOT = Path(__file__).parents[1]


def draw_features(count: int, seed: int) -> torch.Tensor:
    """Like relu7: 1,000 classes in 40 families, a 1/k spectrum, and about 80% zeros."""
    world, random = torch.Generator().manual_seed(0), torch.Generator().manual_seed(seed + 1)
    families = torch.randn(40, 512, generator=world)
    classes = families.repeat(25, 1) + 0.8 * torch.randn(1000, 512, generator=world)
    mixing = torch.randn(512, WIDTH, generator=world) / torch.arange(3, 515)[:, None].sqrt()
    latent = classes[torch.randint(1000, (count,), generator=random)]
    latent += torch.randn(count, 512, generator=random)
    features = torch.randn(count, WIDTH, generator=random).addmm_(latent, mixing)
    return features.sub_(3.2).relu_()


@cache
def paper_sized() -> tuple[torch.Tensor, torch.Tensor]:
    """Training and held-out features."""
    return draw_features(IMAGES, 0), draw_features(5000, 1)


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The least of the repeats' seconds, and the result."""
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        seconds.append(time.perf_counter() - start)
    return min(seconds), result


@contextmanager
def peak_memory() -> Iterator[list[float]]:
    """Samples of this process's GB that are not file cache. Only Linux can tell them apart."""
    samples, done = [], threading.Event()

    def watch() -> None:
        while not done.wait(0.02):
            memory = psutil.Process().memory_info()
            samples.append((memory.rss - getattr(memory, "shared", 0)) / 1e9)

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield samples
    finally:
        done.set()
        watcher.join()


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """So that earlier benchmarks' arrays do not count toward its memory."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def train(cache_folder: Path, *overrides: str) -> float:
    """The seconds that the whole command takes."""
    command = [sys.executable, str(ROOT / "train.py"), *overrides]
    environment = os.environ | {"TOPOSOM_CACHE": str(cache_folder)}
    return timed(lambda: subprocess.run(command, env=environment, check=True, capture_output=True))[
        0
    ]
