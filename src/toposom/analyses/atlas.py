"""Which image drives each unit most? Fig. S8 of Doshi & Konkle."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from PIL import ImageOps

from toposom.analyses.evidence import Evidence
from toposom.analyses.findings import Findings
from toposom.arrays import Array, as_array, as_tensor
from toposom.data.decoding import read_image
from toposom.data.image_set import ImageSet
from toposom.plots.canvas import Plot
from toposom.plots.maps import mosaic
from toposom.som.rows import blocks

ATLAS_PIXELS = 1120


@dataclass(frozen=True, eq=False)
class BestImages:
    images: ImageSet
    rows: Array
    """(units,): each unit's best image."""
    responses: Array

    def thumbnails(self, size: int) -> Array:
        """(units, size, size, 3)."""
        distinct, places = np.unique(self.rows, return_inverse=True)
        background = self.images.background
        decoded = (read_image(self.images.paths[row], background) for row in distinct)
        tiles = [np.asarray(ImageOps.pad(d, (size, size), color=background)) for d in decoded]
        return np.stack(tiles)[places]


@torch.no_grad()
def best_images(evidence: Evidence) -> BestImages:
    """Among the training images, or the first stimulus set where the run has none."""
    codebook = evidence.model.codebook
    shown = evidence.training or evidence.stimuli[evidence.first_set.name]
    assert shown.features is not None
    best = torch.full((codebook.grid.units,), -torch.inf, device=evidence.device)
    rows = torch.zeros_like(best, dtype=torch.long)
    for span, block in blocks(as_tensor(shown.features), evidence.device, len(best)):
        highest, row = codebook(block).flatten(1).max(0)
        best, rows = best.maximum(highest), torch.where(highest > best, row + span.start, rows)
    return BestImages(shown.images, as_array(rows), as_array(best))


def atlas(evidence: Evidence) -> Findings:
    best = best_images(evidence)
    tiles = best.thumbnails(min(128, max(8, ATLAS_PIXELS // max(evidence.shape))))
    plot = Plot(
        "atlas",
        "Each unit's best image",
        f"At each unit's place, the image of {best.images.name} that gives it its highest "
        "response. Neighboring units often share one.",
        partial(mosaic, tiles.reshape(*evidence.shape, *tiles.shape[1:]), ""),
    )
    names = np.array(best.images.files)[best.rows].reshape(evidence.shape)
    return Findings(arrays={"atlas/best_image": names}, plots=[plot])
