"""Which units follow a continuous property of the images, such as their size in meters?"""

import numpy as np

from toposom.analyses.evidence import Evidence, needs
from toposom.analyses.findings import Findings, TopicFindings
from toposom.metrics.correlation import MIN_FOR_SPLITS, RankCorrelation
from toposom.metrics.inference import ALPHA
from toposom.metrics.spatial import morans_i
from toposom.results import IMAGES
from toposom.utils.arrays import Array, as_tensor

NO_RHO = "the property has one value, or no unit's response varies"
TOO_FEW = f"under {MIN_FOR_SPLITS} images have a value, or the values or responses hardly vary"


@needs("sheet")
def properties(evidence: Evidence) -> Findings:
    """All its names differ from a contrast's, since a contrast may be called as its column is."""
    findings = Findings()
    for images in evidence.sets_with("properties", "a continuous property"):
        for column, values in images.properties.items():
            key = f"{images.name}/{column}"
            about = findings.about(key, "properties", set=images.name, contrast=column)
            about.add("rho_images", known := int(np.isfinite(values).sum()))
            if known:
                _measure(about, evidence, values)
    return findings


def _measure(about: TopicFindings, evidence: Evidence, values: Array) -> None:
    sheet, random = evidence.sheet, evidence.random(about.topic.key("rho"))
    responses, known = evidence.responses(about.topic.set), np.isfinite(values)
    found = RankCorrelation(responses[as_tensor(known).to(responses.device)], values[known])
    rho, test = found.rho, found.permutation_test(evidence.permutations, random)
    highest, lowest = found.heldout(evidence.bootstrap, random)
    significant = np.nan if np.isnan(rho).all() else float(np.mean(test.unit_p <= ALPHA))
    about.add("rho_max", np.fmax.reduce(rho), NO_RHO)
    about.add("rho_min", np.fmin.reduce(rho), NO_RHO)
    about.add("rho_p", test.p_first, NO_RHO)
    about.add("rho_p_reverse", test.p_second, NO_RHO)
    about.add("rho_significant_fraction", significant, NO_RHO)
    about.add("rho_heldout", highest, TOO_FEW, over=IMAGES)
    about.add("rho_heldout_reverse", lowest, TOO_FEW, over=IMAGES)
    about.add("rho_morans_i", morans_i(rho, sheet), "the map of ρ is undefined, flat or too small")
    about.keep(rho=sheet.shaped(rho), rho_unit_p=sheet.shaped(test.unit_p))
