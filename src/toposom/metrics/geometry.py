"""Representational geometry: RDMs, their embedding, and the tripartite index."""

from collections.abc import Sequence
from math import nan

import numpy as np
import torch

from toposom.utils.arrays import Array, Values, as_array, as_tensor

MIN_SEPARATION = 0.05
"""The least sum of the two size separations, over the mean distance, that gives an index."""


def correlation_rdm(patterns: Values, device: torch.device | None = None) -> Array:
    """1 − Pearson between the rows of (images, ...). A constant row's distances are NaN."""
    rows = as_tensor(patterns).flatten(1)
    # In slices, since a whole layer in float64 may not fit.
    parts = rows.split(2**22 // len(rows) + 1, dim=1)
    total = rows.new_zeros(len(rows), 1, dtype=torch.float64)
    for part in parts:  # In place: small sums kept between large temporaries would pin the heap.
        total += part.double().sum(1, keepdim=True)
    mean = (total / rows.shape[1]).to(device or rows.device)
    products = mean.new_zeros(len(rows), len(rows))
    for part in parts:
        centered = part.to(mean) - mean
        products.addmm_(centered, centered.T)
    varies = (rows.amax(1) > rows.amin(1)).to(mean.device)
    scale = torch.where(varies, products.diagonal().rsqrt(), nan)
    return as_array((1 - products * scale * scale[:, None]).fill_diagonal_(0))


def effective_dimensions(features: torch.Tensor) -> float:
    """The participation ratio (Σλ)² / Σλ² of (images, features). It is 0 if they never vary."""
    centered = features.double() - features.double().mean(0)
    wide = centered if len(centered) < centered.shape[1] else centered.T
    products = wide @ wide.T
    return float((products.trace() ** 2 / products.square().sum()).nan_to_num())


def classical_mds(rdm: Array) -> Array:
    """(n, 2) points whose distances approximate the RDM."""
    squares = rdm**2
    centered = squares.mean(0) + squares.mean(1, keepdims=True) - squares.mean() - squares
    variances, axes = np.linalg.eigh(centered / 2)
    points = (axes * np.sqrt(variances.clip(0)))[:, :-3:-1]
    return points * np.where((points**3).sum(0) < 0, -1, 1)


def condition_rdms(responses: Values, weights: Array) -> Array:
    """1 − Pearson between the mean patterns of conditions, for many weightings at once.

    Args:
        responses: (images, units).
        weights: (..., conditions, images), how often each image counts.

    Returns:
        (..., conditions, conditions). A constant pattern's distances are NaN.
    """
    values = as_array(responses).astype(float)
    centered = values - values.mean(1, keepdims=True)
    products = np.tensordot(weights, centered @ centered.T, 1) @ weights.swapaxes(-1, -2)
    squares = np.diagonal(products, axis1=-2, axis2=-1)
    scale = np.where(squares > 1e-24 * np.vdot(values, values), squares, nan) ** -0.5
    return (1 - products * scale[..., None] * scale[..., None, :]) * (1 - np.eye(scale.shape[-1]))


def separation(rdm: Array, first: Array, second: Array) -> Array:
    """In (..., n, n) RDMs, the mean distance between two groups less the mean of the two within."""
    within = [
        (g @ rdm @ g - np.diagonal(rdm, 0, -2, -1) @ g) / (g.sum() * (g.sum() - 1) or nan)
        for g in (first, second)
    ]
    return first @ rdm @ second / (first.sum() * second.sum() or nan) - sum(within) / 2


def tripartite_index(rdm: Array, objects: Sequence[Array], animals: Sequence[Array]) -> Array:
    """For (..., n, n) RDMs: 1 if size separates only objects, 0 if it separates animals as much.

    `objects` and `animals` are each the masks of the big and the small conditions.
    """
    in_objects, in_animals = separation(rdm, *objects), separation(rdm, *animals)
    total, count = in_objects + in_animals, rdm.shape[-1]
    typical = (rdm.sum((-2, -1)) - np.trace(rdm, 0, -2, -1)) / (count * (count - 1))
    return (in_objects - in_animals) / np.where(total > MIN_SEPARATION * typical, total, nan)
