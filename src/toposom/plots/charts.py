"""Curves, bars and scatter plots."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from mpl_toolkits.mplot3d import Axes3D

from toposom.arrays import Array
from toposom.plots.canvas import chart_panels, colors_of, set_title


@dataclass(frozen=True, eq=False)
class Curve:
    name: str
    x: Array
    y: Array
    band: tuple[Array, Array] | None = None


@dataclass(frozen=True, eq=False)
class Chart:
    title: str
    x_label: str
    y_label: str
    curves: Sequence[Curve]
    x_names: Sequence[str] = ()
    """Tick labels at x = 0, 1, 2, ..."""
    ceiling: tuple[float, float] | None = None
    diagonal: bool = False
    zero: bool = False
    """Whether to draw a line at y = 0."""


def line_charts(charts: Sequence[Chart], columns: int = 3) -> Figure:
    """The charts of a row share one legend."""
    named = any(chart.x_names for chart in charts)
    keyed = any(len(chart.curves) > 1 or chart.ceiling for chart in charts)
    margins = {"below": 0.7 if named else 0.48, "right": 1.25 if keyed else 0.15}
    figure, axes = chart_panels(len(charts), columns, **margins)
    right_edge = max(panel.get_position().x1 for panel in axes)
    for panel, chart in zip(axes, charts, strict=True):
        colors = colors_of([curve.name for curve in chart.curves])
        for curve, color in zip(chart.curves, colors, strict=True):
            marker = "o" if len(curve.x) < 10 else None
            panel.plot(curve.x, curve.y, color=color, label=curve.name, marker=marker, ms=3, lw=1.2)
            if curve.band is not None:
                panel.fill_between(curve.x, *curve.band, color=color, alpha=0.18, linewidth=0)
        if chart.ceiling is not None and np.isfinite(chart.ceiling).all():
            panel.axhspan(
                *chart.ceiling, color="0.85", linewidth=0, zorder=0, label="noise ceiling"
            )
        if chart.diagonal:
            panel.axline((0, 0), slope=1, color="0.6", linewidth=0.6, linestyle="--")
        if chart.zero:
            panel.axhline(0, color="0.6", linewidth=0.6, linestyle="--")
        if chart.x_names:
            panel.set_xticks(range(len(chart.x_names)), chart.x_names, rotation=30, ha="right")
        elif chart.curves and chart.curves[0].x.dtype.kind == "i":
            panel.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        if keyed and panel.get_position().x1 == right_edge:
            panel.legend(loc="upper left", bbox_to_anchor=(1, 1))
        set_title(panel, chart.title)
        panel.set(xlabel=chart.x_label, ylabel=chart.y_label)
    return figure


def sorted_responses(profiles: Mapping[str, Mapping[str, Array]]) -> Figure:
    """For each titled unit, its responses to the images of each condition, highest first."""
    figure, axes = chart_panels(len(profiles), 2, size=(3, 1.3))
    for panel, (title, conditions) in zip(axes, profiles.items(), strict=True):
        values = np.concatenate(list(conditions.values()))
        owner = np.repeat(range(len(conditions)), [len(each) for each in conditions.values()])
        order = np.argsort(-values)
        for number, (name, color) in enumerate(
            zip(conditions, colors_of([*conditions]), strict=True)
        ):
            heights = np.where(owner[order] == number, values[order], 0)
            panel.fill_between(
                range(len(order)), heights, step="mid", color=color, label=name, lw=0
            )
        panel.legend(loc="upper right", ncols=2)
        set_title(panel, title)
        panel.set(xlabel="images, by response", ylabel="response")
    return figure


def mean_bars(units: Mapping[str, Mapping[str, Array]]) -> Figure:
    """For each titled unit, the mean response to each condition, with its standard error."""
    figure, axes = chart_panels(len(units), below=0.62)
    for panel, (title, conditions) in zip(axes, units.items(), strict=True):
        means = [each.mean() for each in conditions.values()]
        errors = [each.std() / np.sqrt(max(1, len(each) - 1)) for each in conditions.values()]
        panel.bar(range(len(means)), means, yerr=errors, color=colors_of([*conditions]))
        panel.set_xticks(range(len(means)), [*conditions], rotation=30, ha="right")
        panel.set_ylabel("mean response")
        set_title(panel, title)
    return figure


def sheet_stages(cloud: Array, sheets: Mapping[str, Array]) -> Figure:
    """(rows, cols, 3) sheets among (images, 3) points."""
    figure, axes = chart_panels(
        len(sheets), 4, size=(1.7, 1.7), left=0.3, below=0.15, right=0.35, projection="3d"
    )
    for panel, (title, sheet) in zip(axes, sheets.items(), strict=True):
        _draw_stage(panel, cloud, sheet)
        set_title(panel, title)
    return figure


def _draw_stage(panel: Axes3D, cloud: Array, sheet: Array) -> None:
    panel.plot(*cloud.T, ".", color="#1b8a3f", markersize=1.5, alpha=0.5)
    panel.plot_wireframe(*np.moveaxis(sheet, -1, 0), color="black", linewidth=0.35)
    for number, axis in enumerate((panel.xaxis, panel.yaxis, panel.zaxis), start=1):
        axis.set_ticks([])
        axis.set_label_text(f"PC {number}")
        axis.labelpad = -14
