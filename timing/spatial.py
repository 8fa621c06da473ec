"""Spatial RSA at the size of Mohsenzadeh et al."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import command, in_new_process, peak_memory, save_images, timed
from scipy import stats
from scipy.spatial.distance import pdist, squareform

import toposom

IMAGES, RDMS, SAMPLE = 156, 4 * 16, 8
ALEXNET = ((96, 55), (256, 27), (384, 13), (384, 13), (256, 13))


def _measure() -> tuple[float, float, float, float]:
    random = np.random.default_rng(0)
    layers = [random.standard_normal((IMAGES, c, s, s), np.float32).clip(0) for c, s in ALEXNET]
    brain = random.random((RDMS, IMAGES * (IMAGES - 1) // 2))
    rdms = np.stack([squareform(row) for row in brain])
    with peak_memory() as memory:
        own, maps = timed(lambda: [toposom.spatial_rsa(layer, rdms) for layer in layers])
    loop = difference = 0.0
    for layer, found in zip(layers, maps, strict=True):

        def sample(layer: np.ndarray = layer) -> list[list[float]]:
            models = (pdist(layer[:, :, 0, x], "correlation") for x in range(SAMPLE))
            return [[stats.spearmanr(model, row)[0] for row in brain] for model in models]

        seconds, expected = timed(sample)
        loop += seconds * layer.shape[2] ** 2 / SAMPLE
        difference = max(difference, np.abs(found[:, 0, :SAMPLE].T - expected).max())
    return own, loop, max(memory), difference


def spatial_rsa() -> Iterator[str]:
    """156 images, AlexNet's five layers, 4 ROIs × 16 subjects, beside a SciPy loop"""
    own, loop, memory, difference = in_new_process(_measure)
    yield (
        f"{loop / own:.0f}× faster ({own:.1f} s against {loop:.0f} s, scaled up from "
        f"{SAMPLE} locations a layer), in {memory:.2f} GB; ρ differs by {difference:.0e}"
    )


def spatial_rsa_memory() -> Iterator[str]:
    """ResNet-18's four stages on 1,000 images against 8 subjects, through evaluate.py"""
    with TemporaryDirectory() as name:
        save_images(images := Path(name, "images"), 10, 100)
        patterns = np.random.default_rng(0).normal(size=(8, 1000, 50))
        np.save(images / "IT.npy", [squareform(pdist(each, "correlation")) for each in patterns])
        settings = ["stimuli=folder", f"stimuli.folder.root={images}", "analyses=spatial_rsa"]
        settings += [
            "+stimuli.folder.brain.IT={path:IT.npy,order:natural}",
            f"hydra.run.dir={name}/run",
        ]
        cost = command("evaluate.py", Path(name), *settings)
    yield f"{cost.gigabytes:.1f} GB, in {cost.seconds:.0f} s"
