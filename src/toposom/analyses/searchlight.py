"""Which part of the sheet resembles each brain region? The bridge between the two papers."""

from toposom.analyses.evidence import Evidence, needs
from toposom.analyses.findings import Findings
from toposom.analyses.regions import add_rho_map, region_groups
from toposom.metrics.geometry import correlation_rdm
from toposom.metrics.inference import t_interval
from toposom.metrics.rsa import rdm_correlation, searchlight_rsa
from toposom.schema import Positive


@needs("sheet")
def searchlight(evidence: Evidence, radius: Positive = 3) -> Findings:
    """Each unit's window is the units within `radius` spacings of it."""
    findings, sheet = Findings(), evidence.sheet
    sets = evidence.sets_with("brain", "brain data")
    windows = sheet.windows(radius)
    for images in sets:
        name = images.name
        for group in region_groups(images):
            patterns = {"map": group.patterns(evidence.responses(name))}
            if evidence.has("codebook"):
                patterns["backbone"] = group.patterns(evidence.features(name))
            local = searchlight_rsa(patterns["map"], group.rdms, windows)[:, sheet.sites]
            whole = {
                part: group.by_roi(rdm_correlation(correlation_rdm(values), group.rdms))
                for part, values in patterns.items()
            }
            for roi, rho in group.by_roi(local).items():
                about = findings.about(
                    f"searchlight/{name}/{roi}", "searchlight", set=name, roi=roi
                )
                add_rho_map(about, evidence, rho, sheet.shaped)
                for part, values in whole.items():
                    reason = "an image's pattern is constant"
                    about.add(f"rho_{part}", t_interval(values[roi]), reason)
                    about.keep(**{f"rho_{part}": values[roi]})
    return findings
