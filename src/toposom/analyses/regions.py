"""What spatial RSA and the searchlight share: comparing patterns with a set's brain regions."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch

from toposom.analyses.evidence import Evidence
from toposom.analyses.findings import TopicFindings
from toposom.arrays import Array, Values, as_tensor
from toposom.data.brain.region import Region
from toposom.data.image_set import ImageSet
from toposom.metrics.inference import ALPHA, sign_flip_test

NO_RHO = "every location has an image with a constant pattern"
NO_TEST = "it needs two subjects, and defined locations"


@dataclass(frozen=True, eq=False)
class RegionGroup:
    """Regions whose RDMs have the same rows, so that the model's RDMs are ranked once for all."""

    regions: dict[str, Region]

    @property
    def rdms(self) -> Array:
        """(subjects of all regions, rows, rows)."""
        return np.concatenate([region.values for region in self.regions.values()])

    def patterns(self, values: Values) -> torch.Tensor:
        """(images, ...) as they are, or averaged within the conditions that are the rows."""
        conditions, values = next(iter(self.regions.values())).conditions, as_tensor(values)
        if conditions is None:
            return values
        masks = (as_tensor(mask).to(values.device) for mask in conditions.values())
        return torch.stack([values[mask].mean(0, dtype=torch.float64) for mask in masks])

    def by_roi(self, values: Array) -> dict[str, Array]:
        """Splits (subjects of all regions, ...)."""
        ends = np.cumsum([len(region) for region in self.regions.values()])
        return dict(zip(self.regions, np.split(values, ends[:-1]), strict=True))


def region_groups(images: ImageSet) -> Iterator[RegionGroup]:
    groups: dict[bytes, dict[str, Region]] = {}
    for roi, region in images.brain.items():
        rows = np.array(list((region.conditions or {}).values())).tobytes()
        groups.setdefault(rows, {})[roi] = region
    return map(RegionGroup, groups.values())


def add_rho_map(
    about: TopicFindings, evidence: Evidence, rho: Array, shaped: Callable[[Array], Array]
) -> None:
    """The numbers that any (subjects, locations) ρ has. `shaped` lays out its last axis."""
    mean = rho.mean(0)
    p = sign_flip_test(rho, evidence.permutations, evidence.random(about.topic.prefix))
    about.keep(rho=shaped(rho.astype(np.float32)), location_p=shaped(p))
    about.add("rho_max", np.fmax.reduce(mean), NO_RHO)
    about.add("p", np.fmin.reduce(p), NO_TEST)
    about.add(
        "significant_fraction", np.sum(p <= ALPHA) / (np.isfinite(p).sum() or np.nan), NO_TEST
    )
    about.add("undefined_locations", int(np.isnan(mean).sum()))
