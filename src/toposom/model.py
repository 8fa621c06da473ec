"""A saved map: its checkpoint, and the module of backbone and codebook that it describes."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import nn
from torch.nn import functional

from toposom.backbones.backbone import Backbone, Tap
from toposom.backbones.saved import restore_backbone
from toposom.errors import InputError
from toposom.som.codebook import Codebook
from toposom.som.grid import Grid
from toposom.som.trace import Trace

FORMAT_VERSION = 1


class CorticalMap(nn.Module):
    """Takes RGB images in 0..1, (n, 3, h, w), to (n, rows, cols) responses, differentiably.

    Images of another size are shown as stimuli are: padded to a square with white, and resized.
    """

    def __init__(
        self, backbone: Backbone, tap: Tap, codebook: Codebook, normalize: bool = True
    ) -> None:
        super().__init__()
        self.backbone, self.tap, self.codebook = backbone, tap, codebook
        self.normalize = normalize

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        if images.ndim != 4 or images.shape[1] != 3 or not images.is_floating_point():
            raise InputError(
                f"Images must be floats in 0..1 of shape (n, 3, h, w), "
                f"not {images.dtype} of shape {tuple(images.shape)}."
            )
        (features,) = self.backbone(self._fitted(images), [self.tap], self.normalize)
        return self.codebook(features)

    def _fitted(self, images: torch.Tensor) -> torch.Tensor:
        preprocessing = self.backbone.preprocessing
        if images.shape[2:] == (preprocessing.size, preprocessing.size):
            return images
        tall, wide = (max(images.shape[2:]) - side for side in images.shape[2:])
        margins = (wide // 2, wide - wide // 2, tall // 2, tall - tall // 2)
        mode = "bilinear" if preprocessing.interpolation == "bilinear" else "bicubic"
        square = functional.pad(images, margins, value=1)
        return functional.interpolate(square, preprocessing.size, mode=mode, antialias=True)


@dataclass(frozen=True, eq=False)
class SavedMap:
    model: CorticalMap
    config: Mapping[str, Any]
    """Of the run that trained it. It is a record: nothing is built from it."""
    choices: dict[str, str]
    trace: Trace
    images_digest: str


def read_checkpoint(
    path: str | Path, weights: str | Path | None = None, readout: str | None = None
) -> SavedMap:
    path = Path(path).expanduser()
    path = path / "map.ckpt" if path.is_dir() else path
    checkpoint = _read_plain(path)
    try:
        saved, state = checkpoint["toposom"], checkpoint["state_dict"]
        grid = Grid(*saved["shape"])
        readout = readout or saved["readout"]
        codebook = Codebook(grid, state["codebook.weight"], state["codebook.mean"], readout)
        record = saved["config"], saved["choices"], Trace(**saved["trace"]), saved["images_digest"]
        normalize = saved["config"]["features"]["normalize_stimuli"]
    except (KeyError, TypeError) as error:
        raise InputError(f"{path} is not a whole toposom checkpoint ({error}).") from error
    model = CorticalMap(*restore_backbone(saved, weights=weights), codebook, normalize)
    return SavedMap(model.eval(), *record)


def load(
    path: str | Path, *, weights: str | Path | None = None, readout: str | None = None
) -> CorticalMap:
    """A run's backbone and map as one module, on the CPU.

    Args:
        path: A `map.ckpt`, or the run folder that holds it.
        weights: The backbone's weights file, if it has moved since training.
        readout: In place of the one that the map was trained with.
    """
    return read_checkpoint(path, weights, readout).model


def _read_plain(path: Path) -> dict[str, Any]:
    if not path.is_file():
        raise InputError(f"There is no checkpoint {path}. Give the path of a run's map.ckpt.")
    try:
        checkpoint = torch.load(path, map_location="cpu", weights_only=True)
        version = int(checkpoint["toposom"]["format_version"])
    except Exception as error:  # A damaged or foreign file fails in many ways inside torch.
        raise InputError(
            f"{path} is damaged, or is not a toposom checkpoint of plain tensors and values."
        ) from error
    if version > FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}. Upgrade toposom to open it.")
    return checkpoint
