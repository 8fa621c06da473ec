"""Do unrecognizable texforms give the maps of their originals? Fig. 3 of Doshi & Konkle."""

from functools import partial

import numpy as np

from toposom.analyses.evidence import Evidence
from toposom.analyses.findings import Findings
from toposom.analyses.preference import preference_map
from toposom.analyses.selectivity import NO_DPRIME
from toposom.arrays import as_array
from toposom.metrics.preference import paired_map_correlation
from toposom.metrics.selectivity import dprime
from toposom.plots.canvas import Plot
from toposom.plots.maps import preference_maps

FLAT = "one of the two maps is the same in all units"


def texforms(evidence: Evidence) -> Findings:
    images = evidence.images("texforms")
    responses = as_array(evidence.responses(images.name))
    findings, maps = Findings(), []
    for name in ("animacy", "size"):
        key = f"texforms/{name}"
        originals, variants = images.contrasts[name], images.contrasts[f"{name}_texforms"]
        resamples = evidence.permutations, evidence.bootstrap, evidence.random(f"{key}/map_r")
        r, p = paired_map_correlation(responses, originals.masks, variants.masks, *resamples)
        findings.add(f"{key}/map_r", r, FLAT)
        findings.add(f"{key}/map_p", p, FLAT)
        for version, contrast in (("originals", originals), ("texforms", variants)):
            effect = np.fmax.reduce(np.abs(dprime(responses, *contrast.masks)))
            findings.add(f"{key}/effect_{version}", effect, NO_DPRIME)
            detail = f", r {r.value:.2f}" if contrast is variants else ""
            title = f"{name}: {version}\nlargest |d′| {effect:.2f}{detail}"
            maps.append(preference_map(title, responses, contrast, evidence))
    findings.plots.append(
        Plot(
            "texforms/correspondence",
            "Originals and texforms",
            "Preference maps for recognizable images and for texforms made from them, on one color "
            "scale. r correlates the two maps of mean differences. Read it with the effect size: "
            "two nearly empty maps can correlate perfectly.",
            partial(preference_maps, maps),
        )
    )
    return findings
