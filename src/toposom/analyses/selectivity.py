"""How selective is each unit? Figs. 4C, 6B, S5 and S7 of Doshi & Konkle."""

import numpy as np

from toposom.analyses.evidence import Evidence, needs
from toposom.analyses.findings import Findings, TopicFindings
from toposom.data.image_set import Contrast
from toposom.metrics.inference import ALPHA
from toposom.metrics.selectivity import (
    MIN_FOR_SPLITS,
    heldout_dprime,
    nonuniformity,
    permutation_test,
    selectivity_index,
)
from toposom.progress import progress

NO_DPRIME = "a condition has only one image, or no unit's response varies"
TOO_FEW = f"a condition has under {MIN_FOR_SPLITS} images, or no unit's response varies"


@needs("sheet")
def selectivity(evidence: Evidence) -> Findings:
    findings = Findings()
    for images in evidence.sets_with_contrasts():
        for name, contrast in progress(images.two_way.items(), images.name, "contrast"):
            key = f"{images.name}/{name}"
            about = findings.about(key, "selectivity", set=images.name, contrast=name)
            _measure(about, evidence, contrast)
    return findings


def _measure(about: TopicFindings, evidence: Evidence, contrast: Contrast) -> None:
    topic, (first, second), shaped = about.topic, contrast.pair, evidence.sheet.shaped
    responses, random = evidence.responses(topic.set), evidence.random(topic.prefix)
    dprimes = evidence.dprime(topic.set, topic.contrast)
    test = permutation_test(responses, first, second, evidence.permutations, random)
    index = selectivity_index(evidence.responses(topic.set, "dot"), first, second)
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
    for measure, value in numbers.items():
        about.add(measure, value, NO_DPRIME)
    highest, lowest = heldout_dprime(responses, first, second, evidence.bootstrap, random)
    about.add("dprime_heldout", highest, TOO_FEW)
    about.add("dprime_heldout_reverse", lowest, TOO_FEW)
    about.add("si_max", np.fmax.reduce(index), "every unit has a negative dot response")
    about.keep(dprime=shaped(dprimes), si=shaped(index), unit_p=shaped(test.unit_p))
