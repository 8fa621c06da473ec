"""Regions that may overlap, above a model's numbers among those of people."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from toposom.arrays import Array
from toposom.plots.canvas import colors_of, set_title, show

PIXELS = 240
STRIPE = 4
"""In pixels."""
GRAY = "0.88"


@dataclass(frozen=True, eq=False)
class Comparison:
    """One place along a chart."""

    name: str
    people: Array
    model: Array
    """Its value, and the ends of its interval."""


def regions_and_scores(
    model: Array,
    people: Mapping[str, Array],
    names: Sequence[str],
    separations: Sequence[Comparison],
    geometry: Sequence[Comparison],
) -> Figure:
    """`model` and `people` are (regions, rows, cols), masked where there is no tissue."""
    figure, colors = Figure((7.6, 5.6)), colors_of(names)
    columns = -(-len(people) // 2)
    above = figure.add_gridspec(
        2,
        columns + 1,
        left=0.03,
        right=0.98,
        top=0.94,
        bottom=0.5,
        hspace=0.25,
        wspace=0.1,
        width_ratios=[0.65 * columns] + [1] * columns,
    )
    show(figure.add_subplot(above[:, 0]), _striped(model, colors), "the model")
    for place, (title, regions) in enumerate(people.items()):
        panel = figure.add_subplot(above[place // columns, 1 + place % columns])
        show(panel, _striped(regions, colors), title)
    patches = [Patch(color=color, label=name) for name, color in zip(names, colors, strict=True)]
    figure.legend(handles=patches, loc="center", bbox_to_anchor=(0.5, 0.47), ncols=len(names))
    left, right = figure.subplots(
        1,
        2,
        width_ratios=[3, 1.3],
        gridspec_kw={"left": 0.08, "right": 0.98, "top": 0.39, "bottom": 0.08, "wspace": 0.25},
    )
    _compare(left, separations, "Layout", "separation", "hemispheres")
    _compare(right, geometry, "Geometry", "Spearman ρ", "subjects")
    return figure


def _striped(regions: Array, colors: Sequence[str]) -> Array:
    """An RGB picture, in which the regions that share a place take turns."""
    scale = -(-PIXELS // max(regions.shape[1:]))
    large = regions.repeat(scale, 1).repeat(scale, 2)
    inside = np.ma.filled(large, False)
    turn = np.indices(inside.shape[1:]).sum(0) // STRIPE % np.maximum(inside.sum(0), 1)
    palette = np.array([to_rgb(color) for color in (*colors, GRAY)])
    picture = palette[(inside.cumsum(0) <= turn).sum(0)]
    picture[np.ma.getmaskarray(large)[0]] = 1
    return picture


def _compare(panel: Axes, places: Sequence[Comparison], title: str, label: str, dots: str) -> None:
    for x, each in enumerate(places):
        spread = x - 0.1 + np.linspace(-0.08, 0.08, len(each.people))
        panel.plot(spread, each.people, "o", color="0.6", ms=3)
        panel.vlines(x + 0.15, *each.model[1:], color="black", linewidth=1)
        panel.plot(x + 0.15, each.model[0], "D", color="black", ms=4)
    panel.axhline(0, color="0.6", linewidth=0.6, linestyle="--")
    panel.set_xticks(range(len(places)), [each.name for each in places])
    panel.set(ylabel=label, xlim=(-0.5, len(places) - 0.5))
    set_title(panel, f"{title} (gray: {len(places[0].people)} {dots})")
