"""Any numbers against depth, against a setting, or by model."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from natsort import natsort_key

from toposom.comparison.columns import Column
from toposom.comparison.labels import labels_of, short_values
from toposom.comparison.study import LAYER, SHAPE, Model, Study, layer_of
from toposom.errors import listed, require_choice
from toposom.plots.canvas import Plot, chart_panels, set_title
from toposom.report.run import Run
from toposom.utils.arrays import Array

DEPTH, SEED = "depth", "seed"
COLORS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#000000", "#7b3294", "#8c564b", "#9a9a00", "#e0115f", "#44d0b0"),
)
MOST_TICKS = 12
MOST_PANELS = 12


@dataclass(frozen=True, eq=False)
class Axis:
    """Where each run lies, and on which line. With `ticks`, the places are 0, 1, 2, ..."""

    label: str
    lines: Mapping[str, Mapping[Run, float]]
    ticks: Sequence[str] = ()
    joined: bool = True
    note: str = ""


@dataclass(frozen=True, eq=False)
class Panel:
    """`lines` are (points, 4): x, the mean, and the ends of its band."""

    title: str
    label: str
    lines: Mapping[str, Array]
    reference: tuple[float, float] | None
    reference_name: str
    axis: Axis

    @classmethod
    def of(
        cls, column: Column, lines: Mapping[str, Array], runs: Sequence[Run], axis: Axis
    ) -> "Panel":
        score = column.score
        label = score.label + (", lower is better" if score.label and column.sign < 0 else "")
        standard = "people" if score.against_people else "reference"
        return cls(column.title, label, lines, column.reference(runs), standard, axis)


def axis_of(study: Study, models: Sequence[Model], setting: str | None = None) -> Axis:
    """By default depth if a model has several layers, else the one setting of many values.

    Args:
        models: The study's, those that deserve a color first.
        setting: A key in which the runs differ, `depth` or `seed`.
    """
    has_depths = all(run.record.depth is not None for run in study.runs)
    if setting is None and any(len({c.layer for c in m.conditions}) > 1 for m in models):
        setting = DEPTH if has_depths else LAYER
    elif setting is None and len(models) > MOST_TICKS and len(study.factors) == 1:
        setting = study.factors[0]
    elif setting is None:
        shown = models[:MOST_TICKS]
        places = {run: float(place) for place, model in enumerate(shown) for run in model.runs}
        note = f"Only {len(shown)} models are shown." if len(shown) < len(models) else ""
        return Axis("", {"": places}, [model.label for model in shown], False, note)
    require_choice("setting for --x:", setting, [*study.factors, SEED, *[DEPTH][:has_depths]])
    if setting == DEPTH:
        depths = {m.label: {run: run.record.depth or 0.0 for run in m.runs} for m in models}
        pools = listed(dict.fromkeys(run.record.config.get("pool") for run in study.runs))
        note = f"Blocks have pool={pools}. A ViT's penultimate layer is usually its class token."
        return Axis("relative depth (1: penultimate)", depths, note=note)
    rows = {
        run: {**condition.values, SEED: str(run.seed)}
        for model in models
        for condition in model.conditions
        for run in condition.runs
    }
    places_by_value, ticks = _places(setting, rows, study.names)
    lines: dict[str, dict[Run, float]] = defaultdict(dict)
    for run, label in _line_labels(study, setting, rows).items():
        lines[label][run] = places_by_value[rows[run][setting]]
    return Axis(setting, lines, ticks)


def score_plot(name: str, title: str, columns: Sequence[Column], axis: Axis) -> list[Plot]:
    """None if there is nothing to show."""
    runs = [run for line in axis.lines.values() for run in line]
    panels = []
    for column in columns[:MOST_PANELS]:
        lines = {label: _points(column.value, line) for label, line in axis.lines.items()}
        panels.append(Panel.of(column, lines, runs, axis))
    notes = [
        f"Means over seeds; {'bands' if axis.joined else 'bars'} reach from the lowest seed to "
        "the highest.",
        notes_of(columns, panels),
        f"Only {len(COLORS)} lines have a color." if len(axis.lines) > len(COLORS) else "",
        axis.note,
        f"--metric KEY draws any of the {len(columns)}." if len(columns) > MOST_PANELS else "",
    ]
    caption = " ".join(filter(None, notes))
    return [Plot(name, title, caption, partial(draw_panels, panels))] if panels else []


def notes_of(columns: Sequence[Column], panels: Sequence[Panel]) -> str:
    """For a caption: what the gray bands are, and what the scores themselves note."""
    names = dict.fromkeys(panel.reference_name for panel in panels if panel.reference)
    meanings = ("the same score in people" if n == "people" else "the reference" for n in names)
    bands = [f"Gray: {', or '.join(meanings)}."] if names else []
    return " ".join([*bands, *dict.fromkeys(c.score.note for c in columns if c.score.note)])


def draw_panels(panels: Sequence[Panel], columns: int = 3) -> Figure:
    """With one legend above them all, in which a line has one color in every panel."""
    labels = list(dict.fromkeys(label for panel in panels for label in panel.lines))
    colors = dict(zip(labels, COLORS, strict=False))
    longest = max((len(tick) for panel in panels for tick in panel.axis.ticks), default=0)
    below = 0.48 + 0.045 * longest
    left = max(0.65, 0.04 * longest)
    figure, axes = chart_panels(len(panels), columns, size=(2.3, 1.7), below=below, left=left)
    for axis, panel in zip(axes, panels, strict=True):
        _draw_panel(axis, panel, colors)
    handles = {str(h.get_label()): h for axis in axes for h in axis.get_legend_handles_labels()[0]}
    if len(handles) > 1:
        width, height = figure.get_size_inches()
        across = max(1, int(width / (0.55 + 0.062 * max(map(len, handles)))))
        taller = height + 0.17 * -(-len(handles) // across)
        figure.set_size_inches(width, taller)
        for axis in axes:
            x, y, wide, high = axis.get_position().bounds
            axis.set_position((x, y * height / taller, wide, high * height / taller))
        names = [name.removeprefix(" ") for name in handles]
        figure.legend(handles.values(), names, loc="upper left", ncols=across, fontsize=8)
    return figure


def _draw_panel(axes: Axes, panel: Panel, colors: Mapping[str, str]) -> None:
    axis = panel.axis
    for (label, points), marker in zip(panel.lines.items(), cycle("os^Dv")):
        x, mean, low, high = points.T
        if label not in colors:
            axes.plot(x, mean, ".-", color="0.7", linewidth=0.5, markersize=1.5, zorder=1)
            continue
        color, style = colors[label], "-" if axis.joined else ""
        size = 4 if len(x) < 5 or not axis.joined else 2.5
        # The space keeps Matplotlib from hiding a name that starts with an underscore.
        axes.plot(x, mean, marker + style, color=color, label=f" {label}", lw=1.2, ms=size)
        if axis.joined and np.isfinite(mean).sum() > 1:
            axes.fill_between(x, low, high, color=color, alpha=0.15, linewidth=0)
        else:
            axes.vlines(x, low, high, color=color, linewidth=1)
    if panel.reference:
        label = panel.reference_name if axis.joined else ""
        axes.axhspan(*panel.reference, color="0.86", linewidth=2, zorder=0, label=label)
    places = [x for line in axis.lines.values() for x in line.values()]
    if ticks := axis.ticks:
        shown = range(0, len(ticks), -(-len(ticks) // MOST_TICKS))
        names = [ticks[place] for place in shown]
        axes.set_xticks(shown, names, rotation=40, ha="right", rotation_mode="anchor")
        axes.set_xlim(-0.5, len(ticks) - 0.5)
    elif places and max(places) >= 100 * min(places) > 0:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
    set_title(axes, panel.title)
    axes.set(xlabel=axis.label, ylabel=panel.label)


def _points(value: Callable[[Run], float], line: Mapping[Run, float]) -> Array:
    seeds = defaultdict(list)
    for run, x in line.items():
        seeds[x, layer_of(run)].append(value(run))
    points = []
    for (x, _), values in sorted(seeds.items(), key=lambda item: item[0][0]):
        known = [seed for seed in values if np.isfinite(seed)] or [np.nan]
        points.append((x, np.mean(known), min(known), max(known)))
    return np.array(points)


def _places(
    setting: str, rows: Mapping[Run, Mapping[str, str]], names: Mapping[str, str]
) -> tuple[dict[str, float], list[str]]:
    """Numbers lie at their values. Layers lie in order of depth, and the rest in natural order."""
    depths = {row[setting]: run.record.depth or 0 for run, row in rows.items()}
    numbers = pd.to_numeric(pd.Series(list(depths), list(depths)), errors="coerce")
    if setting != LAYER and np.isfinite(numbers).all():
        return numbers.astype(float).to_dict(), []
    first = depths if setting == LAYER else numbers.fillna(-np.inf)
    ordered = sorted(depths, key=lambda value: (first[value], natsort_key(value)))
    return {v: float(i) for i, v in enumerate(ordered)}, [*short_values(ordered, names).values()]


def _line_labels(
    study: Study, setting: str, rows: Mapping[Run, Mapping[str, str]]
) -> dict[Run, str]:
    """Runs share a line if they differ only in `setting`, what follows from it, and the seed."""

    def follows(key: str) -> bool:
        pairs = {(row[setting], row[key]) for row in rows.values()}
        is_function = len(pairs) == len({value for value, _ in pairs})
        return key in (setting, SHAPE) or (key in study.unswept and is_function)

    keys = [key for key in study.factors if not follows(key)]
    labels = labels_of([{key: row[key] for key in keys} for row in rows.values()], study.names)
    return {run: label if keys else "model" for run, label in zip(rows, labels, strict=True)}
