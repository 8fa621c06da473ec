"""How does the sheet respond to one image? Fig. 1B of Doshi & Konkle."""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from toposom.analyses.evidence import Evidence, groups_of
from toposom.analyses.findings import Findings
from toposom.arrays import as_array
from toposom.data.decoding import WHITE, read_image
from toposom.plots.canvas import Plot
from toposom.plots.maps import activation_maps

EXAMPLES = 4


def activation(evidence: Evidence, image: str | None = None) -> Findings:
    """`image` is any file. Without it, one image from each group of the first stimulus set."""
    whole = evidence.model.backbone.preprocessing.stimulus
    if image is not None:
        path = Path(image).expanduser()
        titles, pictures = [path.name], [whole(read_image(path), WHITE)]
        with torch.no_grad():
            responses = evidence.model(pictures[0][None].to(evidence.device) / 255)
    else:
        images = evidence.first_set
        rows = np.sort(np.unique(groups_of(images), return_index=True)[1])[:EXAMPLES].tolist()
        titles = [images.paths[row].name for row in rows]
        decoded = (read_image(images.paths[row], images.background) for row in rows)
        pictures = [whole(picture, images.background) for picture in decoded]
        responses = evidence.responses(images.name)[rows]
    maps = as_array(responses).reshape(-1, *evidence.shape)
    plot = Plot(
        "activation",
        "Responses to single images",
        "Each image, as the network saw it, above the response of every unit of the sheet.",
        partial(activation_maps, titles, [as_array(p.permute(1, 2, 0)) for p in pictures], maps),
    )
    arrays = {"activation/responses": maps, "activation/images": np.array(titles)}
    return Findings(arrays=arrays, plots=[plot])
