"""A backbone and its map as one module, and that module from a checkpoint."""

from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from toposom.backbones.backbone import Backbone, Tap
from toposom.backbones.saved import restore_backbone
from toposom.checkpoint import read_checkpoint
from toposom.errors import InputError
from toposom.som.codebook import Codebook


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
        return self.codebook(self.features(images))

    def features(self, images: torch.Tensor) -> torch.Tensor:
        """(n, features): what the codebook receives."""
        if images.ndim != 4 or images.shape[1] != 3 or not images.is_floating_point():
            raise InputError(
                f"Images must be floats in 0..1 of shape (n, 3, h, w), "
                f"not {images.dtype} of shape {tuple(images.shape)}."
            )
        (features,) = self.backbone(self._fitted(images), [self.tap], self.normalize)
        return features

    def _fitted(self, images: torch.Tensor) -> torch.Tensor:
        preprocessing = self.backbone.preprocessing
        if images.shape[2:] == (preprocessing.size, preprocessing.size):
            return images
        tall, wide = (max(images.shape[2:]) - side for side in images.shape[2:])
        margins = (wide // 2, wide - wide // 2, tall // 2, tall - tall // 2)
        mode = "bilinear" if preprocessing.interpolation == "bilinear" else "bicubic"
        square = functional.pad(images, margins, value=1)
        return functional.interpolate(square, preprocessing.size, mode=mode, antialias=True)


def load(
    path: str | Path,
    *,
    weights: str | Path | None = None,
    readout: str | None = None,
    backbone: nn.Module | None = None,
    url: str | None = None,
) -> CorticalMap | Codebook:
    """A saved map as a differentiable module, on the CPU.

    Args:
        path: A run folder, its `map.ckpt`, or a checkpoint that your own Trainer saved.
        weights: The backbone's weights file, if it has moved since training.
        readout: In place of the one that the map was trained with.
        backbone: Your own network, if the map was fitted to one. A checkpoint never names code.
        url: Where to download the backbone's weights, if they are not a preset's.

    Returns:
        Backbone and map, from (n, 3, h, w) images in 0..1 to (n, rows, cols) responses. If the
        map was fitted to features alone, its Codebook, which takes (n, features).
    """
    saved = read_checkpoint(path, readout)
    if saved.backbone is None:
        if any(each is not None for each in (weights, backbone, url)):
            raise InputError(f"{path} was fitted to features alone, so it takes no backbone.")
        return saved.codebook
    restored = restore_backbone(saved.backbone, weights=weights, url=url, module=backbone)
    return CorticalMap(*restored, saved.codebook, saved.normalize).eval()
