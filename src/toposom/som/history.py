"""What is kept of a fit's course, small enough to live in its checkpoint."""

from dataclasses import asdict, dataclass, field

import torch

from toposom.som.codebook import Codebook
from toposom.som.initialization import principal_axes
from toposom.som.quality import Quality
from toposom.som.rows import random_stream


@dataclass
class FitHistory:
    axes: torch.Tensor
    """(features, 3): the first principal components."""
    cloud: torch.Tensor
    """(images, 3): a sample of the training images along them."""
    sheets: dict[int, torch.Tensor] = field(default_factory=dict)
    """(rows, cols, 3) after some numbers of epochs."""
    errors: list[dict[str, float]] = field(default_factory=list)
    """After 0, 1, 2, ... epochs, on a fixed sample."""
    final_errors: dict[str, float] = field(default_factory=dict)
    """On all training images, and as val_... on any validation images."""

    @classmethod
    def begin(cls, codebook: Codebook, images: torch.Tensor, seed: int) -> "FitHistory":
        sample = images - codebook.mean
        axes, _ = principal_axes(sample, 3, random_stream(seed, "cloud"), spare=5, passes=3)
        axes = torch.nn.functional.pad(axes, (0, 3 - axes.shape[1]))
        return cls(axes.cpu(), (sample @ axes).cpu())

    @torch.no_grad()
    def add(self, codebook: Codebook, quality: Quality, total_epochs: int) -> None:
        """The state at the start, or after one more epoch. The sheet is kept at four stages."""
        done = len(self.errors)
        self.errors.append(asdict(quality))
        if done in (0, max(1, total_epochs // 4), total_epochs * 3 // 5, total_epochs):
            axes = self.axes.to(codebook.mean.device)
            sheet = codebook.weight @ axes - codebook.mean @ axes
            self.sheets[done] = sheet.view(*codebook.grid.shape, 3).cpu()
