"""How selective is each unit? Figs. 4C, 6B, S5 and S7 of Doshi & Konkle."""

from functools import partial

import numpy as np

from toposom.analyses.evidence import Evidence, two_way
from toposom.analyses.findings import Findings
from toposom.analyses.preference import MAX_PANELS
from toposom.arrays import Array
from toposom.data.image_set import Contrast, ImageSet
from toposom.metrics.inference import ALPHA
from toposom.metrics.selectivity import (
    MIN_FOR_SPLITS,
    dprime,
    heldout_dprime,
    nonuniformity,
    permutation_test,
    selectivity_index,
)
from toposom.plots.canvas import Plot
from toposom.plots.maps import signed_maps

NO_DPRIME = "a condition has only one image, or no unit's response varies"


def selectivity(evidence: Evidence) -> Findings:
    findings = Findings()
    for images in evidence.sets_with_contrasts():
        for name, contrast in two_way(images):
            _measure(findings, evidence, images, name, contrast)
        findings.plots += _plots(findings, images)
    return findings


def _measure(
    findings: Findings, evidence: Evidence, images: ImageSet, name: str, contrast: Contrast
) -> None:
    key, (first, second) = f"{images.name}/{name}", contrast.masks
    responses, random = evidence.responses(images.name), evidence.random(key)
    dprimes = dprime(responses, first, second)
    test = permutation_test(responses, first, second, evidence.permutations, random)
    index = selectivity_index(evidence.responses(images.name, "dot"), first, second)
    distance, divergence = nonuniformity(dprimes)
    significant = np.nan if np.isnan(dprimes).all() else np.mean(test.unit_p <= ALPHA)
    numbers = {
        "dprime_max": np.fmax.reduce(dprimes),
        "dprime_min": np.fmin.reduce(dprimes),
        "p": test.p_first,
        "p_reverse": test.p_second,
        "significant_fraction": significant,
        "nonuniformity": distance,
        "nonuniformity_kl": divergence,
    }
    for metric, value in numbers.items():
        findings.add(f"{key}/{metric}", value, NO_DPRIME)
    highest, lowest = heldout_dprime(responses, first, second, evidence.bootstrap, random)
    too_few = f"a condition has under {MIN_FOR_SPLITS} images, or no unit's response varies"
    findings.add(f"{key}/dprime_heldout", highest, too_few)
    findings.add(f"{key}/dprime_heldout_reverse", lowest, too_few)
    findings.add(f"{key}/si_max", np.fmax.reduce(index), "every unit has a negative dot response")
    for metric, values in {"dprime": dprimes, "si": index, "unit_p": test.unit_p}.items():
        findings.arrays[f"{key}/{metric}"] = values.reshape(evidence.shape)


def _plots(findings: Findings, images: ImageSet) -> list[Plot]:
    def score(name: str) -> float:
        return findings.numbers[f"{images.name}/{name}/nonuniformity"] or 0

    def array(name: str, metric: str) -> Array:
        return findings.arrays[f"{images.name}/{name}/{metric}"]

    names = sorted(dict(two_way(images)), key=score, reverse=True)[:MAX_PANELS]
    if not names:
        return []
    titles = {f"{name}\nnon-uniformity {score(name):.2f}": name for name in names}
    maps = {title: array(name, "dprime") for title, name in titles.items()}
    outlines = {title: array(name, "unit_p") <= ALPHA for title, name in titles.items()}
    plots = [
        Plot(
            f"{images.name}/dprime",
            f"Selectivity (d′): {images.name}",
            "Red units respond more to the contrast's first condition, blue to its second. "
            "Outlined units prefer the first at p ≤ 0.05, by permuting image labels and corrected "
            "over units. The least uniform map comes first; dark gray is undefined.",
            partial(signed_maps, maps, "d′", outlines),
        )
    ]
    indices = {name: array(name, "si") for name in names if name in images.categories}
    if any(np.isfinite(values).any() for values in indices.values()):
        plots.append(
            Plot(
                f"{images.name}/si",
                f"Selectivity index: {images.name}",
                "The difference of the two mean responses over their sum, always from the dot "
                "readout. Dark gray units have a negative response, so no index.",
                partial(signed_maps, indices, "selectivity index"),
            )
        )
    return plots
