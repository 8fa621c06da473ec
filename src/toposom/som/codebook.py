"""The map's tuning vectors, as a differentiable layer."""

import torch
from torch import nn
from torch.nn import functional

from toposom.errors import require_choice
from toposom.som.grid import Grid

READOUTS = ("centered", "dot", "cosine")


class Codebook(nn.Module):
    """Takes (n, features) to (n, rows, cols) responses.

    Attributes:
        weight: (units, features), row-major over the grid.
        mean: (features,), of the training images.
    """

    mean: torch.Tensor

    def __init__(
        self, grid: Grid, weight: torch.Tensor, mean: torch.Tensor, readout: str = "centered"
    ) -> None:
        super().__init__()
        require_choice("readout", readout, READOUTS)
        self.grid = grid
        self.readout = readout
        self.weight = nn.Parameter(weight)
        self.register_buffer("mean", mean)

    def forward(self, features: torch.Tensor, readout: str | None = None) -> torch.Tensor:
        readout = readout or self.readout
        require_choice("readout", readout, READOUTS)
        tuning = self.weight - self.mean if readout == "centered" else self.weight
        if readout == "cosine":
            features, tuning = functional.normalize(features, dim=-1), functional.normalize(tuning)
        return (features @ tuning.T).unflatten(-1, self.grid.shape)

    def extra_repr(self) -> str:
        return f"shape={self.grid.shape}, features={len(self.mean)}, readout={self.readout}"
