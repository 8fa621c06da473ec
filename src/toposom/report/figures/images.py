"""Figures that show images on the sheet."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from toposom.data.thumbnails import unpacked
from toposom.plots.canvas import Plot
from toposom.plots.maps import activation_maps, mosaic
from toposom.plots.raster import picture
from toposom.report.figures.sheets import pictured
from toposom.results import Results

IRREGULAR_TILES = 20


def activation(results: Results) -> Iterator[Plot]:
    if "activation/thumbnails" in results.arrays:
        titles = results.arrays["activation/images"].tolist()
        pictures = list(unpacked(results.arrays["activation/thumbnails"], len(titles)))
        maps = [pictured(results, each) for each in results.arrays["activation/responses"]]
        yield Plot(
            "activation",
            "Responses to single images",
            "Each image above the response of every unit of the sheet.",
            partial(activation_maps, titles, pictures, maps),
        )


def atlas(results: Results) -> Iterator[Plot]:
    if "atlas/thumbnails" in results.arrays and results.sheet:
        tile = results.arrays["atlas/tile"]
        tiles = unpacked(results.arrays["atlas/thumbnails"], tile.max() + 1)
        with_blank = np.concatenate([tiles, np.full_like(tiles[:1], 255)])
        places = np.ma.filled(picture(results.sheet, tile, IRREGULAR_TILES), -1)
        which = "At each unit's place" if results.sheet.shape else "For units spread over the sheet"
        yield Plot(
            "atlas",
            "Each unit's best image",
            f"{which}, the image of {results.arrays['atlas/set']} that gives it its highest "
            "response. Neighboring units often share one.",
            partial(mosaic, with_blank[places], ""),
        )


def synthesis(results: Results) -> Iterator[Plot]:
    if "synthesis/images" in results.arrays:
        yield Plot(
            "synthesis",
            "Synthesized preferred images",
            "For units spread evenly over the sheet, in their places, an image grown from noise "
            "to raise that unit's response. They show what a unit weighs, not real objects.",
            partial(mosaic, results.arrays["synthesis/images"], ""),
        )
