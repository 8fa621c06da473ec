"""How did the fit go? Figs. 1A, S1 and S2 of Doshi & Konkle."""

from functools import partial

import numpy as np

from toposom.analyses.evidence import NO_MAP, Evidence
from toposom.analyses.findings import Findings, Skipped
from toposom.arrays import as_array
from toposom.metrics.spatial import correlation_by_distance
from toposom.plots.canvas import Plot
from toposom.plots.charts import Chart, Curve, line_charts, sheet_stages


def training(evidence: Evidence) -> Findings:
    trace = evidence.trace
    if trace is None:
        raise Skipped(NO_MAP)
    codebook = evidence.model.codebook
    findings = Findings()
    charts = []
    for name, value in trace.final_errors.items():
        errors = np.array([epoch[name] for epoch in trace.errors])
        findings.add(f"som/{name}", value)
        findings.arrays[f"som/{name}_by_epoch"] = errors
        curve = Curve(name, np.arange(len(errors)), errors)
        charts.append(Chart("", "epoch", name.replace("_", " "), [curve]))
    tuning = as_array(codebook.weight - codebook.mean).T
    profile = correlation_by_distance(tuning, evidence.coordinates)
    findings.arrays["som/tuning_similarity"] = np.stack([profile.distance, profile.mean])
    band = (profile.mean - profile.spread, profile.mean + profile.spread)
    curve = Curve("tuning", profile.distance, profile.mean, band)
    charts.append(Chart("", "distance on the map (units)", "tuning similarity (r)", [curve]))
    sheets = {f"epoch {n}" if n else "initial": as_array(s) for n, s in trace.sheets.items()}
    findings.plots += [
        Plot(
            "sheet",
            "The sheet in feature space",
            "Green dots are training images along their first three principal components. The "
            "black mesh joins neighboring units: it starts flat and bends toward the images.",
            partial(sheet_stages, as_array(trace.cloud), sheets),
        ),
        Plot(
            "errors",
            "Fit quality",
            "Left: the mean distance from an image to its best unit. Middle: the share of images "
            "whose two best units are not neighbors. Both are on up to 500 training images. "
            "Right: the correlation of two units' tuning, less the training mean (mean ± SD).",
            partial(line_charts, charts),
        ),
    ]
    return findings
