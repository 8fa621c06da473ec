"""How an image reaches a network. It travels with the weights."""

from dataclasses import dataclass

import torch
from PIL import Image
from torchvision.transforms import InterpolationMode
from torchvision.transforms import functional as transforms


@dataclass(frozen=True)
class Preprocessing:
    """The defaults are the usual ImageNet evaluation transform."""

    size: int = 224
    resize: int = 256
    squash: bool = False
    """Resize both sides to `resize`, not just the shorter."""
    interpolation: str = "bilinear"
    mean: tuple[float, ...] = (0.485, 0.456, 0.406)
    std: tuple[float, ...] = (0.229, 0.224, 0.225)

    def photo(self, image: Image.Image) -> torch.Tensor:
        """Resized and center-cropped, as (3, size, size) bytes."""
        resized = self._resized(image, [self.resize] * (2 if self.squash else 1))
        return transforms.pil_to_tensor(transforms.center_crop(resized, [self.size, self.size]))

    def stimulus(self, image: Image.Image, background: tuple[int, int, int]) -> torch.Tensor:
        """Padded to a square and resized, never cropped, as (3, size, size) bytes."""
        side = max(image.size)
        square = Image.new("RGB", (side, side), background)
        square.paste(image, ((side - image.width) // 2, (side - image.height) // 2))
        return transforms.pil_to_tensor(self._resized(square, [self.size, self.size]))

    def _resized(self, image: Image.Image, size: list[int]) -> Image.Image:
        return transforms.resize(image, size, InterpolationMode(self.interpolation))
