"""A run's figures, made from its results alone."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from toposom.errors import InputError, listed
from toposom.plots.canvas import Plot, render_all
from toposom.plots.style import unwritable
from toposom.report.figures import brain, contrasts, cortex, fit, images, motifs
from toposom.results import Results
from toposom.utils.progress import log, progress
from toposom.utils.storage import write_bytes

MAKERS = {
    "lead": [contrasts.overview],
    "finetune": [fit.finetuning],
    "preference": [contrasts.preference, images.atlas, images.activation, images.synthesis],
    "selectivity": [
        contrasts.selectivity,
        contrasts.profiles,
        contrasts.properties,
        motifs.transfer,
    ],
    "motifs": [motifs.overlap, motifs.texforms, motifs.tripartite],
    "brain": [cortex.cortex, brain.searchlight, brain.spatial_rsa, brain.center_bias],
    "fit": [contrasts.topography, fit.geometry, fit.training],
}
"""By section of the report."""


@dataclass(frozen=True)
class FigureFile:
    name: str
    title: str
    caption: str
    path: Path
    """Of the PNG. The other formats are beside it."""
    section: str = ""


def standard_plots(results: Results, is_incomplete: bool = False) -> list[Plot]:
    """Those that the results allow, in the order of the report. Each `draw` also takes `into`.

    Results that are `is_incomplete`, as format 1 is, may lack what a figure needs.
    """
    plots: list[Plot] = []
    for section, makers in MAKERS.items():
        for make in makers:
            with suppress(*((KeyError, InputError) if is_incomplete else ())):
                plots += [replace(plot, section=section) for plot in make(results)]
    return plots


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
