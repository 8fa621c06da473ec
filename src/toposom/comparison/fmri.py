"""Spatial RSA and the searchlight across models, as figures and tables."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from toposom.comparison.columns import Column
from toposom.comparison.curves import MOST_PANELS, Axis, Panel, draw_panels
from toposom.comparison.study import Model
from toposom.plots.canvas import Plot
from toposom.report.scorecard import with_interval
from toposom.results import Result, Results, Topic

MEASURES = {"rho_layer": "whole layer ρ", "center_bias": "center bias (ρ)"}


def spatial_plot(models: Sequence[Model], columns: Sequence[Column]) -> list[Plot]:
    panels = []
    for column in columns[: MOST_PANELS // 2]:
        layers = _layers(models, column)
        names = {tuple(topic.layer for topic in topics) for _, topics in layers.values()}
        ticks = names.pop() if len(names) == 1 else ()
        axis = Axis("layer" if ticks else "place among the backbone's layers", {}, ticks)
        for measure, words in MEASURES.items():
            lines = {}
            for label, (found, topics) in layers.items():
                rows = [found.row(topic, measure) for topic in topics]
                y = [(r.value, *(r.interval or (None, None))) if r else [None] * 3 for r in rows]
                x = np.arange(len(y)) if axis.ticks else np.arange(1, len(y) + 1) / len(y)
                lines[label] = np.column_stack([x, np.array(y, dtype=float)])
            human = column.human([m.runs[0] for m in models]) if measure == "rho_layer" else None
            title = f"{column.topic.roi} ({column.topic.set})"
            panels.append(Panel(title, words, lines, human, axis))
    caption = (
        "Means over subjects, with the runs' own 95% intervals, for each backbone's layers. Gray: "
        "the noise ceiling. A center bias above 0 means that the image's center resembles the "
        "region more than its periphery does. These do not depend on the map. A fine-tuned model "
        "has the mean of its seeds' values and intervals."
    )
    draw = partial(draw_panels, panels, 2)
    return [Plot("spatial_rsa", "Spatial RSA by layer", caption, draw)] if panels else []


def spatial_table(models: Sequence[Model], columns: Sequence[Column]) -> pd.DataFrame:
    measures = MEASURES | {"center_bias_p": "p of the bias"}
    rows = [
        {"region": f"{topic.roi} ({topic.set})", "model": label, "layer": topic.layer}
        | {w: with_interval(r) for name, w in measures.items() if (r := found.row(topic, name))}
        for column in columns
        for label, (found, topics) in _layers(models, column).items()
        for topic in topics + _contrasts(found, column)
    ]
    return pd.DataFrame(rows).fillna("")


def _contrasts(found: Results, column: Column) -> list[Topic]:
    """Of the column's region less another."""
    topics = found.topics("roi_contrast", set=column.topic.set)
    return [topic for topic in topics if found.array(topic, "rois")[0] == column.topic.roi]


def _mean_over_networks(model: Model) -> Results:
    """The first network's results, with every network's mean in place of its spatial RSA."""
    first, *others = (run.found for run in model.networks)

    def mean(row: Result) -> Result:
        rows = [row, *(found.row(row.topic, row.measure) or row for found in others)]
        numbers = np.array([list(each.numbers.values()) for each in rows], dtype=float)
        # The mean of p-values is no p-value. The largest holds for every seed.
        combined = numbers.max(0) if row.measure == "center_bias_p" else numbers.mean(0)
        value, *ends = (None if np.isnan(number) else float(number) for number in combined)
        return replace(row, value=value, interval=(ends[0], ends[1]) if ends else None)

    return replace(first, rows=[mean(row) for row in first.rows if row.topic.layer])


def _layers(models: Sequence[Model], column: Column) -> dict[str, tuple[Results, list[Topic]]]:
    """By label. Models that differ only in their maps have the same numbers, and count once."""
    alike: dict[tuple[float, ...], list[tuple[str, Results, list[Topic]]]] = {}
    for model in models:
        found = _mean_over_networks(model)
        if topics := found.topics("spatial_rsa", set=column.topic.set, roi=column.topic.roi):
            values = tuple(round(found.value(topic, "rho_layer") or 0, 6) for topic in topics)
            alike.setdefault(values, []).append((model.label, found, topics))
    return {
        label + (f" and {len(others)} more" if others else ""): (found, topics)
        for (label, found, topics), *others in alike.values()
    }
