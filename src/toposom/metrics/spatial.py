"""Statistics of a map of values on a sheet.

`values` are (units,), and units whose value is NaN are left out. `sheet` is a Sheet, or (units, 2)
positions in any unit of length. Distances are in the sheet's spacings.
"""

from dataclasses import dataclass
from math import nan

import numpy as np
from scipy.spatial.distance import cdist

from toposom.arrays import Array
from toposom.sheet import Sheet, group_means

GRID_NEIGHBORS = 8
MAX_ANCHORS = 400
"""Distance profiles pair this many evenly spread units with all others, to stay linear in units."""
MAX_TRANSPORT_CELLS = 625


def as_sheet(sheet: Sheet | Array) -> Sheet:
    return sheet if isinstance(sheet, Sheet) else Sheet.at(sheet)


def morans_i(values: Array, sheet: Sheet | Array) -> float:
    """How alike neighbors are: about 0 for scattered values, and near 1 for a smooth map."""
    sheet, defined = as_sheet(sheet), np.isfinite(values)
    counts = sheet.neighbor_sums(defined.astype(float))
    # A unit in a crowd counts for no more than one of a grid, or dense parts would decide alone.
    weights = defined * np.sqrt(GRID_NEIGHBORS / np.maximum(counts, GRID_NEIGHBORS))
    links = weights @ sheet.neighbor_sums(weights)
    if not links > 0 or np.ptp(values[defined]) == 0:
        return nan
    centered = np.where(defined, values - values[defined].mean(), 0)
    products = (weights * centered) @ sheet.neighbor_sums(weights * centered)
    return float(products / links / centered[defined].var())


@dataclass(frozen=True, eq=False)
class Profile:
    """The mean and spread of a measure over pairs of units, by distance rounded to whole steps."""

    distance: Array
    mean: Array
    spread: Array


def correlation_by_distance(patterns: Array, sheet: Sheet | Array) -> Profile:
    """Pearson's r between the columns of (observations, units), such as responses or tuning."""
    varies = np.ptp(patterns, axis=0) > 0
    centered = (patterns - patterns.mean(0))[:, varies]
    normalized = centered / np.linalg.norm(centered, axis=0)
    anchors, coordinates = _anchors(int(varies.sum())), as_sheet(sheet).coordinates[varies]
    return _profile(normalized[:, anchors].T @ normalized, coordinates, anchors)


def smoothness(values: Array, sheet: Sheet | Array) -> float:
    """(peak − nearest) / peak of mean |Δ value| by distance, out to half the greatest distance.

    Beyond that, so few pairs remain that a corner's noise would make the peak.
    """
    defined = np.isfinite(values)
    values, coordinates = values[defined], as_sheet(sheet).coordinates[defined]
    if len(values) < 2 or np.ptp(values) == 0:
        return nan
    anchors = _anchors(len(values))
    profile = _profile(np.abs(values[anchors, None] - values), coordinates, anchors)
    near = profile.mean[profile.distance <= profile.distance.max(initial=0) / 2]
    return float(1 - near[0] / near.max()) if len(near) > 1 and near.max() > 0 else nan


@dataclass(frozen=True)
class Patch:
    area: int
    """In units."""
    centroid: tuple[float, float]
    """In the sheet's own unit of length."""


def patches(
    values: Array, sheet: Sheet | Array, threshold: float, min_area: int = 1
) -> list[Patch]:
    """Connected groups of at least `min_area` units above `threshold`, the largest first."""
    sheet = as_sheet(sheet)
    places = sheet.positions[sheet.live]
    groups = (units for units in sheet.regions(values > threshold) if len(units) >= min_area)
    return [Patch(len(units), tuple(places[units].mean(0).tolist())) for units in groups]


def wasserstein(first: Array, second: Array, sheet: Sheet | Array) -> float:
    """The mean distance that one map's positive part must move to become the other's.

    Sheets of over MAX_TRANSPORT_CELLS units are first pooled into that many cells.
    """
    import ot  # Slow to import.

    sheet = as_sheet(sheet)
    cells = sheet.cells(MAX_TRANSPORT_CELLS)
    masses = [np.bincount(cells, np.nan_to_num(values).clip(0)) for values in (first, second)]
    if not all(mass.any() for mass in masses):
        return nan
    centers = group_means(sheet.coordinates, cells)
    costs = cdist(*(centers[mass > 0] for mass in masses))
    source, target = (mass[mass > 0] / mass.sum() for mass in masses)
    return float(ot.emd2(source, target, costs, numItermax=10**7))


def _anchors(units: int) -> Array:
    return np.unique(np.linspace(0, units - 1, min(units, MAX_ANCHORS)).round().astype(int))


def _profile(measures: Array, coordinates: Array, anchors: Array) -> Profile:
    bins = np.rint(cdist(coordinates[anchors], coordinates)).astype(int).ravel()
    counts = np.bincount(bins)
    used = np.flatnonzero(counts)[1:]
    mean, square = (np.bincount(bins, measures.ravel() ** k)[used] / counts[used] for k in (1, 2))
    return Profile(used, mean, np.sqrt(np.clip(square - mean**2, 0, None)))
