"""What would each unit most like to see? Figs. 7 and S9 of Doshi & Konkle."""

from functools import partial
from math import isqrt

import numpy as np
import torch
from torch.nn import functional

from toposom.analyses.atlas import best_images
from toposom.analyses.evidence import Evidence
from toposom.analyses.findings import Findings
from toposom.arrays import as_array, as_tensor
from toposom.plots.canvas import Plot
from toposom.plots.maps import mosaic
from toposom.synthesis import color_basis, synthesize

MOSAIC_PIXELS = 2240


def synthesis(
    evidence: Evidence, units: int | str = 25, steps: int = 128, batch_size: int = 25
) -> Findings:
    """`units` is `all`, or about how many to spread evenly over the sheet."""
    model, (height, width) = evidence.model, evidence.shape
    side = max(height, width) if units == "all" else isqrt(int(units))
    rows, cols = (
        np.unique(np.linspace(0, n - 1, side).round()).astype(int) for n in (height, width)
    )
    chosen = (rows[:, None] * width + cols).ravel()
    best = best_images(evidence)
    colors = color_basis(as_tensor(best.thumbnails(16)))
    size = min(model.backbone.preprocessing.size, MOSAIC_PIXELS // side)
    tiles, reached = [], []
    for batch in as_tensor(chosen).split(batch_size):
        images = synthesize(model, batch, colors, steps, seed=evidence.seed)
        with torch.no_grad():
            reached.append(as_array(model(images).flatten(1).cpu().gather(1, batch[:, None])))
        shrunk = functional.interpolate(images, size, mode="area")
        tiles.append(as_array((shrunk * 255).round().byte().permute(0, 2, 3, 1)))
    responses = np.concatenate(reached).ravel()
    pictures = np.concatenate(tiles).reshape(len(rows), len(cols), size, size, 3)
    findings = Findings(
        arrays={
            "synthesis/units": chosen,
            "synthesis/images": pictures,
            "synthesis/responses": responses,
            "synthesis/best_image_responses": best.responses[chosen],
        }
    )
    findings.add("synthesis/fraction_above_best_image", np.mean(responses > best.responses[chosen]))
    findings.plots.append(
        Plot(
            "synthesis",
            "Synthesized preferred images",
            "For units spread evenly over the sheet, in their places, an image grown from noise "
            "to raise that unit's response. They show what a unit weighs, not real objects.",
            partial(mosaic, pictures, ""),
        )
    )
    return findings
