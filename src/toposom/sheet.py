"""Where a model's units lie: on a grid, or anywhere in a plane."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from toposom.errors import InputError, listed
from toposom.utils.arrays import Array, as_array
from toposom.utils.gaps import Steps, graph, part_numbers, strays

NEIGHBOR_RADIUS = 1.5
"""In spacings. On a square grid, the 8 neighbors."""
SITE_RADIUS = 0.1
"""In spacings. Units this close lie at one site."""
CLEARANCE, LONGEST_LINK = 0.2, 4.5
"""Of two adjoining sites' distance, and of either's distance from its second nearest site."""
ROUNDING = 1e-3
"""In spacings. Distances that differ by less are equal, whatever the positions' precision."""


@dataclass(frozen=True, eq=False)
class Part:
    """A piece of a sheet that a clear gap separates from the rest, such as one hemisphere.

    Attributes:
        units: The numbers of its units among the live units of the whole sheet, in rising order.
        sheet: Those units as a sheet of their own.
    """

    units: Array
    sheet: "Sheet"


@dataclass(frozen=True, eq=False)
class Sheet:
    """Unit positions in any unit of length. No measure depends on that unit or on rotation.

    Measures see only the live units, in order. `shaped` puts their values back in place.
    A sheet may have several `parts`, and no unit has a neighbor in another part.

    Make one with `Sheet.grid` or `Sheet.at`.

    Args:
        positions: (all units, 2). Figures run the first column down and the second across.
        live: (all units,), false for a unit that never responds.
        shape: (rows, cols), if the units fill a grid row by row.

    Example:
        >>> import toposom
        >>> sheet = toposom.Sheet.at([[0, 0], [0, 0.5], [0.5, 0], [0.5, 0.5]])
        >>> sheet.units, sheet.shape, sheet.spacing
        (4, (2, 2), 0.5)
    """

    positions: Array
    live: Array
    shape: tuple[int, int] | None = None

    @classmethod
    def grid(cls, rows: int, cols: int) -> "Sheet":
        """Make a sheet whose units fill a square grid.

        Args:
            rows: The number of rows.
            cols: The number of columns.

        Returns:
            A sheet whose units are 1 apart, and numbered row by row.
        """
        positions = np.indices((rows, cols), dtype=float).reshape(2, -1).T
        return cls(positions, np.ones(rows * cols, dtype=bool), (rows, cols))

    @classmethod
    def at(cls, positions: Any) -> "Sheet":
        """Make a sheet whose units lie anywhere in a plane.

        A unit without a finite position is refused, and so is one far outside the sheet.

        Args:
            positions: (units, 2), in any unit of length. They may be irregular or coincide.

        Returns:
            A sheet in which all units are live. It has a `shape` if they fill a grid row by row.
        """
        sheet = cls.unchecked(positions)
        return sheet.keeping(sheet.live)

    @classmethod
    def unchecked(cls, positions: Any) -> "Sheet":
        """Make a sheet as `at` does, before it is known which units are live.

        Args:
            positions: (units, 2). Only their shape and type are checked.

        Returns:
            A sheet on which to call `keeping`, which checks the positions of the live units.
        """
        places = as_array(positions)
        if places.dtype.kind not in "fiu" or places.ndim != 2 or places.shape[1] != 2:
            raise InputError(
                f"Positions must be numbers of shape (units, 2), not {places.dtype} of shape "
                f"{places.shape}. Flatten a surface or volume to two dimensions first."
            )
        places, live = places.astype(float), np.ones(len(places), dtype=bool)
        return cls(places, live, _grid_shape(places, live))

    def keeping(self, live: Array) -> "Sheet":
        """This sheet with only some units live. Their positions are checked, and no others.

        Args:
            live: (all units,), false for each unit to mask.

        Returns:
            A new sheet with the same positions.
        """
        if len(lost := np.flatnonzero(live & ~np.isfinite(self.positions).all(1))):
            raise InputError(
                f"Unit(s) {listed(lost)} have no finite position. "
                "Give them one, or remove them from the positions and the responses."
            )
        if len(np.unique(self.positions[live], axis=0)) < 2:
            raise InputError("A sheet needs units at two or more different positions.")
        sheet = Sheet(self.positions, live, self.shape or _grid_shape(self.positions, live))
        if len(far := sheet._stray_units()):
            row, column = self.positions[far[0]]
            raise InputError(
                f"Unit(s) {listed(far)} lie far outside the rest of the sheet, the first at "
                f"({row:g}, {column:g}), and would distort every distance. Correct their "
                "positions, or remove them from the positions and the responses."
            )
        return sheet

    @property
    def units(self) -> int:
        """The number of live units."""
        return int(self.live.sum())

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        """The pieces that clear gaps separate. Most sheets have one, which is the sheet itself."""
        if self._is_full_grid or not (numbers := part_numbers(self._steps)).any():
            return (Part(np.arange(self.units), self),)
        places = self.positions[self.live]
        members = (np.flatnonzero(numbers[self._point_of] == n) for n in np.unique(numbers))
        return tuple(
            Part(units, Sheet(places[units], np.ones(len(units), dtype=bool)))
            for units in sorted(members, key=min)
        )

    def mean_over_parts(self, score: Callable[..., Any], *maps: Array) -> Array:
        """Scores each part as a sheet of its own, and gives the mean, in which parts count equally.

        Args:
            score: Called as `score(*maps, sheet)`, with one part's share of each map and that
                part's sheet. It gives a number or an array. A part whose score is NaN is left out.
            maps: Each is (..., units).

        Returns:
            The mean score, in the shape that `score` gives.
        """
        if len(self.parts) == 1:
            return np.asarray(score(*maps, self))
        scores = [
            score(*(values[..., part.units] for values in maps), part.sheet) for part in self.parts
        ]
        defined = np.sum(~np.isnan(scores), axis=0)
        return np.nansum(scores, axis=0) / np.where(defined, defined, np.nan)

    def shuffled_units(self, random: np.random.Generator) -> Array:
        """Shuffle the units for a permutation test.

        Args:
            random: The generator to draw from.

        Returns:
            (units,) numbers of units, in which each stays within its own part.
        """
        order = np.empty(self.units, dtype=int)
        for part in self.parts:
            order[part.units] = random.permutation(part.units)
        return order

    @cached_property
    def spacing(self) -> float:
        """The shortest step with which a walk from unit to unit reaches over a third of them.

        That is the pitch of a grid. Unlike the distance to the nearest unit, it does not shrink
        where units coincide. A sheet of several parts has the mean of their spacings.
        """
        if len(self.parts) > 1:
            return float(np.mean([part.sheet.spacing for part in self.parts]))
        return self._steps.shortest(
            lambda groups: np.bincount(groups[self._point_of]).max() > self.units / 3
        )

    @cached_property
    def coordinates(self) -> Array:
        """(units, 2), in spacings from the corner of the live units."""
        places = self.positions[self.live]
        return (places - places.min(0)) / self.spacing

    @cached_property
    def sites(self) -> Array:
        """(units,): a number that units share if they coincide, or nearly.

        Sites are numbered part by part, in the order of their first units.
        """
        if len(self.parts) == 1:
            groups = self._steps.groups(SITE_RADIUS * self.spacing)[self._point_of]
            first_units = np.unique(groups, return_index=True)[1]
            return np.unique(first_units[groups], return_inverse=True)[1]
        sites = np.full(self.units, -1)
        for part in self.parts:
            sites[part.units] = part.sheet.sites + sites.max() + 1
        return sites

    @cached_property
    def centers(self) -> Array:
        """(sites, 2), as `coordinates`."""
        return group_means(self.coordinates, self.sites)

    def windows(self, radius: float) -> list[Array]:
        """Find the units around each site, as for a searchlight.

        Args:
            radius: In spacings.

        Returns:
            For each site, the numbers of the units of its part that lie within `radius`.
        """
        if len(self.parts) > 1:
            return [part.units[near] for part in self.parts for near in part.sheet.windows(radius)]
        tree = KDTree(self.coordinates)
        near = tree.query_ball_point(self.centers, radius + ROUNDING, return_sorted=True)
        return [np.array(units, dtype=int) for units in near]

    def neighbor_sums(self, values: Array) -> Array:
        """Sum a map over the neighbors of each unit.

        Args:
            values: (units,).

        Returns:
            (units,) sums, each without the unit's own value.
        """
        sites, links = self.sites, self._links
        totals = np.bincount(sites, values)
        return (totals + links @ totals)[sites] - values

    def regions(self, chosen: Array) -> list[Array]:
        """Divide some of the units into groups of neighbors.

        Args:
            chosen: (units,), true for each unit to include.

        Returns:
            The numbers of the units in each connected group, the largest group first.
        """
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
        """Cover the sheet with compact cells.

        Args:
            most: The largest number of cells.

        Returns:
            (units,), the number of each unit's cell.
        """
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
        """Put the values of the live units in their places, as a run stores maps.

        Args:
            values: (..., units).

        Returns:
            (..., rows, cols) for a grid, and otherwise (..., all units). Dead units get NaN, −1,
            false or empty text.
        """
        if not self.live.all():
            blank = {"f": np.nan, "i": -1, "b": False, "U": ""}[values.dtype.kind]
            whole = np.full((*values.shape[:-1], len(self.live)), blank, dtype=values.dtype)
            whole[..., self.live] = values
            values = whole
        return values.reshape(*values.shape[:-1], *(self.shape or values.shape[-1:]))

    def flat(self, maps: Array) -> Array:
        """Undo `shaped`.

        Args:
            maps: (..., rows, cols) for a grid, and otherwise (..., all units).

        Returns:
            (..., units), the values of the live units.
        """
        return (maps.reshape(*maps.shape[:-2], -1) if self.shape else maps)[..., self.live]

    @property
    def _is_full_grid(self) -> bool:
        return self.shape is not None and bool(self.live.all())

    @cached_property
    def _steps(self) -> Steps:
        return Steps.between(np.unique(self.positions[self.live], axis=0))

    @cached_property
    def _point_of(self) -> Array:
        """(units,): the number of each unit's position among the points of `_steps`."""
        return np.unique(self.positions[self.live], axis=0, return_inverse=True)[1].ravel()

    def _stray_units(self) -> Array:
        """The numbers, among all units, of the live ones that lie far outside their part."""
        is_stray = np.zeros(self.units, dtype=bool)
        if not self._is_full_grid:
            for part in self.parts:
                is_stray[part.units] = strays(part.sheet._steps)[part.sheet._point_of]
        return np.flatnonzero(self.live)[is_stray]

    @cached_property
    def _links(self) -> sparse.csr_array:
        """Which sites are neighbors. Pairs of units could be too many."""
        if len(self.parts) > 1:
            return sparse.block_diag([part.sheet._links for part in self.parts], format="csr")
        tree = KDTree(self.centers)
        near = tree.query_pairs(NEIGHBOR_RADIUS + ROUNDING, output_type="ndarray")
        links = graph(np.concatenate([near, _adjoining(tree)]), len(self.centers))
        return ((links + links.T) > 0).astype(float)


def _adjoining(tree: KDTree) -> Array:
    """(pairs, 2) of sites with nothing between them: the neighbors where a sheet is sparse.

    Sides that graze another site, or span a gap, are left out. On a grid this adds no pair.
    """
    points = tree.data
    sides = Steps.between(points)
    pairs, lengths = sides.pairs, sides.lengths
    clearance = tree.query(points[pairs].mean(1))[0]
    local = tree.query(points, [min(3, len(points))])[0][:, 0]
    is_clear = clearance > CLEARANCE * lengths
    return pairs[is_clear & (lengths <= LONGEST_LINK * local[pairs].max(1))]


def group_means(points: Array, groups: Array) -> Array:
    """(groups, 2): the mean of the (n, 2) points that have each number in `groups`."""
    return (
        np.stack([np.bincount(groups, axis) for axis in points.T], 1) / np.bincount(groups)[:, None]
    )


def _grid_shape(positions: Array, live: Array) -> tuple[int, int] | None:
    """(rows, cols), if the live units lie where a grid that is filled row by row has them."""
    places = positions[live]
    rows, cols = (len(np.unique(axis)) for axis in places.T)
    if rows * cols != len(positions) or len(places) < 2 or not np.isfinite(places).all():
        return None
    steps = (places - places.min(0)) / (np.ptp(places, axis=0).max() / (max(rows, cols) - 1))
    is_grid = np.allclose(steps, Sheet.grid(rows, cols).positions[live], atol=ROUNDING, rtol=0)
    return (rows, cols) if is_grid else None
