"""Many more images, units, categories and stimuli."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import (
    IMAGES,
    SHAPE,
    WIDTH,
    Cost,
    command,
    draw_features,
    in_new_process,
    megabytes,
    paper_sized,
    peak_memory,
    save_images,
    timed,
)

from toposom import fit_map
from toposom.data.sets import load_stimulus_set
from toposom.experiment.config.presets import preset_sets
from toposom.runs.folder import RunFolder

PUBLISHED = ("animacy_size", "texforms", "floc", "objects92", "twins78")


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


def _on_pixels(folder: Path, categories: int, each: int) -> tuple[Cost, float, float]:
    """The whole command's cost, its analyses' seconds, and its folder's MB."""
    stimuli, run = (folder / f"{kind}{categories}x{each}" for kind in ("stimuli", "run"))
    save_images(stimuli, categories, each)
    if not (folder / "training").exists():
        save_images(folder / "training", 99, 10)
    settings = ["backbone=pixels", "backbone.image_size=8", "map.shape=[20,20]", "images=folder"]
    settings += [
        f"images.root={folder / 'training'}",
        "stimuli=folder",
        f"stimuli.folder.root={stimuli}",
    ]
    cost = command("train.py", folder / "cache", *settings, f"hydra.run.dir={run}")
    seconds = RunFolder(run).record().seconds
    return cost, sum(seconds.values()) - seconds["figures"] - seconds["report"], megabytes(run)


def _tenfold(small: tuple[Cost, float, float], large: tuple[Cost, float, float]) -> str:
    return (
        f"{large[0].seconds / small[0].seconds:.1f}× the time ({large[0].seconds:.0f} s against "
        f"{small[0].seconds:.0f} s), its analyses alone {large[1] / small[1]:.1f}×, "
        f"and {large[2] / small[2]:.1f}× the disk"
    )


def categories() -> Iterator[str]:
    """whole runs with 20, 200 and 1,854 categories of 12 images"""
    with TemporaryDirectory() as name:
        few, many, things = (_on_pixels(Path(name), count, 12) for count in (20, 200, 1854))
    yield f"200 beside 20: {_tenfold(few, many)}"
    yield f"1,854: {things[0].seconds:.0f} s, in {things[0].gigabytes:.1f} GB"


def stimuli() -> Iterator[str]:
    """whole runs with 3,000 stimuli beside 300, in 5 categories"""
    with TemporaryDirectory() as name:
        yield _tenfold(*(_on_pixels(Path(name), 5, each) for each in (60, 600)))


def irregular_sheet() -> Iterator[str]:
    """25,088 made-up units at irregular places, on the published sets, with the report"""
    random = np.random.default_rng(0)
    positions = random.random((25_088, 2)) * 70
    positions[:5000] = positions[5000:10_000] + random.normal(0, 1e-3, (5000, 2))
    waves = np.cos(positions @ random.normal(0, 0.08, (2, 40)) + random.uniform(0, 7, 40))
    arrays = {"positions": positions}
    for name, spec in preset_sets(PUBLISHED).items():
        files = load_stimulus_set(name, spec).files
        responses = random.normal(size=(len(files), 40)) @ waves.T
        responses += 3 * random.standard_normal(responses.shape, np.float32)
        arrays |= {name: responses.astype(np.float32), f"{name}_files": np.array(files)}
    with TemporaryDirectory() as name:
        np.savez(path := Path(name) / "sheet.npz", **arrays)
        cost = command("evaluate.py", Path(name), f"responses={path}", f"hydra.run.dir={name}/run")
        seconds = RunFolder(Path(name, "run")).record().seconds
    yield f"{cost.seconds:.0f} s, in {cost.gigabytes:.1f} GB"
    yield ", ".join(
        f"{part} {seconds[part]:.0f} s" for part in sorted(seconds, key=seconds.get)[:-6:-1]
    )
