"""Which condition does each unit prefer? Figs. 2 and 6A of Doshi & Konkle."""

from functools import partial

import numpy as np

from toposom.analyses.evidence import Evidence, two_way
from toposom.analyses.findings import Findings
from toposom.arrays import Array, as_array
from toposom.data.image_set import Contrast, ImageSet
from toposom.metrics import preference as measure
from toposom.metrics.selectivity import t_statistic
from toposom.plots.canvas import Plot
from toposom.plots.charts import sorted_responses
from toposom.plots.maps import PreferenceMap, preference_maps

MAX_COLORS = 10
"""More categories than this cannot be told apart in one map."""
MAX_PANELS = 24


def preference(evidence: Evidence) -> Findings:
    findings = Findings()
    for images in evidence.sets_with_contrasts():
        responses = as_array(evidence.responses(images.name))
        contrasts = dict(images.contrasts)
        if 2 < len(images.categories) <= MAX_COLORS:
            contrasts.setdefault("categories", Contrast(images.categories))
        maps = []
        for name, contrast in contrasts.items():
            key, drawn = (
                f"{images.name}/{name}",
                preference_map(name, responses, contrast, evidence),
            )
            findings.arrays |= {f"{key}/preferred": drawn.preferred, f"{key}/lead": drawn.lead}
            findings.arrays[f"{key}/conditions"] = np.array(contrast.names)
            two = len(contrast.names) == 2
            shares = ["fraction"] if two else [f"fraction_{each}" for each in contrast.names]
            for number, share in enumerate(shares):
                value = np.mean(drawn.preferred == number) if drawn.lead.any() else np.nan
                findings.add(f"{key}/{share}", value, "no unit prefers any condition")
            maps.append(drawn)
        maps.sort(key=lambda drawn: drawn.title in images.categories)
        findings.plots.append(
            Plot(
                f"{images.name}/preference",
                f"Preference maps: {images.name}",
                "Each unit has the color of the condition with its highest mean response. The "
                "deeper the color, the greater the lead over the runner-up. Large areas of one "
                "color are zones.",
                partial(preference_maps, maps[:MAX_PANELS]),
            )
        )
        if profiles := _profiles(images, responses, evidence.shape):
            findings.plots.append(
                Plot(
                    f"{images.name}/profiles",
                    f"The most distinguishing units: {images.name}",
                    "For each condition, the unit that prefers it most by a t-test, and its "
                    "response to every image. The unit was chosen on these same images, so the "
                    "separation is overstated; held-out d′ is the fair figure.",
                    partial(sorted_responses, profiles),
                )
            )
    return findings


def preference_map(
    title: str, responses: Array, contrast: Contrast, evidence: Evidence
) -> PreferenceMap:
    found = measure.preference(responses, contrast.masks)
    shaped = (values.reshape(evidence.shape) for values in (found.condition, found.lead))
    return PreferenceMap(title, contrast.names, *shaped)


def _profiles(
    images: ImageSet, responses: Array, shape: tuple[int, int]
) -> dict[str, dict[str, Array]]:
    """For the set's first two contrasts that are not a category against the rest."""
    declared = [(name, each) for name, each in two_way(images) if name not in images.categories]
    profiles = {}
    for name, contrast in declared[:2]:
        t = t_statistic(responses, *contrast.masks)
        if np.isnan(t).all():
            continue
        for condition, unit in zip(contrast.names, (np.nanargmax(t), np.nanargmin(t)), strict=True):
            row, col = divmod(int(unit), shape[1])
            title = f"{name}: most {condition}\nunit ({row}, {col}), t = {t[unit]:.1f}"
            profiles[title] = {c: responses[mask, unit] for c, mask in contrast.conditions.items()}
    return profiles
