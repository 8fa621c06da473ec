"""Pictures of the sheet. Maps are (rows, cols), with row 0 at the top."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.image import BboxImage
from matplotlib.transforms import Bbox, BboxTransformTo, ScaledTranslation, TransformedBbox

from toposom.arrays import Array
from toposom.plots.canvas import UNDEFINED, color_bar, colors_of, largest, map_size, panels, show

_GRAY = np.array([0.88, 0.88, 0.88])
_KEY_ROW = 0.125


@dataclass(frozen=True, eq=False)
class PreferenceMap:
    title: str
    conditions: Sequence[str]
    preferred: Array
    lead: Array
    outline: Array | None = None
    """Units to draw a line around."""


def preference_maps(maps: Sequence[PreferenceMap], columns: int = 4) -> Figure:
    """Gray to the preferred condition's color, with one limit for all: their 99th percentile."""
    limit = largest(np.nanquantile([np.ma.compressed(each.lead) for each in maps], 0.99))
    key_height = _KEY_ROW * max(len(each.conditions) for each in maps)
    size = map_size(maps[0].lead.shape)
    figure, axes = panels(len(maps), columns, size, below=key_height + 0.4)
    for panel, each in zip(axes, maps, strict=True):
        colors = np.array([to_rgb(color) for color in colors_of(each.conditions)])
        lead = np.asarray(each.lead)
        picture = _blend(colors[np.asarray(each.preferred)], np.minimum(lead / limit, 1))
        picture[np.isnan(lead)], picture[np.ma.getmaskarray(each.lead)] = to_rgb(UNDEFINED), 1
        show(panel, picture, each.title)
        if each.outline is not None:
            outline(panel, each.outline, "black")
        _color_key(panel, each.conditions, colors, limit)
    return figure


def signed_maps(
    maps: Mapping[str, Array],
    label: str,
    outlines: Mapping[str, Array] | None = None,
    columns: int = 4,
) -> Figure:
    """Blue below zero and red above, with one limit for all maps."""
    limit = largest(list(maps.values()))
    size = map_size(next(iter(maps.values())).shape)
    figure, axes = panels(len(maps), columns, size, right=0.85)
    for panel, (title, values) in zip(axes, maps.items(), strict=True):
        image = show(panel, values, title, cmap="RdBu_r", vmin=-limit, vmax=limit)
        if outlines:
            outline(panel, outlines[title], "black")
    color_bar(axes[0], image, label)
    return figure


def map_table(
    maps: Mapping[str, Mapping[str, Array]],
    label: str,
    outlines: Mapping[str, Mapping[str, Array]] | None = None,
    interpolation: str = "none",
) -> Figure:
    """Signed maps by row name and column name, with one limit for all."""
    columns = list(dict.fromkeys(column for row in maps.values() for column in row))
    limit = max(largest(values) for row in maps.values() for values in row.values())
    figure, axes = panels(len(maps) * len(columns), len(columns), (1.5, 1.5), right=0.85)
    cells = ((row, column) for row in maps for column in columns)
    for panel, (row, column) in zip(axes, cells, strict=True):
        if column not in maps[row]:
            panel.set_axis_off()
            continue
        limits = {"vmin": -limit, "vmax": limit, "interpolation": interpolation}
        image = show(panel, maps[row][column], f"{column}\n{row}", cmap="RdBu_r", **limits)
        if outlines:
            outline(panel, outlines[row][column], "black")
    color_bar(axes[0], image, label)
    return figure


def labelled_matrix(values: Array, names: Sequence[str], label: str) -> Figure:
    """A symmetric matrix of correlations, with its values written in."""
    side, margin = max(1.7, 0.36 * len(names)), min(3, 0.25 + 0.062 * max(map(len, names)))
    figure, (panel,) = panels(1, size=(side, side), left=margin, below=0.8 * margin, right=0.85)
    color_bar(panel, show(panel, values, cmap="RdBu_r", vmin=-1, vmax=1), label)
    panel.set_axis_on()
    panel.set_xticks(range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor")
    panel.set_yticks(range(len(names)), names)
    for row, col in np.argwhere(np.isfinite(values)):
        color = "white" if abs(values[row, col]) > 0.6 else "black"
        panel.text(col, row, f"{values[row, col]:.2f}", ha="center", va="center", size=7, c=color)
    return figure


def activation_maps(
    titles: Sequence[str], pictures: Sequence[Array], maps: Sequence[Array]
) -> Figure:
    """Each picture above its (rows, cols) responses."""
    figure, axes = panels(2 * len(maps), len(maps), (1.5, 1.5), right=0.85)
    for place, title in enumerate(titles):
        show(axes[place], pictures[place], title, interpolation="antialiased")
        limits = {"vmin": np.nanmin(np.asarray(maps)), "vmax": np.nanmax(np.asarray(maps))}
        image = show(axes[len(maps) + place], maps[place], cmap="viridis", **limits)
    color_bar(axes[-1], image, "response")
    return figure


def mosaic(tiles: Array, title: str) -> Figure:
    """(rows, cols, size, size, 3) pictures, laid out as their units are."""
    rows, cols, size = tiles.shape[:3]
    figure, (panel,) = panels(1, size=map_size((rows, cols), 7.5))
    show(panel, tiles.swapaxes(1, 2).reshape(rows * size, cols * size, 3), title)
    return figure


def outline(axes: Axes, region: Array, color: str) -> None:
    """A line along the edges of the cells in `region`."""
    padded = np.pad(np.ma.filled(region, False), 1)
    across = [((c - 1, r), (c, r)) for r, c in np.argwhere(np.diff(padded, axis=0))]
    down = [((c, r - 1), (c, r)) for r, c in np.argwhere(np.diff(padded, axis=1))]
    edges = np.array(across + down, dtype=float).reshape(-1, 2, 2) - 0.5
    # One broken line draws much faster than a line for each edge.
    line = np.concatenate([edges, np.full((len(edges), 1, 2), np.nan)], 1).reshape(-1, 2)
    # Around thousands of scattered units, a line of full width would hide the map.
    width = 0.6 / max(1, len(edges) / max(region.shape) / 12)
    axes.plot(*line.T, color=color, linewidth=width, scalex=False, scaley=False)


def _blend(colors: Array, strength: Array) -> Array:
    return np.clip(_GRAY + (colors - _GRAY) * strength[..., None], 0, 1)


def _color_key(under: Axes, names: Sequence[str], colors: Array, limit: float) -> None:
    # Drawn in inches from the map's lower left corner: axes of its own would be slow to make.
    inches = under.figure.dpi_scale_trans + ScaledTranslation(0, 0, BboxTransformTo(under.bbox))
    top, width = -0.06, 0.6
    bottom = top - _KEY_ROW * len(names)
    box = TransformedBbox(Bbox([[0, bottom], [width, top]]), inches)
    ramps = BboxImage(box, interpolation="nearest", clip_on=False)
    ramps.set_data(_blend(colors[:, None], np.linspace(0, 1, 32)[None]))
    under.add_artist(ramps)
    write = partial(under.text, transform=inches, size=7, va="center")
    for row, name in enumerate(names):
        write(width + 0.04, top - _KEY_ROW * (row + 0.5), name[:17] + "…" * (len(name) > 17))
    write(0, bottom - 0.09, "0")
    write(width, bottom - 0.09, f"≥{limit:.3g}", ha="right")
    write(0, bottom - 0.22, "lead in mean response")
