"""Does size divide objects but not animals, as in cortex? Fig. 6A of Doshi & Konkle, measured."""

from functools import partial

import numpy as np

from toposom.analyses.evidence import Evidence, needs
from toposom.analyses.findings import Findings
from toposom.analyses.regions import add_subject_mean
from toposom.data.brain.rdms import read_rdms
from toposom.data.contrasts import select
from toposom.metrics.categories import ceiling_rhos, subject_rhos
from toposom.metrics.geometry import condition_rdms, tripartite_index
from toposom.metrics.inference import Estimate, bootstrap_counts, percentile_interval
from toposom.metrics.rsa import rdm_correlation
from toposom.metrics.sampling_error import effects_of_resamples, shared_resamples
from toposom.results import IMAGES, SUBJECTS
from toposom.utils.arrays import as_array
from toposom.utils.schema import Text

GROUPS = {
    "BigAnimals": "big animals",
    "BigObjects": "big objects",
    "SmallAnimals": "small animals",
    "SmallObjects": "small objects",
}
NO_SIZE = "size separates neither objects nor animals clearly"
NO_RDM = "some condition's response is the same in all units"


@needs("sheet")
def tripartite(evidence: Evidence, stimuli: Text, brain_file: Text) -> Findings:
    """`stimuli` is the set of Long, Yu & Konkle, and `brain_file` their RDMs in its folder."""
    images = evidence.images(stimuli)
    # The brain data's 24 conditions are the folders of originals, in sorted order.
    levels = sorted(set(images.labels["classifiability"]))
    conditions = [
        select(images.labels, {"version": "Originals", "category": group, "classifiability": level})
        for group in GROUPS
        for level in levels
    ]
    groups = np.repeat(list(GROUPS.values()), len(levels))
    human = read_rdms(images.root / brain_file, n_images=len(conditions), index=0).values
    human_mean = human.mean(0)

    objects, animals = (
        [groups == f"{size} {kind}" for size in ("big", "small")] for kind in ("objects", "animals")
    )
    index, random = (
        partial(tripartite_index, objects=objects, animals=animals),
        evidence.random("tripartite"),
    )
    drawn = np.stack([bootstrap_counts(mask, evidence.bootstrap, random) for mask in conditions], 1)
    used = np.any(conditions, axis=0)
    responses = as_array(evidence.responses(images.name))[used]
    rdm = condition_rdms(responses, np.array(conditions, dtype=float)[:, used])
    resampled = index(condition_rdms(responses, drawn[..., used]))
    findings = Findings()
    about = findings.about(stimuli, "tripartite", set=stimuli)
    about.keep(rdm=rdm, human_rdm=human_mean, rdm_groups=groups)
    estimate = percentile_interval(float(index(rdm)), resampled)
    # A ratio whose denominator vanishes in many resamples means nothing.
    about.add(
        "tripartite_index", estimate if np.isfinite(estimate.low) else Estimate(), NO_SIZE, IMAGES
    )
    about.add("brain_rho", rdm_correlation(rdm, human_mean[None])[0], NO_RDM)
    redrawn = condition_rdms(responses, shared_resamples(conditions)[..., used])
    rho = subject_rhos(rdm, human)
    effects = effects_of_resamples(rho, subject_rhos(redrawn, human), conditions)
    add_subject_mean(about, "brain_rho_subjects", rho, effects, NO_RDM)
    people = ceiling_rhos(human)
    about.add("human_rho_subjects", people.mean())
    about.add("human_rho_subjects_worst", people.min())
    # The brain data are of whole conditions, so their images cannot be resampled.
    panels = random.integers(len(human), size=(evidence.bootstrap, len(human)))
    replicates = index(human[panels].mean(1))
    in_people = percentile_interval(float(index(human_mean)), replicates)
    about.add("human_tripartite_index", in_people, NO_SIZE, SUBJECTS)
    return findings
