"""Does size divide objects but not animals, as in cortex? Fig. 6A of Doshi & Konkle, measured."""

from functools import partial

import numpy as np

from toposom.analyses.evidence import Evidence
from toposom.analyses.findings import Findings
from toposom.arrays import Array, as_tensor
from toposom.data.brain.rdms import read_rdms
from toposom.data.contrasts import select
from toposom.metrics.geometry import classical_mds, correlation_rdm, tripartite_index
from toposom.metrics.inference import Estimate, bootstrap_counts, percentile_interval, t_interval
from toposom.metrics.rsa import noise_ceiling, rdm_correlation
from toposom.plots.canvas import Plot
from toposom.plots.geometry import rdms_and_embeddings

GROUPS = {
    "BigAnimals": "big animals",
    "BigObjects": "big objects",
    "SmallAnimals": "small animals",
    "SmallObjects": "small objects",
}
NO_SIZE = "size separates neither objects nor animals clearly"
NO_RDM = "some condition's response is the same in all units"


def tripartite(evidence: Evidence, brain_file: str) -> Findings:
    images = evidence.images("texforms")
    responses = evidence.responses(images.name).double()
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

    def index(rdm: Array) -> float:
        objects, animals = (
            [groups == f"{size} {kind}" for size in ("big", "small")]
            for kind in ("objects", "animals")
        )
        return tripartite_index(rdm, objects, animals)

    def rdm_of(weights: Array) -> Array:
        return correlation_rdm(
            as_tensor(weights / weights.sum(1, keepdims=True)).to(responses) @ responses
        )

    random = evidence.random("tripartite")
    drawn = np.stack([bootstrap_counts(mask, evidence.bootstrap, random) for mask in conditions], 1)
    rdm, resampled = rdm_of(np.array(conditions)), np.array([index(rdm_of(each)) for each in drawn])
    findings = Findings(arrays={"texforms/rdm": rdm, "texforms/human_rdm": human_mean})
    estimate = percentile_interval(index(rdm), resampled)
    # A ratio whose denominator vanishes in many resamples means nothing.
    is_clear = np.isfinite(estimate.low)
    findings.add("texforms/tripartite_index", estimate if is_clear else Estimate(), NO_SIZE)
    # Resampling five images a condition only ever lowers ρ, so its interval is over subjects.
    findings.add("texforms/brain_rho", rdm_correlation(rdm, human_mean[None])[0], NO_RDM)
    findings.add("texforms/brain_rho_subjects", t_interval(rdm_correlation(rdm, human)), NO_RDM)
    findings.add("texforms/human_rho_subjects", noise_ceiling(human)[0])
    panels = random.integers(len(human), size=(evidence.bootstrap, len(human)))
    replicates = np.array([index(human[subjects].mean(0)) for subjects in panels])
    findings.add(
        "texforms/human_tripartite_index",
        percentile_interval(index(human_mean), replicates),
        NO_SIZE,
    )
    if np.isfinite(rdm).all():
        rdms = {"the map": rdm, "human cortex": human_mean}
        points = {title: classical_mds(each) for title, each in rdms.items()}
        scaled = {title: each / each.max() for title, each in rdms.items()}
        findings.plots.append(
            Plot(
                "texforms/tripartite",
                "Three zones or four?",
                "Dissimilarities among 24 conditions of the original images, in the map and in "
                "human occipitotemporal cortex. In a tripartite geometry big and small animals "
                "mix, while big and small objects lie apart.",
                partial(rdms_and_embeddings, scaled, points, groups, "share of the largest 1 − r"),
            )
        )
    return findings
