"""A run's figures, made from its results alone."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from toposom.benchmarks import built_in
from toposom.errors import InputError, listed
from toposom.plots.canvas import Plot
from toposom.plots.second_process import render_all
from toposom.plots.style import unwritable
from toposom.results import Results
from toposom.utils.progress import log, progress
from toposom.utils.storage import write_bytes


@dataclass(frozen=True)
class FigureFile:
    name: str
    title: str
    caption: str
    path: Path
    """Of the PNG. The other formats are beside it."""
    section: str = ""


def standard_plots(results: Results) -> list[Plot]:
    """Those that the results allow, in the order of the report. Each `draw` also takes `into`."""
    plots: list[Plot] = []
    for analysis in built_in():
        for make in analysis.figures:
            # A run that is known to miss some of its data may not have what a figure needs.
            with suppress(*((KeyError, InputError) if results.missing else ())):
                plots += [replace(p, section=p.section or analysis.section) for p in make(results)]
    return sorted(plots, key=lambda plot: plot.section != "lead")


def file_stem(name: str) -> str:
    return re.sub(r'[/\\:*?"<>|]', "_", name)


def draw_figures(plots: Sequence[Plot], folder: Path) -> list[FigureFile]:
    """Writes each as PNG, SVG and any `savefig.format` of Matplotlib's settings."""
    paths, letters = [folder / f"{file_stem(plot.name)}.png" for plot in plots], set[str]()
    rendered = render_all([plot.draw for plot in plots])
    for number, files in progress(rendered, "Drawing", "figure", total=len(plots)):
        letters.update(unwritable(files["svg"].decode()))
        for suffix, content in files.items():
            write_bytes(paths[number].with_suffix(f".{suffix}"), content)
    if letters:
        log.warning(
            f"No installed font has {listed(sorted(letters), 4)}, so PNG and PDF figures show "
            "boxes. Install one, such as Noto Sans CJK, and run `toposom report`."
        )
    return [
        FigureFile(plot.name, plot.title, plot.caption, path, plot.section)
        for plot, path in zip(plots, paths, strict=True)
    ]
