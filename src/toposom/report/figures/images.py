"""Figures that show images on the sheet."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from toposom.data.thumbnails import decoded, unpacked
from toposom.plots.canvas import Plot
from toposom.plots.maps import activation_maps, mosaic
from toposom.plots.style import words
from toposom.report.figures.sheets import pictured
from toposom.results import Results
from toposom.utils.arrays import Array


def activation(results: Results) -> Iterator[Plot]:
    if "activation/webp" in results.arrays:
        titles = results.arrays["activation/images"].tolist()
        pictures = _pictures(results, "activation")
        maps = [pictured(results, each) for each in results.arrays["activation/responses"]]
        yield Plot(
            "activation",
            "Responses to single images",
            "Each image above the response of every unit of the sheet.",
            partial(activation_maps, titles, pictures, maps),
        )


def atlas(results: Results) -> Iterator[Plot]:
    if "atlas/webp" in results.arrays and results.sheet:
        tile, tiles = results.arrays["atlas/tile"], _pictures(results, "atlas")
        with_blank = np.stack([*tiles, np.full_like(tiles[0], 255)])
        is_whole = tile.shape == results.sheet.shape
        which = "At each unit's place" if is_whole else "For units spread over the sheet"
        yield Plot(
            "atlas",
            "Each unit's best image",
            f"{which}, the image of {words(str(results.arrays['atlas/set']))} that gives it its "
            "highest response. Neighboring units often share one.",
            partial(mosaic, with_blank[tile]),
        )


def synthesis(results: Results) -> Iterator[Plot]:
    if "synthesis/images" in results.arrays:
        yield Plot(
            "synthesis",
            "Synthesized preferred images",
            "For units spread evenly over the sheet, in their places, an image grown from noise "
            "to raise that unit's response. They show what a unit weighs, not real objects.",
            partial(mosaic, results.arrays["synthesis/images"]),
        )


def _pictures(results: Results, prefix: str) -> list[Array]:
    return [np.asarray(decoded(file)) for file in unpacked(results.arrays[f"{prefix}/webp"])]
