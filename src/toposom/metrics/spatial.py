"""Statistics of a sheet, from values and coordinates alone.

`coordinates` are (units, 2), in units of the spacing between neighbors. Units whose value is NaN
are left out.
"""

from dataclasses import dataclass
from math import nan

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from toposom.arrays import Array

NEIGHBOR_RADIUS = 1.5
"""On a square grid, the 8 neighbors."""
MAX_ANCHORS = 400
"""Distance profiles pair this many evenly spread units with all others, to stay linear in units."""
MAX_TRANSPORT_CELLS = 625


def neighbor_pairs(coordinates: Array, radius: float = NEIGHBOR_RADIUS) -> Array:
    """(pairs, 2), each pair once."""
    return KDTree(coordinates).query_pairs(radius, output_type="ndarray")


def morans_i(values: Array, coordinates: Array) -> float:
    """With weight 1 between neighbors."""
    values, coordinates = _defined(values, coordinates)
    pairs = neighbor_pairs(coordinates)
    if not len(pairs) or np.ptp(values) == 0:
        return nan
    centered = values - values.mean()
    return float(centered[pairs].prod(1).mean() / centered.var())


@dataclass(frozen=True, eq=False)
class Profile:
    """The mean and spread of a measure over pairs of units, by distance rounded to whole steps."""

    distance: Array
    mean: Array
    spread: Array


def correlation_by_distance(patterns: Array, coordinates: Array) -> Profile:
    """Pearson's r between the columns of (observations, units), such as responses or tuning."""
    varies = np.ptp(patterns, axis=0) > 0
    centered = (patterns - patterns.mean(0))[:, varies]
    normalized = centered / np.linalg.norm(centered, axis=0)
    anchors = _anchors(int(varies.sum()))
    return _profile(normalized[:, anchors].T @ normalized, coordinates[varies], anchors)


def smoothness(values: Array, coordinates: Array) -> float:
    """(peak − nearest) / peak of mean |Δ value| by distance, out to half the greatest distance.

    Beyond that, so few pairs remain that a corner's noise would make the peak.
    """
    values, coordinates = _defined(values, coordinates)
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


def patches(values: Array, coordinates: Array, threshold: float, min_area: int = 1) -> list[Patch]:
    """Connected groups of units above `threshold`, the largest first."""
    places = coordinates[values > threshold]
    pairs = neighbor_pairs(places)
    links = coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(places), len(places)))
    count, labels = connected_components(links, directed=False)
    groups = sorted((places[labels == label] for label in range(count)), key=len, reverse=True)
    return [Patch(len(g), tuple(g.mean(0).tolist())) for g in groups if len(g) >= min_area]


def wasserstein(first: Array, second: Array, coordinates: Array) -> float:
    """The mean distance that one map's positive part must move to become the other's.

    Sheets of over MAX_TRANSPORT_CELLS units are first pooled into about that many cells.
    """
    import ot  # Slow to import.

    masses = [np.clip(np.nan_to_num(values), 0, None) for values in (first, second)]
    if not all(mass.any() for mass in masses):
        return nan
    if len(coordinates) > MAX_TRANSPORT_CELLS:
        side = np.ceil(np.sqrt(len(coordinates) / MAX_TRANSPORT_CELLS))
        _, cell = np.unique(coordinates // side, axis=0, return_inverse=True)
        masses = [np.bincount(cell, mass) for mass in masses]
        coordinates = np.stack([np.bincount(cell, c) / np.bincount(cell) for c in coordinates.T], 1)
    a, b = (mass > 0 for mass in masses)
    costs = cdist(coordinates[a], coordinates[b])
    source, target = (mass[mass > 0] / mass.sum() for mass in masses)
    return float(ot.emd2(source, target, costs, numItermax=10**7))


def _defined(values: Array, coordinates: Array) -> tuple[Array, Array]:
    keep = np.isfinite(values)
    return values[keep], coordinates[keep]


def _anchors(units: int) -> Array:
    return np.unique(np.linspace(0, units - 1, min(units, MAX_ANCHORS)).round().astype(int))


def _profile(measures: Array, coordinates: Array, anchors: Array) -> Profile:
    bins = np.rint(cdist(coordinates[anchors], coordinates)).astype(int).ravel()
    counts = np.bincount(bins)
    used = np.flatnonzero(counts)[1:]
    mean, square = (np.bincount(bins, measures.ravel() ** k)[used] / counts[used] for k in (1, 2))
    return Profile(used, mean, np.sqrt(np.clip(square - mean**2, 0, None)))
