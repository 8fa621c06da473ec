"""Does the map keep the backbone's geometry? Fig. S6 of Doshi & Konkle."""

from functools import partial

import numpy as np

from toposom.analyses.evidence import Evidence, groups_of
from toposom.analyses.findings import Findings, Skipped
from toposom.metrics.geometry import classical_mds, correlation_rdm
from toposom.metrics.rsa import rdm_correlation
from toposom.plots.canvas import Plot
from toposom.plots.geometry import rdms_and_embeddings

MAX_IMAGES = 3000


def geometry(evidence: Evidence, stimuli: str | None = None) -> Findings:
    """`stimuli` names the set; by default it is the run's first."""
    images = evidence.images(stimuli) if stimuli else evidence.first_set
    if not 3 <= len(images) <= MAX_IMAGES:
        raise Skipped(f"it takes 3 to {MAX_IMAGES} images, and {images.name} has {len(images)}")
    backbone = correlation_rdm(evidence.features(images.name))
    sheet = correlation_rdm(evidence.responses(images.name))
    key = f"geometry/{images.name}"
    findings = Findings(arrays={f"{key}/backbone_rdm": backbone, f"{key}/map_rdm": sheet})
    defined = np.isfinite(backbone).all() and np.isfinite(sheet).all()
    rho = rdm_correlation(sheet, backbone[None])[0] if defined else np.nan
    findings.add(f"{key}/map_backbone_rho", rho, "some image's pattern or a whole RDM is constant")
    if defined:
        rdms = {"the backbone's features": backbone, "the map's responses": sheet}
        points = {title: classical_mds(rdm) for title, rdm in rdms.items()}
        findings.plots.append(
            Plot(
                f"{images.name}/geometry",
                f"Representational geometry: {images.name}",
                "Above: 1 − Pearson r for each pair of images, sorted by group; dark pairs are "
                "alike. Below: the same distances in two dimensions, by classical scaling.",
                partial(rdms_and_embeddings, rdms, points, groups_of(images), "1 − r"),
            )
        )
    return findings
