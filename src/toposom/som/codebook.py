"""The map's tuning vectors, as a differentiable layer."""

from typing import Any, Literal, TypeAlias, get_args

import torch
from torch import nn
from torch.nn import functional

from toposom.arrays import Array, Values, as_array, as_tensor
from toposom.errors import InputError, require_choice
from toposom.precision import exact_float32
from toposom.som.grid import Grid
from toposom.som.quality import Quality, best_units, quality_of
from toposom.som.rows import feature_rows, require_finite

Readout: TypeAlias = Literal["centered", "dot", "cosine"]


class Codebook(nn.Module):
    """A fitted map. Its methods take (images, features) as a tensor or a NumPy array.

    Attributes:
        weight: (units, features), row by row over the grid.
        mean: (features,), of the training images.
        grid: Its `shape` is (rows, cols).
        readout: `centered` is x·(w − mean), `dot` is x·w, and `cosine` their cosine.
    """

    mean: torch.Tensor

    def __init__(
        self, grid: Grid, weight: torch.Tensor, mean: torch.Tensor, readout: str = "centered"
    ) -> None:
        super().__init__()
        require_choice("readout", readout, get_args(Readout))
        self.grid = grid
        self.readout = readout
        self.weight = nn.Parameter(weight)
        self.register_buffer("mean", mean)

    def forward(self, features: Values, readout: str | None = None) -> Any:
        """(images, rows, cols) responses: differentiable for a tensor, and NumPy for NumPy."""
        if not isinstance(features, torch.Tensor):
            with torch.no_grad():
                return as_array(self(as_tensor(features).to(self.weight), readout))
        readout = readout or self.readout
        require_choice("readout", readout, get_args(Readout))
        self._require_width(features)
        features = features.to(self.weight.dtype)
        tuning = self.weight - self.mean if readout == "centered" else self.weight
        if readout == "cosine":
            features, tuning = functional.normalize(features, dim=-1), functional.normalize(tuning)
        return (features @ tuning.T).unflatten(-1, self.grid.shape)

    @exact_float32()
    def winners(self, features: Values) -> Array:
        """(images,): each one's best-matching unit. `divmod(unit, cols)` is its row and column."""
        return as_array(best_units(self.weight.detach(), self.checked(features), self.mean))[:, 0]

    def quantization_error(self, features: Values) -> float:
        """The mean Euclidean distance from an image to its best-matching unit."""
        return self.quality(features).quantization_error

    def topographic_error(self, features: Values) -> float:
        """The share of images whose two best units are not neighbors, diagonals included."""
        return self.quality(features).topographic_error

    @exact_float32()
    def quality(self, features: Values) -> Quality:
        """Both errors at once."""
        return quality_of(self.grid, self.weight.detach(), self.checked(features), self.mean)

    def checked(self, features: Values) -> torch.Tensor:
        """The features as a tensor, unless their width is wrong or they are not finite."""
        rows = feature_rows(torch.atleast_2d(as_tensor(features)))
        self._require_width(rows)
        require_finite(rows)
        return rows

    def _require_width(self, features: torch.Tensor) -> None:
        if features.shape[-1] != len(self.mean):
            raise InputError(
                f"The map takes (images, {len(self.mean)}) features, not {tuple(features.shape)}."
            )

    def extra_repr(self) -> str:
        return f"shape={self.grid.shape}, features={len(self.mean)}, readout={self.readout}"
