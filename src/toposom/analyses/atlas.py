"""Which image drives each unit most? Fig. S8 of Doshi & Konkle."""

from dataclasses import dataclass

import numpy as np
import torch

from toposom.analyses.evidence import Evidence, needs
from toposom.analyses.findings import Findings, Skipped
from toposom.arrays import Array, as_array, as_tensor
from toposom.data.image_set import ImageSet
from toposom.data.thumbnails import packed, thumbnails
from toposom.som.rows import blocks

ATLAS_PIXELS = 1120


@dataclass(frozen=True, eq=False)
class BestImages:
    images: ImageSet
    rows: Array
    """(units,): each unit's best image."""
    responses: Array

    def thumbnails(self, rows: Array, size: int) -> Array:
        """(rows, size, size, 3)."""
        return thumbnails([self.images.paths[row] for row in rows], self.images.background, size)


@torch.no_grad()
def best_images(evidence: Evidence) -> BestImages:
    """Among the training images, or the first stimulus set where the run has none."""
    if evidence.training is None or evidence.training.features is None:
        images = evidence.first_set
        if not images.has_files:
            raise Skipped(f"it needs the image files of {images.name}")
        best, rows = evidence.responses(images.name).max(0)
        return BestImages(images, as_array(rows), as_array(best))
    best = torch.full((evidence.sheet.units,), -torch.inf, device=evidence.device)
    rows = torch.zeros_like(best, dtype=torch.long)
    for span, block in blocks(as_tensor(evidence.training.features), evidence.device, len(best)):
        highest, row = evidence.codebook(block).flatten(1).max(0)
        best, rows = best.maximum(highest), torch.where(highest > best, row + span.start, rows)
    return BestImages(evidence.training.images, as_array(rows), as_array(best))


@needs("sheet")
def atlas(evidence: Evidence) -> Findings:
    best, sheet = best_images(evidence), evidence.sheet
    distinct, tile = np.unique(best.rows, return_inverse=True)
    size = min(128, max(8, ATLAS_PIXELS // max(sheet.shape or (20, 20))))
    findings = Findings()
    findings.about("atlas").keep(
        best_image=sheet.shaped(np.array(best.images.files)[best.rows]),
        set=np.array(best.images.name),
        tile=sheet.shaped(tile),
        thumbnails=packed(best.thumbnails(distinct, size)),
    )
    return findings
