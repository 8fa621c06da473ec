"""Do faces lie in the animate zone, and scenes in the inanimate? Fig. 5 of Doshi & Konkle."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from toposom.analyses.evidence import Evidence
from toposom.analyses.findings import Findings, Skipped
from toposom.analyses.preference import preference_map
from toposom.arrays import as_array
from toposom.metrics import overlap as measure
from toposom.metrics.selectivity import dprime
from toposom.plots.canvas import Plot
from toposom.plots.charts import Chart, Curve, line_charts
from toposom.plots.maps import preference_maps

# Each category, with its zone's name and that zone's place in the animacy contrast.
EXPECTED = {"faces": ("animate", 0), "scenes": ("inanimate", 1)}
OUTLINED_SHARE = 0.1
NO_AUC = "one of the zones is empty, or no unit has a d′"


def overlap(evidence: Evidence, zones: str, localizers: Sequence[str]) -> Findings:
    """The first of `localizers` that the run has also gives the keys without a set's name."""
    animacy = evidence.images(zones).contrast("animacy")
    sets = evidence.present(localizers)
    if not sets:
        raise Skipped(f"it needs one of the stimulus sets {', '.join(localizers)}")
    zoning = as_array(evidence.responses(zones))
    zone_map = preference_map("", zoning, animacy, evidence)
    findings, maps, charts = Findings(), [], []
    for images in sets:
        responses = evidence.responses(images.name)
        for category, (zone, side) in EXPECTED.items():
            name, (first, second) = f"{category}_in_{zone}", images.contrast(category).masks
            found = measure.overlap(
                (responses, first, second),
                (zoning, animacy.masks[side], animacy.masks[1 - side]),
                evidence.permutations,
                evidence.bootstrap,
                evidence.random(f"overlap/{images.name}/{name}"),
            )
            for key in [f"overlap/{images.name}/{name}"] + [f"overlap/{name}"] * (
                images is sets[0]
            ):
                findings.add(f"{key}/auc", found.auc, NO_AUC)
                findings.add(f"{key}/p", found.p, NO_AUC)
                findings.add(f"{key}/p_unit_shuffle", found.p_unit_shuffle, NO_AUC)
            scores = np.nan_to_num(dprime(responses, first, second), nan=-1e9)
            top = scores > np.quantile(scores, 1 - OUTLINED_SHARE)
            title = f"{category} ({images.name})"
            maps.append(replace(zone_map, title=title, outline=top.reshape(evidence.shape)))
            taken = np.linspace(0, 1, len(scores) + 1)
            curves = [
                Curve(label, taken, measure.fill_curve(scores, zone_map.preferred.ravel() == place))
                for place, label in enumerate(animacy.names)
            ]
            summary = f"{title}\nAUC in {zone} {found.auc.value:.2f}, p {found.p:.3f}"
            labels = "share of units, most selective first", "share of the zone filled"
            charts.append(Chart(summary, *labels, curves, diagonal=True))
    findings.plots += [
        Plot(
            "overlap/regions",
            "Selective regions on the animacy map",
            "The animacy preference map, with the tenth of the units most selective for each "
            "category outlined. In cortex, faces lie in purple and scenes in green.",
            partial(preference_maps, maps),
        ),
        Plot(
            "overlap/fill",
            "How the zones fill",
            "Units are added from the most selective to the least. The zone that holds the "
            "selective units fills first and rises above the diagonal. AUC is the ROC area, 0.5 by "
            "chance; p permutes the localizer's image labels.",
            partial(line_charts, charts, 2),
        ),
    ]
    return findings
