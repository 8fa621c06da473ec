"""What an analysis is given."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol

import numpy as np
import torch

from toposom.analyses.findings import Findings, Skipped
from toposom.arrays import Array, as_array, as_tensor
from toposom.data.image_set import Contrast, ImageSet
from toposom.model import CorticalMap
from toposom.som.rows import random_stream
from toposom.som.trace import Trace

NO_MAP = "it needs a trained map, and the run has none"


@dataclass(frozen=True, eq=False)
class Shown:
    """An image set, and what the backbone made of it."""

    images: ImageSet
    features: Array | None = None
    """(images, features) at the map's layer."""
    grids: Mapping[str, Array] = field(default_factory=dict)
    """(images, channels, height, width) by layer, for a set that has brain data."""
    grid_keys: Mapping[str, str] = field(default_factory=dict)
    """The grids' keys in the cache, if they came from there."""


@dataclass(frozen=True, eq=False)
class Evidence:
    stimuli: Mapping[str, Shown]
    fitted: CorticalMap | None
    trace: Trace | None = None
    training: Shown | None = None
    device: torch.device = field(default_factory=lambda: torch.device("cpu"))
    seed: int = 0
    permutations: int = 1000
    bootstrap: int = 500

    @property
    def model(self) -> CorticalMap:
        if self.fitted is None:
            raise Skipped(NO_MAP)
        return self.fitted

    @property
    def shape(self) -> tuple[int, int]:
        return self.model.codebook.grid.shape

    @cached_property
    def coordinates(self) -> Array:
        return as_array(self.model.codebook.grid.coordinates()).astype(float)

    def images(self, name: str) -> ImageSet:
        if name not in self.stimuli:
            raise Skipped(f"it needs the stimulus set {name}")
        return self.stimuli[name].images

    @property
    def first_set(self) -> ImageSet:
        if not self.stimuli:
            raise Skipped("it needs a stimulus set")
        return next(iter(self.stimuli.values())).images

    def present(self, names: Sequence[str]) -> list[ImageSet]:
        return [self.images(name) for name in names if name in self.stimuli]

    def sets_with_contrasts(self) -> list[ImageSet]:
        sets = [shown.images for shown in self.stimuli.values() if shown.images.contrasts]
        if not sets:
            raise Skipped("no stimulus set has two categories or a contrast")
        return sets

    def features(self, name: str) -> torch.Tensor:
        features = self.stimuli[name].features
        if features is None:
            raise Skipped(NO_MAP)
        return as_tensor(features).to(self.device)

    @torch.no_grad()
    def responses(self, name: str, readout: str | None = None) -> torch.Tensor:
        """(images, units), on the run's device."""
        return self.model.codebook(self.features(name), readout).flatten(1)

    def random(self, purpose: str) -> np.random.Generator:
        """The same numbers for a purpose, whichever other analyses and sets the run has."""
        return random_stream(self.seed, purpose)


class Analysis(Protocol):
    def __call__(self, evidence: Evidence) -> Findings: ...


def two_way(images: ImageSet) -> Iterator[tuple[str, Contrast]]:
    return ((name, each) for name, each in images.contrasts.items() if len(each.conditions) == 2)


def groups_of(images: ImageSet) -> Array:
    """Each image's group in the set's finest division, or ''."""
    divisions = [images.categories, *(each.conditions for each in images.contrasts.values())]
    groups = np.full(len(images), "", dtype=object)
    for name, mask in max(divisions, key=len).items():
        groups[mask] = name
    return groups.astype(str)
