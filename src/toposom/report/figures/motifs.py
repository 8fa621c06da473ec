"""Figures of the motifs that span contrasts or sets."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from toposom.metrics.overlap import fill_curve
from toposom.plots.canvas import Plot
from toposom.plots.charts import Chart, Curve, line_charts, mean_bars
from toposom.plots.maps import PreferenceMap, preference_maps
from toposom.plots.style import words
from toposom.report.figures.sheets import pictured, preference_map, rdm_figure, shown
from toposom.results import Results, Topic

OUTLINED_SHARE = 0.1
ZONES = {"faces": "animate", "scenes": "inanimate"}


def transfer(results: Results) -> Iterator[Plot]:
    bars = {}
    for topic in results.topics("transfer"):
        if topic.key("responses") in results.arrays:
            title = f"{words(topic.source)}'s best unit for {words(topic.contrast)}\n"
            title += f"on {words(topic.set)}: d′ {shown(results.value(topic, 'dprime'))}"
            responses, categories = (
                results.array(topic, "responses"),
                results.sets[topic.set].categories,
            )
            bars[title] = {words(name): responses[mask] for name, mask in categories.items()}
    if bars:
        yield Plot(
            "transfer",
            "The best units on an independent localizer",
            "Mean responses (± standard error) of each category's most selective unit to "
            "images that played no part in choosing it. Its own category should be highest.",
            partial(mean_bars, bars),
        )


def overlap(results: Results) -> Iterator[Plot]:
    topics = {(t.set, t.contrast): t for t in results.topics("overlap")}.values()
    if not topics or results.sheet is None:
        return
    sheet, maps, charts = results.sheet, [], []
    zones = sheet.flat(results.arrays["overlap/preferred"])
    for topic in topics:
        names = results.sets[topic.source].contrast("animacy").names
        scores = np.nan_to_num(sheet.flat(results.array(topic, "scores")), nan=-1e9)
        top = pictured(results, sheet.shaped(scores > np.quantile(scores, 1 - OUTLINED_SHARE)))
        title = f"{topic.contrast} ({words(topic.set)})"
        maps.append(replace(preference_map(results, Topic("overlap"), title, names), outline=top))
        taken = np.linspace(0, 1, len(scores) + 1)
        curves = [Curve(n, taken, fill_curve(scores, zones == i)) for i, n in enumerate(names)]
        auc, p = shown(results.value(topic, "auc")), shown(results.value(topic, "p"), ".3f")
        labels = "share of units, most selective first", "share of the zone filled"
        summary = f"{title}\nAUC in {ZONES[topic.contrast]} {auc}, p {p}"
        charts.append(Chart(summary, *labels, curves, diagonal=True))
    yield Plot(
        "overlap/regions",
        "Selective regions on the animacy map",
        "The animacy preference map, with the tenth of the units most selective for each "
        "category outlined. In cortex, faces lie in purple and scenes in green.",
        partial(preference_maps, maps),
    )
    yield Plot(
        "overlap/fill",
        "How the zones fill",
        "Units are added from the most selective to the least. The zone that holds the "
        "selective units fills first and rises above the diagonal. AUC is the ROC area, 0.5 by "
        "chance; p permutes the localizer's image labels.",
        partial(line_charts, charts, 2),
    )


def texforms(results: Results) -> Iterator[Plot]:
    maps = []
    for topic in results.topics("texforms"):
        names = results.sets[topic.set].contrast(topic.contrast).names
        details = {"originals": "", "texforms": f", r {shown(results.value(topic, 'map_r'))}"}
        for version, stored in zip(details, results.array(topic, "differences"), strict=True):
            effect, lead = (
                shown(results.value(topic, f"effect_{version}")),
                pictured(results, stored),
            )
            title = f"{words(topic.contrast)}: {version}\nlargest |d′| {effect}{details[version]}"
            maps.append(PreferenceMap(title, names, (lead < 0).astype(int), abs(lead)))
    if maps:
        yield Plot(
            "texforms/correspondence",
            "Originals and texforms",
            "Preference maps for recognizable images and for texforms made from them, on one color "
            "scale. r correlates the two maps of mean differences. Read it with the effect size: "
            "two nearly empty maps can correlate perfectly.",
            partial(preference_maps, maps),
        )


def tripartite(results: Results) -> Iterator[Plot]:
    for topic in results.topics("tripartite"):
        rdms = {
            "the map": results.array(topic, "rdm"),
            "human cortex": results.array(topic, "human_rdm"),
        }
        if np.isfinite(rdms["the map"]).all():
            scaled = {title: each / each.max() for title, each in rdms.items()}
            groups = results.array(topic, "rdm_groups")
            yield Plot(
                f"{topic.set}/tripartite",
                "Three zones or four?",
                "Dissimilarities among 24 conditions of the original images, in the map and in "
                "human occipitotemporal cortex. In a tripartite geometry big and small animals "
                "mix, while big and small objects lie apart.",
                rdm_figure(scaled, groups, "share of the largest 1 − r"),
            )
