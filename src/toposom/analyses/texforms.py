"""Do unrecognizable texforms give the maps of their originals? Fig. 3 of Doshi & Konkle."""

from collections.abc import Mapping

import numpy as np

from toposom.analyses.evidence import Evidence, needs
from toposom.analyses.findings import Findings
from toposom.analyses.selectivity import NO_DPRIME
from toposom.metrics.preference import mean_difference, paired_map_correlation
from toposom.results import IMAGES
from toposom.utils.arrays import as_array
from toposom.utils.schema import Text

FLAT = "one of the two maps is the same in all units"


@needs("sheet")
def texforms(evidence: Evidence, stimuli: Text, contrasts: Mapping[Text, Text]) -> Findings:
    """`contrasts` gives, for each contrast of the set's originals, the same one of its texforms."""
    images = evidence.images(stimuli)
    responses, findings = as_array(evidence.responses(stimuli)), Findings()
    for name, copy in contrasts.items():
        about = findings.about(f"{stimuli}/{name}", "texforms", set=stimuli, contrast=name)
        originals, variants = images.contrast(name).masks, images.contrast(copy).masks
        resamples = (
            evidence.permutations,
            evidence.bootstrap,
            evidence.random(about.topic.key("map_r")),
        )
        r, p = paired_map_correlation(responses, originals, variants, *resamples)
        about.add("map_r", r, FLAT, over=IMAGES)
        about.add("map_p", p, FLAT)
        for version, each in (("originals", name), ("texforms", copy)):
            effect = np.fmax.reduce(np.abs(evidence.dprime(stimuli, each)))
            about.add(f"effect_{version}", effect, NO_DPRIME)
        leads = np.stack([mean_difference(responses, *masks) for masks in (originals, variants)])
        about.keep(differences=evidence.sheet.shaped(leads))
    return findings
