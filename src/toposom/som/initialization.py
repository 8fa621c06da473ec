"""A first map: a flat sheet in the plane of the data's first two principal components."""

from typing import Annotated

import numpy as np
import psutil
import torch
from pydantic import Field

from toposom.errors import InputError
from toposom.products import linear, matmul
from toposom.schema import Count, schema
from toposom.som.codebook import Codebook
from toposom.som.grid import Grid
from toposom.som.rows import blocks, random_stream, require_finite, sample_rows, take

DEFAULT_UNITS = 400
MIN_IMAGES = 3
BYTES_PER_WEIGHT = 40
"""The peak of a fit: the codebook, its sums, and their smoothed float64 copies."""


@schema
class MapSettings:
    """A `shape` of [rows, columns], or about how many `units` take their shape from the data."""

    shape: tuple[Count, Count] | None = None
    units: Annotated[int, Field(ge=4)] | None = None
    init_images: Annotated[int, Field(ge=MIN_IMAGES)] = 400

    def __post_init__(self) -> None:
        if self.shape and self.units:
            raise InputError("Set map.units or map.shape, not both: give the other null.")

    @property
    def unit_count(self) -> int:
        return Grid(*self.shape).units if self.shape else self.units or DEFAULT_UNITS

    def require_room(self, images: int, width: int) -> None:
        """All that can be refused before the features exist."""
        if images < MIN_IMAGES or width < 2:
            raise InputError(
                f"A map needs at least {MIN_IMAGES} training images and 2 features, "
                f"not {images} and {width}."
            )
        needed, memory = self.unit_count * width * BYTES_PER_WEIGHT, psutil.virtual_memory().total
        if needed > memory:
            raise InputError(
                f"{self.unit_count} units of {width} features need {needed / 1e9:.0f} GB, and this "
                f"machine has {memory / 1e9:.0f} GB. Use fewer units, or a narrower layer."
            )


def initial_codebook(
    features: torch.Tensor, settings: MapSettings, readout: str, seed: int, device: torch.device
) -> Codebook:
    """Without a shape, the sides are as the first two eigenvalues of (images, features)."""
    settings.require_room(*features.shape)
    mean = feature_mean(features, device)
    random = random_stream(seed, "initialization")
    sample = take(features, sample_rows(len(features), settings.init_images, random), device)
    if (sample == sample[0]).all():
        raise InputError("The training images all have the same features. Check images and layer.")
    axes, variances = principal_axes(sample - sample.mean(0), 2, random, spare=14, passes=6)
    aspect = (variances[0] / variances[1].clamp_min(1e-30)).item()
    shape = settings.shape
    grid = Grid(*shape) if shape else Grid.with_aspect(settings.unit_count, aspect)
    down, across = (torch.linspace(-1, 1, side) * (side > 1) for side in grid.shape)
    places = torch.cartesian_prod(down, across).to(device)
    if grid.cols >= grid.rows:  # The first component runs along the longer side.
        places = places.flip(1)
    return Codebook(grid, mean + (places * variances.sqrt()) @ axes.T, mean, readout)


def principal_axes(
    centered: torch.Tensor, count: int, random: np.random.Generator, spare: int, passes: int
) -> tuple[torch.Tensor, torch.Tensor]:
    """Up to `count` axes as columns, and their variances, by randomized subspace iteration."""
    width = min(count + spare, *centered.shape)
    start = random.standard_normal((len(centered), width), dtype=np.float32)
    axes = _orthonormal(matmul(torch.from_numpy(start).to(centered.device).T, centered).T)
    for _ in range(passes):
        axes = _orthonormal(matmul(linear(centered, axes.T).T, centered).T)
    scores = linear(centered, axes.T).double()
    variances, rotation = torch.linalg.eigh(scores.T @ scores / (len(centered) - 1))
    axes = axes @ rotation.flip(1)[:, :count].float()
    # A sign that depends on the axis alone lets seeds agree in orientation.
    axes *= torch.where((axes**3).sum(0) < 0, -1, 1)
    return axes, variances.flip(0)[:count].clamp_min(0).float()


def _orthonormal(columns: torch.Tensor) -> torch.Tensor:
    # In float32 the result depends on the number of threads, and one changed winner changes a map.
    return torch.linalg.qr(columns.double()).Q.float()


def feature_mean(features: torch.Tensor, device: torch.device) -> torch.Tensor:
    total = torch.zeros(features.shape[1], dtype=torch.float64, device=device)
    for _, block in blocks(features, device):
        total += block.sum(0)
    if not total.isfinite().all():
        require_finite(features)
    return (total / len(features)).float()
