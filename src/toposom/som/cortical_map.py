"""A backbone and its map as one module."""

import torch
from torch import nn
from torch.nn import functional

from toposom.backbones.backbone import Backbone, Tap
from toposom.errors import InputError
from toposom.som.codebook import Codebook


class CorticalMap(nn.Module):
    """A network with a map on one of its layers, as `toposom.load` returns it.

    Images of another size are shown as stimuli are: padded to a square with white, and resized.

    Args:
        backbone: The frozen network.
        tap: The layer that the map was fitted to.
        codebook: The map.
        normalize: Whether images are normalized with the backbone's mean and deviation.
    """

    def __init__(
        self, backbone: Backbone, tap: Tap, codebook: Codebook, normalize: bool = True
    ) -> None:
        super().__init__()
        self.backbone, self.tap, self.codebook = backbone, tap, codebook
        self.normalize = normalize

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        """The map's response to images.

        Args:
            images: (n, 3, h, w) RGB values from 0 to 1.

        Returns:
            (n, rows, cols), differentiable with respect to the images.
        """
        return self.codebook(self.features(images))

    def features(self, images: torch.Tensor) -> torch.Tensor:
        """The backbone's features, which the codebook receives.

        Args:
            images: (n, 3, h, w) RGB values from 0 to 1.

        Returns:
            (n, features).
        """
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
