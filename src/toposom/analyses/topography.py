"""How clustered and how large are the selective regions, and how far apart are the categories?"""

from dataclasses import astuple
from itertools import combinations

import numpy as np

from toposom.analyses.evidence import Evidence, needs
from toposom.analyses.findings import Findings, TopicFindings
from toposom.analyses.preference import MAX_CATEGORIES
from toposom.analyses.selectivity import NO_DPRIME
from toposom.metrics import extent, spatial
from toposom.metrics.preference import condition_means
from toposom.sheet import Sheet
from toposom.utils.arrays import Array, as_array
from toposom.utils.progress import progress
from toposom.utils.schema import Count

FLAT = "the d′ map is undefined, flat or too small"


@needs("sheet")
def topography(evidence: Evidence, threshold: float = 0.8, min_area: Count = 3) -> Findings:
    """A patch is at least `min_area` connected units with d′ above `threshold`."""
    findings, sheet = Findings(), evidence.sheet
    for images in evidence.sets_with_contrasts():
        name, responses = images.name, as_array(evidence.responses(images.name).double())
        gain = extent.gain_correction(responses, sheet)
        abouts = {}
        for contrast, conditions in progress(images.two_way.items(), name, "contrast"):
            about = findings.about(f"{name}/{contrast}", "topography", set=name, contrast=contrast)
            abouts[contrast], dprime = about, evidence.dprime(name, contrast)
            first, second = condition_means(responses, conditions.masks)
            _add_shape(about, dprime, gain * (first - second), sheet)
            _add_patches(about, dprime, sheet, threshold, min_area)
        if len(images.categories) <= MAX_CATEGORIES:
            for a, b in combinations((each for each in images.categories if each in abouts), 2):
                maps = evidence.dprime(name, a), evidence.dprime(name, b)
                reason = "one of the categories has no unit with a positive d′"
                abouts[a].add(f"wasserstein_to_{b}", spatial.wasserstein(*maps, sheet), reason)
        profile = spatial.correlation_by_distance(responses, sheet)
        about = findings.about(f"topography/{name}", "topography", set=name)
        about.keep(correlation_by_distance=np.stack(astuple(profile)))
        nearest = profile.mean[0] if len(profile.mean) else np.nan
        about.add("neighbor_r", nearest, "under two units' responses vary")
    return findings


def _add_shape(about: TopicFindings, dprime: Array, lead: Array, sheet: Sheet) -> None:
    about.add("morans_i", spatial.morans_i(dprime, sheet), FLAT)
    about.add("smoothness", spatial.smoothness(dprime, sheet), FLAT)
    about.add("dprime_cluster", extent.cluster_peak(dprime, sheet), FLAT)
    about.add("dprime_cluster_reverse", -extent.cluster_peak(-dprime, sheet), FLAT)
    zone, patch, gradient = sheet.mean_over_parts(_extents, dprime, lead)
    about.add("zone_extent", zone, NO_DPRIME)
    about.add("patch_extent", patch, "no unit with a d′ prefers the first condition")
    about.add("gradient_share", gradient, FLAT)


def _extents(dprime: Array, lead: Array, sheet: Sheet) -> tuple[float, float, float]:
    lead = extent.without_lone_peaks(lead, sheet)
    return (
        extent.zone_extent(dprime, lead, sheet),
        extent.patch_extent(dprime, lead),
        extent.gradient_share(dprime, lead, sheet),
    )


def _add_patches(
    about: TopicFindings, dprime: Array, sheet: Sheet, threshold: float, min_area: int
) -> None:
    rows: list[tuple[float, ...]] = []

    def measure(values: Array, part: Sheet) -> tuple[float, float]:
        found = spatial.patches(values, part, threshold, min_area)
        rows.extend((patch.area, *patch.centroid) for patch in found)
        share = (found[0].area if found else 0) / len(values)
        return (len(found), share) if np.isfinite(values).any() else (np.nan, np.nan)

    count, share = sheet.mean_over_parts(measure, dprime).tolist()
    about.add("patches", int(count) if count.is_integer() else count, NO_DPRIME)
    about.add("largest_patch_fraction", share, NO_DPRIME)
    about.keep(patches=np.array(sorted(rows, key=lambda row: -row[0])).reshape(-1, 3))
