"""Figures of each set's contrasts: preference, selectivity and their topography."""

from collections.abc import Iterator
from functools import partial
from itertools import groupby

import numpy as np

from toposom.data.image_set import Contrast
from toposom.metrics.inference import ALPHA
from toposom.metrics.selectivity import t_statistic
from toposom.plots.canvas import Plot
from toposom.plots.charts import Chart, Curve, line_charts, sorted_responses
from toposom.plots.maps import PreferenceMap, SignedMap, preference_maps, signed_maps
from toposom.plots.style import words
from toposom.report.figures.sheets import (
    MAX_PANELS,
    conditions_of,
    map_of,
    omitted,
    preference_map,
    shown,
    strongest,
)
from toposom.report.scorecard import scorecard
from toposom.results import Results, Topic
from toposom.utils.arrays import Array

OVERVIEW_PANELS, PROFILES = 3, 6
PREFERENCE = (
    "Each unit has the color of the condition with its highest mean response. The deeper the "
    "color, the greater the lead over the runner-up."
)


def divisions(results: Results, name: str) -> list[Topic]:
    """A set's preference maps. One of all its categories stands for those of each."""
    topics, categories = results.topics("preference", set=name), results.sets[name].categories
    declared = [topic for topic in topics if topic.contrast not in categories]
    if any(topic.contrast == "categories" for topic in declared):
        return sorted(declared, key=lambda topic: topic.contrast != "categories")
    twin = list(categories)[1:] if len(categories) == 2 else []  # It would be the same map again.
    return [topic for topic in topics if topic.contrast not in twin]


def leading_divisions(results: Results) -> list[Topic]:
    """The preference maps that show the scorecard's zones and patches, then each set's first."""
    by_set = {name: divisions(results, name) for name in results.sets}
    scored = (s.result.topic for s in scorecard(results) if s.motif.analysis == "selectivity")
    first = [
        next((each for each in by_set[t.set] if each.prefix == t.prefix), by_set[t.set][0])
        for t in scored
        if by_set.get(t.set)
    ]
    rest = (strongest(results, each, n) for n in (1, OVERVIEW_PANELS) for each in by_set.values())
    return list(dict.fromkeys([*first, *(t for each in rest for t in each)]))[:OVERVIEW_PANELS]


def overview(results: Results) -> Iterator[Plot]:
    if topics := leading_divisions(results):
        sets = ", then ".join(name for name, _ in groupby(words(topic.set) for topic in topics))
        draw = partial(preference_maps, [_preference(results, t) for t in topics], longer=2.2)
        yield Plot(
            "overview",
            "The sheet at a glance",
            f"{PREFERENCE} Stimuli, from the left: {sets}.",
            draw,
        )


def preference(results: Results) -> Iterator[Plot]:
    for name in results.sets:
        if topics := strongest(results, every := divisions(results, name)):
            yield Plot(
                f"{name}/preference",
                f"Preference maps: {words(name)}",
                f"{PREFERENCE} Large areas of one color are zones.{omitted(topics, every)}",
                partial(preference_maps, [_preference(results, t) for t in topics]),
            )


def _preference(results: Results, topic: Topic) -> PreferenceMap:
    names = conditions_of(results, topic)
    return preference_map(results, topic, words(topic.contrast), names)


def profiles(results: Results) -> Iterator[Plot]:
    for name, images in results.sets.items():
        # A published set without a contrast of its own is here for its brain data.
        if not results.responses or (
            images.credit and len(images.contrasts) == len(images.categories)
        ):
            continue
        responses, units = results.responses[name], dict[str, dict[str, Array]]()
        for contrast in _one_sided(results, name):
            if not np.isnan(t := t_statistic(responses, *contrast.pair)).all():
                unit, names = np.nanargmax(t), contrast.names
                title = f"best for “{names[0]}”\nunit {unit}, t = {t[unit]:.1f}"
                units[title] = {
                    n: responses[m, unit] for n, m in zip(names, contrast.masks, strict=True)
                }
        if units:
            yield Plot(
                f"{name}/profiles",
                f"The most distinguishing units: {words(name)}",
                "For each condition, the unit that prefers it most by a t-test, and its "
                "response to the images, up to 300 of each condition. The unit was chosen on these "
                "same images, so the separation is overstated; held-out d′ is the fair figure.",
                partial(sorted_responses, units),
            )


def _one_sided(results: Results, name: str) -> list[Contrast]:
    """A set's categories and both sides of its other contrasts, with each condition first once."""
    images, found = results.sets[name], dict[str, Contrast]()
    topics = [t for t in results.topics("preference", set=name) if t.contrast in images.contrasts]
    for topic in strongest(results, topics, PROFILES):
        names, masks = conditions_of(results, topic), images.contrasts[topic.contrast].masks
        sides = list(zip(names, masks, strict=True))
        for order in (sides, sides[::-1]) if len(sides) == 2 else ():
            if order[0][0] not in (words("neither"), words(f"not {topic.contrast}")):
                found.setdefault(order[0][0], Contrast(dict(order)))
    return list(found.values())[:PROFILES]


def selectivity(results: Results) -> Iterator[Plot]:
    for name, images in results.sets.items():
        if not (topics := strongest(results, every := results.topics("selectivity", set=name))):
            continue
        yield Plot(
            f"{name}/dprime",
            f"Selectivity (d′): {words(name)}",
            "Each unit has the color of the condition that drives it more. Outlined units prefer "
            "the red one at p ≤ 0.05, by permuting image labels and corrected over units. Dark "
            f"gray is undefined.{omitted(topics, every)}",
            partial(signed_maps, [_dprime(results, topic) for topic in topics], "d′"),
        )
        categories = (topic for topic in topics if topic.contrast in images.categories)
        if indices := [each for topic in categories for each in _index(results, topic)]:
            yield Plot(
                f"{name}/si",
                f"Selectivity index: {words(name)}",
                "The difference of the two mean responses over their sum, for a SOM always from "
                "the dot readout. A category can raise or lower all units alike, so color shows "
                "the index less the sheet's median, which the title gives. Dark gray units have "
                "a negative response, so no index.",
                partial(signed_maps, indices, "index less the median"),
            )


def _dprime(results: Results, topic: Topic) -> SignedMap:
    first, second = conditions_of(results, topic)
    title = f"{words(topic.contrast)}\nheld-out d′ {shown(results.value(topic, 'dprime_heldout'))}"
    significant = map_of(results, topic, "unit_p") <= ALPHA
    return SignedMap(title, map_of(results, topic, "dprime"), (first, second), significant)


def _index(results: Results, topic: Topic) -> Iterator[SignedMap]:
    if np.isfinite(values := results.array(topic, "si")).any():
        name, median = words(topic.contrast), np.nanmedian(values)
        ends, title = (f"toward {name}", f"away from {name}"), f"{name}\nmedian {median:z.2f}"
        yield SignedMap(title, map_of(results, topic, "si") - median, ends)


def single_map(results: Results, key: str) -> partial | None:
    """Draws the one panel SET/CONTRAST/preference, SET/CONTRAST/dprime or SET/PROPERTY/rho."""
    for topic in results.topics("preference"):
        if key == topic.key("preference"):
            return partial(preference_maps, [_preference(results, topic)])
    for topic in results.topics("selectivity"):
        if key == topic.key("dprime"):
            return partial(signed_maps, [_dprime(results, topic)], "d′")
    for topic in results.topics("properties"):
        if key == topic.key("rho") and key in results.arrays:
            return partial(signed_maps, [_rho(results, topic)], "Spearman ρ")
    return None


def topography(results: Results) -> Iterator[Plot]:
    topics = results.topics("topography", contrast="")
    curves = [Curve(words(t.set), *results.array(t, "correlation_by_distance")[:2]) for t in topics]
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
        topics = [t for t in results.topics("properties", set=name) if results.row(t, "rho_max")]
        if maps := [_rho(results, topic) for topic in topics[:MAX_PANELS]]:
            yield Plot(
                f"{name}/properties",
                f"Continuous properties: {words(name)}",
                "Red units respond more as the property grows, and blue units less. Outlined units "
                "do either at p ≤ 0.05, by permuting the images' values and corrected over units "
                "and both directions. Dark gray is undefined.",
                partial(signed_maps, maps, "Spearman ρ"),
            )


def _rho(results: Results, topic: Topic) -> SignedMap:
    name = words(topic.contrast)
    title = f"{name}\n{results.value(topic, 'rho_images')} images"
    ends, significant = (
        (f"high {name}", f"low {name}"),
        map_of(results, topic, "rho_unit_p") <= ALPHA,
    )
    return SignedMap(title, map_of(results, topic, "rho"), ends, significant)
