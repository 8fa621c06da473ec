"""The sheet on which units lie. Units are numbered row by row."""

from dataclasses import dataclass

import torch

from toposom.errors import InputError


@dataclass(frozen=True)
class Grid:
    rows: int
    cols: int

    def __post_init__(self) -> None:
        if self.units < 2:
            raise InputError("A map needs at least 2 units.")

    @classmethod
    def with_aspect(cls, units: int, aspect: float) -> "Grid":
        """About `units` units, `aspect` times as wide as tall, in at least two rows."""
        rows = max(2, round((units / aspect) ** 0.5))
        return cls(rows, max(rows, round(units / rows)))

    @property
    def shape(self) -> tuple[int, int]:
        return self.rows, self.cols

    @property
    def units(self) -> int:
        return self.rows * self.cols

    def coordinates(self) -> torch.Tensor:
        """(units, 2): each unit's row and column."""
        return torch.cartesian_prod(torch.arange(self.rows), torch.arange(self.cols))


class Neighborhood:
    """The kernel exp(−d²/2σ²), kept as a factor for rows and one for columns."""

    def __init__(self, grid: Grid, sigma: float, device: torch.device) -> None:
        self.grid = grid
        # The floor keeps every weighted mean defined, and products clear of slow denormals.
        self.rows, self.cols = (
            _gaussian(side, sigma).clamp_min(1e-140).to(device) for side in grid.shape
        )
        row, col = grid.coordinates().to(device).T
        self._row_factors = torch.where(self.rows < 1e-10, 0, self.rows).float()[row, :, None]
        self._col_factors = torch.where(self.cols < 1e-10, 0, self.cols).float()[col, None, :]

    def around(self, winners: torch.Tensor) -> torch.Tensor:
        """(winners, units): the kernel centered on each winner."""
        rows = self._row_factors.index_select(0, winners)
        return (rows * self._col_factors.index_select(0, winners)).flatten(1)

    def smooth(self, values: torch.Tensor) -> torch.Tensor:
        """Kernel-weighted sums of (units, k) values, in float64."""
        down = self.rows @ values.double().reshape(self.grid.rows, -1)
        return (self.cols @ down.view(*self.grid.shape, -1)).view(values.shape)


def _gaussian(side: int, sigma: float) -> torch.Tensor:
    places = torch.arange(side, dtype=torch.float64)
    return torch.exp(-((places[:, None] - places) ** 2) / (2 * sigma**2))
