"""Figure layout, colors and rendering.

Panels have fixed sizes in inches: an automatic layout would draw every figure twice.
"""

import io
import textwrap
import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import matplotlib
import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colorizer import ColorizingArtist
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.ticker import MaxNLocator

from toposom.errors import InputError
from toposom.plots.style import add_fallback_fonts, breadth, shortened, styled, text_scale

Target: TypeAlias = Figure | Axes | Sequence[Axes] | np.ndarray | None
"""Where to draw: a new figure, an empty one, axes to fill, or axes for each panel."""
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
_NEUTRAL = "#606060"


@dataclass(frozen=True)
class Plot:
    """A figure that is drawn on demand.

    Attributes:
        name: Its file's name, and its key in the loggers after `figures/`.
        title: Its heading in the report.
        caption: How to read it.
        draw: Takes no arguments, and returns a Matplotlib figure.
        section: The part of the report that shows it; by default that of your own analyses.
    """

    name: str
    title: str
    caption: str
    draw: Callable[[], Figure]
    section: str = ""


def colors_of(names: Sequence[str]) -> list[str]:
    """The field's colors for conditions that have one, and other colors for the rest."""
    known = [_COLORS.get(name.lower()) for name in names]
    spare = [color for color in (*_SPARE, "#9a9a00", "#000000") if color not in known]
    chosen = []
    for name, color in zip(names, known, strict=True):
        if color is None and (name.startswith("not ") or name in ("the others", "difference")):
            color = _NEUTRAL
        elif color is None:
            color = spare.pop(0)
            spare.append(color)
        chosen.append(color)
    return chosen


def placed(
    size: tuple[float, float], boxes: Sequence[Sequence[float]], into: Target = None
) -> tuple[Figure, list[Axes]]:
    """Axes for (left, bottom, width, height) `boxes` on a page of `size`, all in inches."""
    shares: Any = np.divide(boxes, [*size, *size]).tolist()
    if into is None or isinstance(into, Figure):
        figure = into or Figure()
        figure.set_layout_engine("none")
        figure.set_size_inches(np.multiply(size, text_scale()).tolist())
        return figure, [figure.add_axes(share) for share in shares]
    axes = list(np.ravel(np.array(into, dtype=object)))
    if len(axes) == 1 < len(boxes):
        host = axes[0]
        host.set_axis_off()
        _shrink_text(min(host.bbox.size / host.figure.dpi / size) / text_scale())
        axes = [host.inset_axes(share) for share in shares]
    if len(axes) < len(boxes):
        raise InputError(f"This figure has {len(boxes)} panels. Give as many axes, or one for all.")
    return axes[0].get_figure(root=True), axes[: len(boxes)]


def _shrink_text(factor: float) -> None:
    """For the rest of this figure, since every figure is drawn within `styled`."""
    settings: Any = matplotlib.rcParams
    for key in settings.find_all(r"^font\.size|(title|label|font)size$|labelpad|major\.(size|pad)"):
        if isinstance(settings[key], float):
            settings[key] *= min(1, factor)


def panels(
    count: int,
    columns: int = 4,
    size: tuple[float, float] = (1.7, 1.7),
    left: float = 0.15,
    below: float = 0.1,
    right: float = 0.15,
    into: Target = None,
) -> tuple[Figure, list[Axes]]:
    """`left` and `below` are each panel's margins, `right` the figure's, all in inches."""
    rows = -(-count // columns)
    columns = -(-count // rows)
    cell = (left + size[0], below + size[1] + 0.42)
    places = (divmod(place, columns) for place in range(count))
    boxes = [(c * cell[0] + left, (rows - 1 - r) * cell[1] + below, *size) for r, c in places]
    return placed((columns * cell[0] + right, rows * cell[1]), boxes, into)


def chart_panels(count: int, columns: int = 3, **options: Any) -> tuple[Figure, list[Axes]]:
    """Panels with room for axis labels."""
    margins: dict[str, Any] = {"size": (2.1, 1.6), "left": 0.65, "below": 0.48}
    figure, axes = panels(count, columns, **(margins | options))
    for panel in axes:
        panel.locator_params(nbins=5)
    return figure, axes


def row_ends(axes: Sequence[Axes]) -> list[Axes]:
    """The panels that have none to their right."""
    lefts = [place_of(panel)[0] for panel in axes]
    return [a for a, x, after in zip(axes, lefts, [*lefts[1:], 0], strict=True) if after <= x]


def place_of(panel: Axes) -> tuple[float, float]:
    """Its left edge and width in inches. An inset learns its place only when it is drawn."""
    locator: Any = panel.get_axes_locator()
    box = locator(panel, None) if locator else panel.get_position(original=True)
    inches = panel.figure.bbox.width / panel.figure.dpi
    return box.x0 * inches, box.width * inches


def letters_across(panel: Axes) -> int:
    return max(6, int(place_of(panel)[1] * 16 / text_scale()))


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
    """In two lines at most, neither wider than the panel."""
    most, lines = letters_across(axes), title.splitlines()
    if len(lines) == 1:
        first, *rest = textwrap.wrap(title, max(1, most * len(title) // breadth(title))) or [""]
        lines = [first, " ".join(rest)] if rest else [first]
    axes.set_title("\n".join(shortened(line, most) for line in lines[:2]), pad=4)


def color_bar(axes: Sequence[Axes], image: ColorizingArtist, label: str) -> None:
    """After the first row of `axes`. The figure needs a right margin of 0.85 inches."""
    beside = row_ends(axes)[0]
    inch = text_scale() / place_of(beside)[1]
    bar = beside.inset_axes((1 + 0.12 * inch, 0, 0.09 * inch, 1))
    beside.figure.colorbar(image, cax=bar, label=label, ticks=MaxNLocator(4))


def largest(values: Any) -> float:
    """A color limit: the largest magnitude, or 1 if there is none."""
    return float(np.abs(np.nan_to_num(np.asarray(values))).max(initial=0)) or 1.0


def finished(figure: Figure) -> Figure:
    """Call it within `styled`: ticks that are made later would not have the style."""
    add_fallback_fonts(_texts(figure))
    return figure


def _texts(artist: Artist) -> Iterator[Text]:
    """Unlike `findobj`, this makes no ticks for the hidden axes of a map."""
    if isinstance(artist, Text):
        yield artist
    for child in artist.get_children():
        if not isinstance(child, Axis) or child.axes.axison:
            yield from _texts(child)


def render(draw: Callable[[], Figure]) -> dict[str, bytes]:
    """The figure as PNG, SVG and the `savefig.format` of Matplotlib's settings, by suffix."""
    files = {}
    with styled(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # The caller says it once.
        figure = finished(draw())
        for suffix in dict.fromkeys(["png", "svg", matplotlib.rcParams["savefig.format"]]):
            content = io.BytesIO()
            options: Any = {"pil_kwargs": {"compress_level": 1}} if suffix == "png" else {}
            figure.savefig(content, format=suffix, **options)
            files[suffix] = content.getvalue()
    return files


def render_all(draws: Sequence[Callable[[], Figure]]) -> Iterator[tuple[int, dict[str, bytes]]]:
    """The number of each figure, with the files that `render` gives for it."""
    return enumerate(map(render, draws))
