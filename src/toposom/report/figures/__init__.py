"""A run's figures, made from its results alone."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from toposom.plots.canvas import Plot, render
from toposom.progress import progress
from toposom.report.figures import brain, contrasts, cortex, fit, images, motifs
from toposom.results import Results
from toposom.storage import write_bytes

MAKERS = (
    *(contrasts.preference, contrasts.selectivity, contrasts.properties),
    *(motifs.transfer, motifs.overlap, motifs.texforms, motifs.tripartite, cortex.cortex),
    *(fit.geometry, contrasts.topography),
    *(images.activation, images.atlas, images.synthesis, fit.training),
    *(brain.spatial_rsa, brain.center_bias, brain.searchlight),
)


@dataclass(frozen=True)
class FigureFile:
    name: str
    title: str
    caption: str
    path: Path
    """Of the PNG. The SVG is beside it."""


def standard_plots(results: Results) -> list[Plot]:
    """Those that the results allow, in the order of the report."""
    return [plot for make in MAKERS for plot in make(results)]


def draw_figures(plots: Sequence[Plot], folder: Path) -> list[FigureFile]:
    files = []
    for plot in progress(plots, "Drawing", "figure"):
        stem = re.sub(r'[/\\:*?"<>|]', "_", plot.name)
        for suffix, content in render(plot.draw).items():
            write_bytes(folder / f"{stem}.{suffix}", content)
        files.append(FigureFile(plot.name, plot.title, plot.caption, folder / f"{stem}.png"))
    return files
