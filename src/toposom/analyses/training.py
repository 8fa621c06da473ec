"""How did the fit go? Figs. 1A, S1 and S2 of Doshi & Konkle."""

import numpy as np

from toposom.analyses.evidence import Evidence, needs
from toposom.analyses.findings import Findings
from toposom.metrics.spatial import correlation_by_distance
from toposom.utils.arrays import as_array


@needs("codebook", "history")
def training(evidence: Evidence) -> Findings:
    history, codebook, findings = evidence.history, evidence.codebook, Findings()
    about = findings.about("som", "training")
    for name, value in history.final_errors.items():
        about.add(name, value)
    for name in history.errors[0]:
        about.keep(**{f"{name}_by_epoch": np.array([epoch[name] for epoch in history.errors])})
    tuning = correlation_by_distance(as_array(codebook.weight - codebook.mean).T, evidence.sheet)
    about.keep(
        tuning_similarity=np.stack([tuning.distance, tuning.mean]),
        tuning_spread=tuning.spread,
        cloud=as_array(history.cloud),
        stages=np.stack([as_array(sheet) for sheet in history.sheets.values()]),
        stage_epochs=np.array(list(history.sheets)),
    )
    return findings
