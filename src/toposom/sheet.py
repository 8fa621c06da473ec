"""Where a model's units lie: on a grid, or anywhere in a plane."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, KDTree

from toposom.arrays import Array
from toposom.errors import InputError, listed

NEIGHBOR_RADIUS = 1.5
"""In spacings. On a square grid, the 8 neighbors."""
SITE_RADIUS = 0.1
"""In spacings. Units this close lie at one site."""
CLEARANCE, LONGEST_LINK = 0.2, 4.5
"""Of two adjoining sites' distance, and of either's distance from its second nearest site."""
ROUNDING = 1e-3
"""In spacings. Distances that differ by less are equal, whatever the positions' precision."""


@dataclass(frozen=True, eq=False)
class Sheet:
    """Unit positions in any unit of length. No measure depends on that unit or on rotation.

    Measures see only the live units, in order. `shaped` puts their values back in place.

    Attributes:
        positions: (all units, 2). Figures run the first column down and the second across.
        live: (all units,), false for a unit that never responds.
        shape: (rows, cols), if the units fill a grid row by row.
    """

    positions: Array
    live: Array
    shape: tuple[int, int] | None = None

    @classmethod
    def grid(cls, rows: int, cols: int) -> "Sheet":
        """Units numbered row by row, 1 apart."""
        positions = np.indices((rows, cols), dtype=float).reshape(2, -1).T
        return cls(positions, np.ones(rows * cols, dtype=bool), (rows, cols))

    @classmethod
    def at(cls, positions: Any) -> "Sheet":
        """A sheet of units at (units, 2) `positions`, which may be irregular or coincide."""
        places = np.asarray(positions)
        if places.dtype.kind not in "fiu" or places.ndim != 2 or places.shape[1] != 2:
            raise InputError(
                f"Positions must be numbers of shape (units, 2), not {places.dtype} of shape "
                f"{places.shape}. Flatten a surface or volume to two dimensions first."
            )
        if len(lost := np.flatnonzero(~np.isfinite(places).all(1))):
            raise InputError(
                f"Unit(s) {listed(lost)} have no finite position. "
                "Give them one, or remove them from the positions and the responses."
            )
        if len(np.unique(places, axis=0)) < 2:
            raise InputError("A sheet needs units at two or more different positions.")
        places = places.astype(float)
        return cls(places, np.ones(len(places), dtype=bool), _grid_shape(places))

    @property
    def units(self) -> int:
        """The number of live units."""
        return int(self.live.sum())

    @cached_property
    def spacing(self) -> float:
        """The shortest step with which a walk from unit to unit reaches over a third of them.

        That is the pitch of a grid. Unlike the distance to the nearest unit, it does not shrink
        where units coincide, and unlike a density it does not grow with gaps between parts.
        """
        pairs, lengths = self._edges
        steps = np.unique(lengths[lengths > 0])
        low, high = 0, len(steps) - 1
        while low < high:
            middle = (low + high) // 2
            groups = _components(pairs[lengths <= steps[middle]], self.units)
            reaches = np.bincount(groups).max() > self.units / 3
            low, high = (low, middle) if reaches else (middle + 1, high)
        return float(steps[low])

    @cached_property
    def coordinates(self) -> Array:
        """(units, 2), in spacings from the sheet's corner."""
        return (self.positions[self.live] - self.positions.min(0)) / self.spacing

    @cached_property
    def sites(self) -> Array:
        """(units,): a number that units share if they coincide, or nearly."""
        pairs, lengths = self._edges
        return _components(pairs[lengths <= SITE_RADIUS * self.spacing], self.units)

    @cached_property
    def centers(self) -> Array:
        """(sites, 2), as `coordinates`."""
        return group_means(self.coordinates, self.sites)

    def windows(self, radius: float) -> list[Array]:
        """For each site, the units within `radius` spacings of it."""
        tree = KDTree(self.coordinates)
        near = tree.query_ball_point(self.centers, radius + ROUNDING, return_sorted=True)
        return [np.array(units, dtype=int) for units in near]

    def neighbor_sums(self, values: Array) -> Array:
        """(units,): for each unit, the sum of (units,) `values` over its neighbors."""
        sites, links = self.sites, self._links
        totals = np.bincount(sites, values)
        return (totals + links @ totals)[sites] - values

    def regions(self, chosen: Array) -> list[Array]:
        """The connected groups among the (units,) mask, as unit numbers, the largest first."""
        sites, links = self.sites, self._links
        units = np.flatnonzero(chosen)
        if not len(units):
            return []
        used, place = np.unique(sites[units], return_inverse=True)
        group = connected_components(links[used][:, used], directed=False)[1][place]
        ends = np.cumsum(np.bincount(group))[:-1]
        return sorted(
            np.split(units[np.argsort(group, kind="stable")], ends), key=len, reverse=True
        )

    def cells(self, most: int) -> Array:
        """(units,): each unit's cell, of at most `most` compact ones that cover the sheet."""
        if self.units <= most:
            return np.arange(self.units)
        cell, nearest = np.zeros(self.units, dtype=int), np.full(self.units, np.inf)
        for number in range(most):
            farthest = np.argmax(nearest >= nearest.max() - ROUNDING)
            distance = np.hypot(*(self.coordinates - self.coordinates[farthest]).T)
            nearer = distance < nearest - ROUNDING
            cell[nearer], nearest[nearer] = number, distance[nearer]
        return np.unique(cell, return_inverse=True)[1]

    def shaped(self, values: Array) -> Array:
        """From (..., units) to (..., rows, cols) or (..., all units), as a run stores maps.

        Dead units get NaN, −1, false or empty text.
        """
        if not self.live.all():
            blank = {"f": np.nan, "i": -1, "b": False, "U": ""}[values.dtype.kind]
            whole = np.full((*values.shape[:-1], len(self.live)), blank, dtype=values.dtype)
            whole[..., self.live] = values
            values = whole
        return values.reshape(*values.shape[:-1], *(self.shape or values.shape[-1:]))

    def flat(self, maps: Array) -> Array:
        """Undo `shaped`."""
        return (maps.reshape(*maps.shape[:-2], -1) if self.shape else maps)[..., self.live]

    @cached_property
    def _edges(self) -> tuple[Array, Array]:
        """Few pairs of units that include the shortest way to connect them, and their lengths."""
        places = self.positions[self.live]
        distinct, first, site = np.unique(places, axis=0, return_index=True, return_inverse=True)
        sides = _triangulated(distinct)
        twins = np.column_stack([np.arange(len(places)), first[site.ravel()]])
        pairs = np.concatenate([first[sides], twins])
        return pairs, np.hypot(*(places[pairs[:, 0]] - places[pairs[:, 1]]).T)

    @cached_property
    def _links(self) -> sparse.csr_array:
        """Which sites are neighbors. Pairs of units could be too many."""
        tree = KDTree(self.centers)
        near = tree.query_pairs(NEIGHBOR_RADIUS + ROUNDING, output_type="ndarray")
        links = _graph(np.concatenate([near, _adjoining(tree)]), len(self.centers))
        return ((links + links.T) > 0).astype(float)


def _triangulated(points: Array) -> Array:
    """(pairs, 2): the sides of a Delaunay triangulation of distinct points."""
    if len(points) < 4:
        return np.argwhere(np.tri(len(points), k=-1))
    # Joggled, since grids and lines are degenerate.
    scaled = (points - points.mean(0)) / np.ptp(points, axis=0).max()
    return Delaunay(scaled, qhull_options="QJ").simplices[:, [0, 1, 1, 2, 2, 0]].reshape(-1, 2)


def _adjoining(tree: KDTree) -> Array:
    """(pairs, 2) of sites with nothing between them: the neighbors where a sheet is sparse.

    Sides that graze another site, or span a gap, are left out. On a grid this adds no pair.
    """
    points = tree.data
    pairs = _triangulated(points)
    a, b = points[pairs.T]
    lengths, clearance = np.hypot(*(a - b).T), tree.query((a + b) / 2)[0]
    local = tree.query(points, [min(3, len(points))])[0][:, 0]
    is_clear = clearance > CLEARANCE * lengths
    return pairs[is_clear & (lengths <= LONGEST_LINK * local[pairs].max(1))]


def group_means(points: Array, groups: Array) -> Array:
    """(groups, 2): the mean of the (n, 2) points that have each number in `groups`."""
    return (
        np.stack([np.bincount(groups, axis) for axis in points.T], 1) / np.bincount(groups)[:, None]
    )


def _graph(pairs: Array, count: int) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(count, count))


def _components(pairs: Array, count: int) -> Array:
    return connected_components(_graph(pairs, count), directed=False)[1]


def _grid_shape(positions: Array) -> tuple[int, int] | None:
    rows, cols = (len(np.unique(axis)) for axis in positions.T)
    if rows * cols != len(positions):
        return None
    steps = (positions - positions[0]) / (np.ptp(positions, axis=0).max() / (max(rows, cols) - 1))
    is_grid = np.allclose(steps, Sheet.grid(rows, cols).positions, atol=ROUNDING, rtol=0)
    return (rows, cols) if is_grid else None
