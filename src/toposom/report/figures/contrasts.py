"""Figures of each set's contrasts: preference, selectivity and their topography."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from toposom.arrays import Array
from toposom.data.image_set import ImageSet
from toposom.metrics.inference import ALPHA
from toposom.metrics.selectivity import t_statistic
from toposom.plots.canvas import Plot
from toposom.plots.charts import Chart, Curve, line_charts, sorted_responses
from toposom.plots.maps import preference_maps, signed_maps
from toposom.report.figures.sheets import MAX_PANELS, map_of, preference_map, shown
from toposom.results import Results


def preference(results: Results) -> Iterator[Plot]:
    for name, images in results.sets.items():
        topics = results.topics("preference", set=name)
        if not topics:
            continue
        topics.sort(key=lambda topic: topic.contrast in images.categories)
        maps = [
            preference_map(results, t, t.contrast, results.array(t, "conditions").tolist())
            for t in topics[:MAX_PANELS]
        ]
        yield Plot(
            f"{name}/preference",
            f"Preference maps: {name}",
            "Each unit has the color of the condition with its highest mean response. The "
            "deeper the color, the greater the lead over the runner-up. Large areas of one "
            "color are zones.",
            partial(preference_maps, maps),
        )
        if profiles := _profiles(results, images):
            yield Plot(
                f"{name}/profiles",
                f"The most distinguishing units: {name}",
                "For each condition, the unit that prefers it most by a t-test, and its "
                "response to every image. The unit was chosen on these same images, so the "
                "separation is overstated; held-out d′ is the fair figure.",
                partial(sorted_responses, profiles),
            )


def _profiles(results: Results, images: ImageSet) -> dict[str, dict[str, Array]]:
    """For the set's first two contrasts that are not a category against the rest."""
    declared = [(n, each) for n, each in images.two_way.items() if n not in images.categories]
    profiles, shape = {}, results.sheet and results.sheet.shape
    for name, contrast in declared[:2]:
        responses = results.responses[images.name]
        t = t_statistic(responses, *contrast.masks)
        if np.isnan(t).all():
            continue
        for condition, unit in zip(contrast.names, (np.nanargmax(t), np.nanargmin(t)), strict=True):
            place = divmod(int(unit), shape[1]) if shape else unit
            title = f"{name}: most {condition}\nunit {place}, t = {t[unit]:.1f}"
            profiles[title] = {c: responses[mask, unit] for c, mask in contrast.conditions.items()}
    return profiles


def selectivity(results: Results) -> Iterator[Plot]:
    for name, images in results.sets.items():
        scores = {
            t: results.value(t, "nonuniformity") for t in results.topics("selectivity", set=name)
        }
        topics = sorted(scores, key=lambda topic: -(scores[topic] or 0))[:MAX_PANELS]
        if not topics:
            continue
        titles = {f"{t.contrast}\nnon-uniformity {shown(scores[t])}": t for t in topics}
        maps = {title: map_of(results, t, "dprime") for title, t in titles.items()}
        outlines = {title: map_of(results, t, "unit_p") <= ALPHA for title, t in titles.items()}
        yield Plot(
            f"{name}/dprime",
            f"Selectivity (d′): {name}",
            "Red units respond more to the contrast's first condition, blue to its second. "
            "Outlined units prefer the first at p ≤ 0.05, by permuting image labels and corrected "
            "over units. The least uniform map comes first; dark gray is undefined.",
            partial(signed_maps, maps, "d′", outlines),
        )
        indices = {
            t.contrast: map_of(results, t, "si") for t in topics if t.contrast in images.categories
        }
        if any(np.isfinite(values).any() for values in indices.values()):
            yield Plot(
                f"{name}/si",
                f"Selectivity index: {name}",
                "The difference of the two mean responses over their sum, for a SOM always from "
                "the dot readout. Dark gray units have a negative response, so no index.",
                partial(signed_maps, indices, "selectivity index"),
            )


def topography(results: Results) -> Iterator[Plot]:
    topics = results.topics("topography", contrast="")
    curves = [Curve(t.set, *results.array(t, "correlation_by_distance")[:2]) for t in topics]
    if curves:
        chart = Chart("", "distance on the sheet (spacings)", "response correlation (r)", curves)
        yield Plot(
            "topography",
            "Response correlation against distance",
            "The mean correlation of two units' responses, for each stimulus set. It falls with "
            "distance on any self-organized map, an untrained network's too, so the fall alone is "
            "no finding.",
            partial(line_charts, [chart]),
        )


def properties(results: Results) -> Iterator[Plot]:
    for name in results.sets:
        topics = (t for t in results.topics("properties", set=name) if results.row(t, "rho_max"))
        titles = {f"{t.contrast}\n{results.value(t, 'rho_images')} images": t for t in topics}
        if panels := list(titles.items())[:MAX_PANELS]:
            maps = {title: map_of(results, t, "rho") for title, t in panels}
            outlines = {title: map_of(results, t, "rho_unit_p") <= ALPHA for title, t in panels}
            yield Plot(
                f"{name}/properties",
                f"Continuous properties: {name}",
                "Red units respond more as the property grows, and blue units less. Outlined units "
                "do either at p ≤ 0.05, by permuting the images' values and corrected over units "
                "and both directions. Dark gray is undefined.",
                partial(signed_maps, maps, "Spearman ρ", outlines),
            )
