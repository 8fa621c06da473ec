"""Which part of the sheet resembles each brain region? The bridge between the two papers."""

import numpy as np

from toposom.analyses.evidence import Evidence, needs
from toposom.analyses.findings import Findings
from toposom.analyses.regions import NO_RDM, add_rho_map, add_subject_mean, region_groups
from toposom.metrics.rsa import searchlight_rsa
from toposom.utils.schema import Positive


@needs("sheet")
def searchlight(evidence: Evidence, radius: Positive = 3) -> Findings:
    """Each unit's window is the units within `radius` spacings of it."""
    findings, sheet = Findings(), evidence.sheet
    sets = evidence.sets_with("brain", "brain data")
    windows = sheet.windows(radius)
    for images in sets:
        name = images.name
        for group in region_groups(images):
            responses = evidence.responses(name)
            local = searchlight_rsa(group.patterns(responses), group.rdms, windows)[:, sheet.sites]
            whole = {"rho_map": group.whole_rho(responses)}
            if evidence.has("codebook"):
                whole["rho_backbone"] = group.whole_rho(evidence.features(name))
            for roi, rho in group.by_roi(local).items():
                about = findings.about(
                    f"searchlight/{name}/{roi}", "searchlight", set=name, roi=roi
                )
                add_rho_map(about, evidence, rho, sheet.shaped)
                own = group.by_roi(np.arange(len(local)))[roi]
                for measure, (values, effects) in whole.items():
                    add_subject_mean(about, measure, values[own], effects[:, own], NO_RDM)
    return findings
