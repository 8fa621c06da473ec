"""Which condition does each unit prefer? Figs. 2 and 6A of Doshi & Konkle."""

import numpy as np

from toposom.analyses.evidence import Evidence, needs
from toposom.analyses.findings import Findings
from toposom.data.image_set import Contrast
from toposom.metrics import preference as measure
from toposom.utils.arrays import as_array

MAX_CATEGORIES = 10
"""More than this cannot be told apart in one map, and have too many pairs to list."""


@needs("sheet")
def preference(evidence: Evidence) -> Findings:
    findings, shaped = Findings(), evidence.sheet.shaped
    for images in evidence.sets_with_contrasts():
        responses = as_array(evidence.responses(images.name).double())
        contrasts = dict(images.contrasts)
        if 2 < len(images.categories) <= MAX_CATEGORIES:
            contrasts.setdefault("categories", Contrast(images.categories))
        for name, contrast in contrasts.items():
            found = measure.preference(responses, contrast.masks)
            key, names = f"{images.name}/{name}", contrast.names
            about = findings.about(key, "preference", set=images.name, contrast=name)
            about.keep(
                preferred=shaped(found.condition),
                lead=shaped(found.lead),
                conditions=np.array(names),
            )
            shares = ["fraction"] if len(names) == 2 else [f"fraction_{each}" for each in names]
            for number, share in enumerate(shares):
                value = np.mean(found.condition == number) if found.lead.any() else np.nan
                about.add(share, value, "no unit prefers any condition")
    return findings
