"""Which part of the sheet resembles each brain region? The bridge between the two papers."""

from functools import partial

import numpy as np

from toposom.analyses.evidence import Evidence
from toposom.analyses.findings import Findings
from toposom.analyses.spatial_rsa import add_rho_map, all_subjects, by_roi, sets_with_brain_data
from toposom.metrics.geometry import correlation_rdm
from toposom.metrics.inference import ALPHA, t_interval
from toposom.metrics.rsa import rdm_correlation, searchlight_rsa
from toposom.plots.canvas import Plot
from toposom.plots.maps import signed_maps


def searchlight(evidence: Evidence, radius: float = 3) -> Findings:
    """Each unit's window is the units within `radius` of it."""
    findings = Findings()
    maps, outlines = {}, {}
    for shown in sets_with_brain_data(evidence):
        name, rdms = shown.images.name, all_subjects(shown)
        responses = evidence.responses(name)
        local = searchlight_rsa(responses.view(-1, *evidence.shape), rdms, radius)
        whole = {
            part: by_roi(shown, rdm_correlation(correlation_rdm(patterns), rdms))
            for part, patterns in (("map", responses), ("backbone", evidence.features(name)))
        }
        for roi, rho in by_roi(shown, local).items():
            key = f"searchlight/{name}/{roi}"
            add_rho_map(findings, evidence, key, rho)
            for part, values in whole.items():
                reason = "an image's pattern is constant"
                findings.add(f"{key}/rho_{part}", t_interval(values[roi]), reason)
            sheet, backbone = (np.mean(values[roi]) for values in whole.values())
            title = f"{name}: {roi}\nmap {sheet:.2f}, backbone {backbone:.2f}"
            maps[title] = rho.mean(0)
            outlines[title] = findings.arrays[f"{key}/location_p"] <= ALPHA
    findings.plots.append(
        Plot(
            "searchlight",
            "A searchlight on the sheet",
            f"Color is the mean ρ between a region's RDMs and the RDM of the units within {radius} "
            "of each unit. Outlined units are above zero at p ≤ 0.05, corrected within the panel. "
            "Titles give ρ for the whole map and for the backbone's own features.",
            partial(signed_maps, maps, "Spearman ρ", outlines),
        )
    )
    return findings
