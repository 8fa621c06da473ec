"""Figure layout, colors and rendering.

Panels have fixed sizes in inches: an automatic layout would draw every figure twice.
"""

import io
import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorizer import ColorizingArtist
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

DPI = 150
STYLE: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8.5,
    "axes.titley": 1.0,
    "axes.linewidth": 0.6,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 7,
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "image.interpolation": "none",
    "svg.fonttype": "none",
    # A $ in a label is a dollar sign.
    "text.parse_math": False,
}
UNDEFINED = "#555555"
_COLORS = {
    "animals": "#7b3294",
    "objects": "#1b8a3f",
    "big": "#1f63c6",
    "small": "#f08200",
    "big objects": "#1f63c6",
    "small objects": "#f08200",
    "big animals": "#5b1f86",
    "small animals": "#e05fb0",
    "faces": "#d62728",
    "bodies": "#e6b400",
    "people": "#e6b400",
    "scenes": "#0f9fb5",
    "characters": "#8c564b",
}
_SPARE = ("#1f63c6", "#f08200", "#1b8a3f", "#d62728", "#7b3294", "#8c564b", "#e05fb0", "#0f9fb5")
_NEUTRAL = "#333333"


@dataclass(frozen=True)
class Plot:
    """A figure that is drawn on demand.

    Attributes:
        name: Its file's name, and its key in the loggers after `figures/`.
        title: Its heading in the report.
        caption: How to read it.
        draw: Takes no arguments, and returns a Matplotlib figure.
    """

    name: str
    title: str
    caption: str
    draw: Callable[[], Figure]


def colors_of(names: Sequence[str]) -> list[str]:
    """The field's colors for conditions that have one, and other colors for the rest."""
    known = [_COLORS.get(name.lower()) for name in names]
    spare = [color for color in (*_SPARE, "#9a9a00", "#000000") if color not in known]
    chosen = []
    for name, color in zip(names, known, strict=True):
        if color is None and (name.startswith("not ") or name in ("neither", "difference")):
            color = _NEUTRAL
        elif color is None:
            color = spare.pop(0)
            spare.append(color)
        chosen.append(color)
    return chosen


def panels(
    count: int,
    columns: int = 4,
    size: tuple[float, float] = (1.7, 1.7),
    left: float = 0.15,
    below: float = 0.1,
    right: float = 0.15,
    **axes_options: Any,
) -> tuple[Figure, list[Axes]]:
    """`left` and `below` are each panel's margins, `right` the figure's, all in inches."""
    rows = -(-count // columns)
    columns = -(-count // rows)
    cell = (left + size[0], below + size[1] + 0.42)
    width, height = columns * cell[0] + right, rows * cell[1]
    figure = Figure((width, height))
    axes = []
    for place in range(count):
        row, column = divmod(place, columns)
        x, y = column * cell[0] + left, (rows - 1 - row) * cell[1] + below
        box = (x / width, y / height, size[0] / width, size[1] / height)
        axes.append(figure.add_axes(box, **axes_options))
    return figure, axes


def chart_panels(count: int, columns: int = 3, **options: Any) -> tuple[Figure, list[Axes]]:
    """Panels with room for axis labels."""
    margins: dict[str, Any] = {"size": (2.1, 1.6), "left": 0.65, "below": 0.48}
    figure, axes = panels(count, columns, **(margins | options))
    for panel in axes:
        panel.locator_params(nbins=5)
    return figure, axes


def map_size(shape: Sequence[int], longer: float = 1.7) -> tuple[float, float]:
    return max(1.2, longer * shape[1] / max(shape)), longer * shape[0] / max(shape)


def show(axes: Axes, picture: Any, title: str = "", **options: Any) -> ColorizingArtist:
    axes.set_axis_off()
    set_title(axes, title)
    if "cmap" in options:
        options["cmap"] = matplotlib.colormaps[options["cmap"]].with_extremes(bad=UNDEFINED)
    if np.ma.is_masked(picture):  # Beyond the edge of an irregular sheet.
        picture, options["alpha"] = picture.data, 1.0 - picture.mask
    return axes.imshow(picture, **options)


def set_title(axes: Axes, title: str) -> None:
    width = int(axes.bbox.width / axes.figure.dpi * 16)
    lines = [part for line in title.splitlines() for part in textwrap.wrap(line, width)]
    axes.set_title("\n".join(lines[:2]) + "…" * (len(lines) > 2), pad=4)


def color_bar(beside: Axes, image: ColorizingArtist, label: str) -> None:
    """At the right edge of the figure, which needs a right margin of 0.85 inches."""
    figure, box = beside.figure, beside.get_position(original=True)
    width, height = figure.bbox.width / figure.dpi, figure.bbox.height / figure.dpi
    tall = max(box.height, 0.8 / height)
    bar = figure.add_axes((1 - 0.73 / width, box.y1 - tall, 0.09 / width, tall))
    figure.colorbar(image, cax=bar, label=label, ticks=MaxNLocator(4))


def largest(values: Any) -> float:
    """A color limit: the largest magnitude, or 1 if there is none."""
    return float(np.abs(np.nan_to_num(np.asarray(values))).max(initial=0)) or 1.0


def render(draw: Callable[[], Figure]) -> dict[str, bytes]:
    """The figure as PNG and SVG, by suffix."""
    options: dict[str, dict[str, Any]] = {"png": {"pil_kwargs": {"compress_level": 3}}, "svg": {}}
    files = {}
    with matplotlib.rc_context(STYLE):
        figure = draw()
        for suffix, extra in options.items():
            content = io.BytesIO()
            figure.savefig(content, format=suffix, dpi=DPI, **extra)
            files[suffix] = content.getvalue()
    return files
