"""Ten times the images, and twenty-five times the units."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import (
    IMAGES,
    SHAPE,
    WIDTH,
    draw_features,
    in_new_process,
    paper_sized,
    peak_memory,
    timed,
    train,
)

from toposom import fit_map
from toposom.folders import cache_folder
from toposom.run_folder import RunFolder


def _fit_mapped(path: Path, count: int) -> tuple[float, float]:
    features = np.load(path, mmap_mode="r")[:count]
    with peak_memory() as memory:
        seconds, _ = timed(partial(fit_map, features, SHAPE), repeats=2)
    return seconds, max(memory)


def images() -> Iterator[str]:
    """the batch rule on 500,000 × 4,096, memory-mapped, beside 50,000; it needs 9 GB of disk"""
    with TemporaryDirectory() as name:
        path = Path(name) / "features.npy"
        features = np.lib.format.open_memmap(path, "w+", np.float32, (10 * IMAGES, WIDTH))
        for part in range(10):
            features[part * IMAGES : (part + 1) * IMAGES] = draw_features(IMAGES, part).numpy()
        features.flush()
        small, _ = in_new_process(_fit_mapped, path, IMAGES)
        large, memory = in_new_process(_fit_mapped, path, 10 * IMAGES)
    yield f"{large / small:.1f}× the time ({large:.1f} s against {small:.2f} s), in {memory:.2f} GB"


def units() -> Iterator[str]:
    """100 × 100 beside 20 × 20, which is 25 times the units"""
    features, _ = paper_sized()
    small, _ = timed(partial(fit_map, features, SHAPE), repeats=3)
    large, _ = timed(partial(fit_map, features, (100, 100)))
    yield f"the fit: {large / small:.1f}× the time ({large:.1f} s against {small:.2f} s)"
    spent = []
    with TemporaryDirectory() as name:
        for side in (20, 100):
            run = Path(name) / str(side)
            shape = f"map.shape=[{side},{side}]"
            train(cache_folder(), "experiment=published", shape, f"hydra.run.dir={run}")
            parts = RunFolder(run).record().seconds
            # Spatial RSA does not involve the map.
            spent.append(sum(v for k, v in parts.items() if k not in ("fit", "spatial_rsa")))
    small, large = spent
    yield f"its analyses: {large / small:.1f}× the time ({large:.1f} s against {small:.1f} s)"
