"""What spatial RSA and the searchlight share: comparing patterns with a set's brain regions."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import torch

from toposom.analyses.evidence import Evidence
from toposom.analyses.findings import TopicFindings
from toposom.data.brain.region import Region
from toposom.data.image_set import ImageSet
from toposom.metrics.geometry import correlation_rdm
from toposom.metrics.inference import ALPHA, sign_flip_test
from toposom.metrics.rsa import rdm_correlation, rdm_image_effects
from toposom.metrics.sampling_error import (
    effects_of_resamples,
    mean_over_subjects,
    shared_resamples,
)
from toposom.results import IMAGES_AND_SUBJECTS
from toposom.utils.arrays import Array, Values, as_tensor

NO_RHO = "every location has an image with a constant pattern"
NO_RDM = "an image's pattern is constant"
NO_TEST = "it needs two subjects, and defined locations"


@dataclass(frozen=True, eq=False)
class RegionGroup:
    """Regions whose RDMs have the same rows, so that the model's RDMs are ranked once for all."""

    regions: dict[str, Region]

    @property
    def rdms(self) -> Array:
        """(subjects of all regions, rows, rows)."""
        return np.concatenate([region.values for region in self.regions.values()])

    @property
    def conditions(self) -> Mapping[str, Array]:
        """The mask of the images that each row stands for. Empty if the rows are the images."""
        return next(iter(self.regions.values())).conditions or {}

    @property
    def averages_images(self) -> bool:
        """If so, the images within the rows are the sample. If not, the rows themselves are."""
        return any(mask.sum() > 1 for mask in self.conditions.values())

    def patterns(self, values: Values) -> torch.Tensor:
        """(images, ...) as they are, or averaged within the conditions that are the rows."""
        values = as_tensor(values)
        if not self.conditions:
            return values
        masks = (as_tensor(mask).to(values.device) for mask in self.conditions.values())
        return torch.stack([values[mask].mean(0, dtype=torch.float64) for mask in masks])

    def whole_rho(self, values: Values, device: torch.device | None = None) -> tuple[Array, Array]:
        """Each subject's ρ with the RDM of (images, ...) values, and its image effects."""

        def rho(patterns: torch.Tensor) -> Array:
            return rdm_correlation(correlation_rdm(patterns, device), self.rdms)

        rdm = correlation_rdm(self.patterns(values), device)
        if self.averages_images:
            return rdm_correlation(rdm, self.rdms), self.resampled_effects(rho, values)
        return rdm_correlation(rdm, self.rdms), rdm_image_effects(rdm, self.rdms)

    def resampled_effects(self, score: Callable[[torch.Tensor], Array], values: Values) -> Array:
        """The image effects of any score of the conditions' mean patterns, from resamples."""
        masks, values = list(self.conditions.values()), as_tensor(values)
        counts = as_tensor(shared_resamples(masks)).to(values)
        means = (torch.tensordot(each / each.sum(1, keepdim=True), values, 1) for each in counts)
        resampled = np.array([score(each) for each in means])
        return effects_of_resamples(score(self.patterns(values)), resampled, masks)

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


def add_subject_mean(
    about: TopicFindings,
    measure: str,
    values: Array,
    image_effects: Array,
    otherwise: str,
    largest: float = 1,
) -> None:
    """Adds the mean of the subjects' values, and keeps what a comparison needs to test it.

    Args:
        about: The topic.
        measure: The number's name.
        values: (subjects,).
        image_effects: (k, subjects).
        otherwise: The reason that is recorded if the mean is undefined.
        largest: The measure lies within ± this, and so does its interval.
    """
    estimate = mean_over_subjects(values, image_effects).within(-largest, largest)
    about.add(measure, estimate, otherwise, IMAGES_AND_SUBJECTS)
    about.keep(**{measure: values, f"{measure}_image_effects": image_effects.astype(np.float32)})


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
