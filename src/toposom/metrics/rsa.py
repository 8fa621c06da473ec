"""Spearman correlations between a model's RDMs and a brain's, location by location."""

from collections.abc import Iterable, Sequence
from math import nan

import numpy as np
import torch
from torch.nn import functional

from toposom.arrays import Array, Values, as_array, as_tensor
from toposom.errors import InputError
from toposom.metrics.ranks import average_ranks

TIE_TOLERANCE = 1e-14
"""Correlations this close differ by float64 rounding alone."""
BLOCK_VALUES = 2**20
CENTER_RADIUS = 0.5


def spatial_rsa(
    activations: Values, rdms: Values, device: str | torch.device | None = None
) -> Array:
    """Spearman's ρ between each location's 1 − Pearson RDM and each subject's RDM.

    Args:
        activations: (images, channels, height, width).
        rdms: (subjects, images, images), of which the upper triangle is used.
        device: Where to compute; by default, where the activations are.

    Returns:
        (subjects, height, width). NaN where an image's channel vector or the RDM is constant.
    """
    values = as_tensor(activations)
    if values.ndim != 4:
        raise InputError(
            f"Activations must be (images, channels, h, w), not {tuple(values.shape)}."
        )
    images, channels, height, width = values.shape
    place = torch.device(device) if device else values.device
    step = _locations_per_block(images, channels, place)
    parts = (
        part.to(place).permute(2, 0, 1).to(torch.float64, memory_format=torch.contiguous_format)
        for part in values.flatten(2).split(step, dim=2)
    )
    found = _compare(parts, _brain_ranks(rdms, images, place), height * width)
    return found.reshape(-1, height, width)


def searchlight_rsa(responses: Values, rdms: Values, windows: Sequence[Array]) -> Array:
    """As `spatial_rsa`, on groups of units.

    Args:
        responses: (images, units).
        rdms: (subjects, images, images).
        windows: The numbers of each group's units.

    Returns:
        (subjects, windows).
    """
    values = as_tensor(responses).double()
    images, widest = len(values), max(map(len, windows))
    members = np.full((len(windows), widest), -1)
    for row, units in zip(members, windows, strict=True):
        row[: len(units)] = units
    padded = functional.pad(values, (0, 1), value=nan).T.contiguous()

    def patterns(units: torch.Tensor) -> torch.Tensor:
        window = padded[units].mT
        # Unused places take the window's mean, and so count for nothing. Taking it about the
        # first unit leaves a constant window exactly constant.
        low = window[..., :1]
        return torch.where(window.isnan(), low + (window - low).nanmean(2, keepdim=True), window)

    step = _locations_per_block(images, widest, values.device)
    parts = map(patterns, as_tensor(members).to(values.device).split(step))
    return _compare(parts, _brain_ranks(rdms, images, values.device), len(windows))


def rdm_correlation(model: Array, rdms: Values) -> Array:
    """(subjects,): Spearman's ρ between one RDM and each subject's."""
    if not np.isfinite(model).all():
        return np.full(len(rdms), nan)
    own = _standardized(average_ranks(_upper(as_tensor(model)), TIE_TOLERANCE))
    return as_array(_brain_ranks(rdms, len(model), own.device) @ own)


def noise_ceiling(rdms: Values) -> tuple[float, float]:
    """The mean ρ of each subject with the mean ranks of the others, and of all."""
    if len(rdms) < 2:
        return nan, nan
    ranks = average_ranks(_upper(as_tensor(rdms)))
    own, total = _standardized(ranks), ranks.sum(0)
    lower, upper = (
        (own * _standardized(average_ranks(pooled))).sum(1).mean().item()
        for pooled in (total - ranks, total)
    )
    return lower, upper


def eccentricity(height: int, width: int) -> Array:
    """Each location's distance from the center, where 1 is the middle of an edge."""
    down, across = ((np.arange(side) + 0.5) / side * 2 - 1 for side in (height, width))
    return np.hypot(down[:, None], across)


def center_and_periphery(maps: Array) -> tuple[Array, Array]:
    """Each subject's mean ρ inside half the map's half-width, and outside."""
    central = eccentricity(*maps.shape[1:]) <= CENTER_RADIUS
    return _mean_over(maps, central), _mean_over(maps, ~central)


def by_eccentricity(maps: Array, rings: int = 6) -> tuple[Array, Array]:
    """The mean eccentricity of each ring that has locations, and (subjects, rings) of mean ρ."""
    distance = eccentricity(*maps.shape[1:])
    ring = (distance / np.sqrt(2) * rings).astype(int)
    masks = [ring == number for number in np.unique(ring)]
    centers = np.array([distance[mask].mean() for mask in masks])
    return centers, np.stack([_mean_over(maps, mask) for mask in masks], 1)


def _mean_over(maps: Array, region: Array) -> Array:
    region = region & np.isfinite(maps).all(0)
    return maps[:, region].mean(1) if region.any() else np.full(len(maps), nan)


def _locations_per_block(images: int, channels: int, device: torch.device) -> int:
    values = BLOCK_VALUES * (1 if device.type == "cpu" else 64)
    return max(1, values // (images * max(images, channels)))


def _brain_ranks(rdms: Values, images: int, device: torch.device) -> torch.Tensor:
    stack = as_tensor(rdms).to(device)
    if stack.ndim != 3 or stack.shape[1:] != (images, images) or images < 3:
        raise InputError(
            f"RDMs must be (subjects, n, n) for the n = {images} images, at least 3; "
            f"these are {tuple(stack.shape)}."
        )
    if not _upper(stack).isfinite().all():
        raise InputError("The RDMs have NaN or infinite dissimilarities.")
    return _standardized(average_ranks(_upper(stack)))


def _compare(parts: Iterable[torch.Tensor], brain: torch.Tensor, locations: int) -> Array:
    """(subjects, locations) from blocks of (locations, images, channels)."""
    # Made at once: small results kept between large temporaries would pin the heap.
    found, done = brain.new_empty(len(brain), locations), 0
    for patterns in parts:
        defined = (patterns.amax(2) > patterns.amin(2)).all(1)
        unit = _standardized(patterns).nan_to_num_()
        # Ranks of 1 − r are those of r, reversed.
        ranks = average_ranks(_upper(unit @ unit.mT), TIE_TOLERANCE)
        rho = -(brain @ _standardized(ranks).T)
        found[:, done : done + len(patterns)] = torch.where(defined, rho, nan)
        done += len(patterns)
    return as_array(found)


def _upper(matrices: torch.Tensor) -> torch.Tensor:
    count = matrices.shape[-1]
    rows, cols = torch.triu_indices(count, count, 1, device=matrices.device)
    return matrices.flatten(-2).index_select(-1, rows * count + cols).double()


def _standardized(values: torch.Tensor) -> torch.Tensor:
    """Centered and of length 1 along the last axis; NaN where constant."""
    centered = values - values.mean(-1, keepdim=True)
    return centered.div_(torch.linalg.vector_norm(centered, dim=-1, keepdim=True))
