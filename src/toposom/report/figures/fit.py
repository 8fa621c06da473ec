"""Figures of how a SOM was fitted, and of what it keeps of its backbone."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from toposom.plots.canvas import Plot
from toposom.plots.charts import Chart, Curve, line_charts, sheet_stages
from toposom.plots.style import words
from toposom.report.figures.sheets import rdm_figure
from toposom.results import Results


def geometry(results: Results) -> Iterator[Plot]:
    for topic in results.topics("geometry"):
        if results.value(topic, "map_backbone_rho") is not None:
            rdms = {
                "the backbone's features": results.array(topic, "backbone_rdm"),
                "the map's responses": results.array(topic, "map_rdm"),
            }
            groups = results.sets[topic.set].groups[results.array(topic, "rows")]
            yield Plot(
                f"{topic.set}/geometry",
                f"Representational geometry: {words(topic.set)}",
                "Above: 1 − Pearson r for each pair of images, sorted by group; dark pairs are "
                "alike. Below: the same distances in two dimensions, by classical scaling.",
                rdm_figure(rdms, groups, "1 − r"),
            )


def finetuning(results: Results) -> Iterator[Plot]:
    labels = {
        "task_loss": "task loss",
        "som_loss": "SOM loss",
        "val_top1": "held-out top-1",
        "val_relative_error": "held-out relative error",
    }
    for topic in results.topics("finetune"):
        charts = []
        for name, label in labels.items():
            start = results.value(topic, f"{name.removeprefix('val_')}_frozen")
            values = np.array([start, *results.array(topic, f"{name}_by_epoch")], dtype=float)
            if np.isfinite(values).any():
                curve = Curve(name, np.arange(len(values)), values)
                charts.append(Chart("", "epoch", label, [curve]))
        yield Plot(
            "finetuning",
            "The course of fine-tuning",
            "The losses are on the training images. Epoch 0 is the frozen network. These curves "
            "are of the codebook that was trained with the network. All else in this report is "
            "of a map that was then fitted afresh.",
            partial(line_charts, charts, 2),
        )


def training(results: Results) -> Iterator[Plot]:
    arrays, charts = results.arrays, []
    if "som/stages" not in arrays:
        return
    titles = (f"epoch {done}" if done else "initial" for done in arrays["som/stage_epochs"])
    yield Plot(
        "sheet",
        "The sheet in feature space",
        "Green dots are training images along their first three principal components, seen at "
        "a slant. The mesh joins neighboring units: it starts flat and bends toward the images.",
        partial(
            sheet_stages, arrays["som/cloud"], dict(zip(titles, arrays["som/stages"], strict=True))
        ),
    )
    for name in ("quantization error", "topographic error"):
        errors = arrays[f"som/{name.replace(' ', '_')}_by_epoch"]
        charts.append(Chart("", "epoch", name, [Curve(name, np.arange(len(errors)), errors)]))
    (distance, mean), spread = arrays["som/tuning_similarity"], arrays["som/tuning_spread"]
    curve = Curve("tuning", distance, mean, (mean - spread, mean + spread))
    charts.append(Chart("", "distance on the map (units)", "tuning similarity (r)", [curve]))
    yield Plot(
        "errors",
        "Fit quality",
        "Left: the mean distance from an image to its best unit. Middle: the share of images "
        "whose two best units are not neighbors. Both are on up to 500 training images. "
        "Right: the correlation of two units' tuning, less the training mean (mean ± SD).",
        partial(line_charts, charts),
    )
