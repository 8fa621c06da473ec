"""How clustered are the maps, and how far apart are the categories?"""

from dataclasses import astuple
from functools import partial
from itertools import combinations

import numpy as np

from toposom.analyses.evidence import Evidence, two_way
from toposom.analyses.findings import Findings
from toposom.analyses.preference import MAX_COLORS
from toposom.analyses.selectivity import NO_DPRIME
from toposom.arrays import Array, as_array
from toposom.metrics import spatial
from toposom.metrics.selectivity import dprime
from toposom.plots.canvas import Plot
from toposom.plots.charts import Chart, Curve, line_charts

FLAT = "the d′ map is undefined, flat or too small"


def topography(evidence: Evidence, threshold: float = 0.8, min_area: int = 3) -> Findings:
    """A patch is at least `min_area` connected units with d′ above `threshold`."""
    findings, curves, coordinates = Findings(), [], evidence.coordinates
    for images in evidence.sets_with_contrasts():
        responses = evidence.responses(images.name)
        maps = {name: dprime(responses, *each.masks) for name, each in two_way(images)}
        for name, values in maps.items():
            key = f"{images.name}/{name}"
            findings.add(f"{key}/morans_i", spatial.morans_i(values, coordinates), FLAT)
            findings.add(f"{key}/smoothness", spatial.smoothness(values, coordinates), FLAT)
            found = spatial.patches(values, coordinates, threshold, min_area)
            _add_patches(findings, key, values, found)
        if len(images.categories) <= MAX_COLORS:
            for a, b in combinations((name for name in images.categories if name in maps), 2):
                distance = spatial.wasserstein(maps[a], maps[b], coordinates)
                reason = "one of the categories has no unit with a positive d′"
                findings.add(f"{images.name}/{a}/wasserstein_to_{b}", distance, reason)
        profile = spatial.correlation_by_distance(as_array(responses).astype(float), coordinates)
        key = f"topography/{images.name}"
        findings.arrays[f"{key}/correlation_by_distance"] = np.stack(astuple(profile))
        nearest = profile.mean[0] if len(profile.mean) else np.nan
        findings.add(f"{key}/neighbor_r", nearest, "under two units' responses vary")
        curves.append(Curve(images.name, profile.distance, profile.mean))
    chart = Chart("", "distance on the map (units)", "response correlation (r)", curves)
    findings.plots.append(
        Plot(
            "topography",
            "Response correlation against distance",
            "The mean correlation of two units' responses, for each stimulus set. It falls with "
            "distance on any self-organized map, an untrained network's too, so the fall alone is "
            "no finding.",
            partial(line_charts, [chart]),
        )
    )
    return findings


def _add_patches(findings: Findings, key: str, values: Array, found: list[spatial.Patch]) -> None:
    defined = np.isfinite(values).any()
    share = (found[0].area if found else 0) / len(values)
    findings.add(f"{key}/patches", len(found) if defined else np.nan, NO_DPRIME)
    findings.add(f"{key}/largest_patch_fraction", share if defined else np.nan, NO_DPRIME)
    table = [(patch.area, *patch.centroid) for patch in found]
    findings.arrays[f"{key}/patches"] = np.array(table).reshape(-1, 3)
