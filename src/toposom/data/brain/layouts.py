"""Square RDMs out of an array, whatever layout it was saved in."""

from collections.abc import Sequence
from math import comb, isqrt, prod

import numpy as np

from toposom.arrays import Array
from toposom.errors import InputError

MAX_RDMS = 1000
"""Longer axes are not taken for subjects when a layout has to be inferred."""
CLEAR_EVIDENCE = 4
"""In standard deviations of what entries in a random order would give."""


def as_square(array: Array, sizes: Sequence[int] | None, condensed: str | None) -> Array:
    """(..., n, n), symmetric with a zero diagonal, where n is one of `sizes`."""
    squares = _square_readings(array)
    readings = squares or _condensed_readings(array)
    if not readings:
        raise InputError(
            f"an array of shape {array.shape} is neither square nor condensed RDMs. "
            "For images × voxels, set kind=patterns."
        )
    fitting = [(n, values) for n, values in readings if sizes is None or n in sizes]
    if not fitting:
        counts = " or ".join(str(count) for count, _ in readings)
        raise InputError(
            f"its RDMs are of {counts} images or conditions, but the set has {max(sizes or [0])}."
        )
    if len(fitting) > 1:
        raise InputError(
            f"in shape {array.shape}, either end could be the subjects. "
            "Save one square RDM a file, or give n_images (for an ROI, list its rows in order)."
        )
    n, values = fitting[0]
    if squares:
        upper = np.array([_one_triangle(rdm) for rdm in values.reshape(-1, n, n)])
        return _unfolded(upper, n, "rows").reshape(values.shape)
    if condensed is None and _evidence_for_columns(values, n) > CLEAR_EVIDENCE:
        raise InputError(
            "its condensed RDMs seem to run down the columns of the upper triangle, as "
            "np.tril_indices does. If so, set condensed=columns. If they run along its rows, as "
            "squareform does, set condensed=rows."
        )
    return _unfolded(values, n, condensed or "rows")


def from_patterns(array: Array, sizes: Sequence[int] | None) -> Array:
    """(..., n, n) of 1 − Pearson, which is NaN for a pattern that is constant or has gaps."""
    if array.ndim < 2 or (sizes is not None and array.shape[-2] not in sizes):
        count = "" if sizes is None else f"{max(sizes)} "
        raise InputError(
            f"patterns must be (subjects ×) {count}images × voxels, not shape {array.shape}."
        )
    rdms = np.full((*array.shape[:-1], array.shape[-2]), np.nan)
    for place in np.ndindex(array.shape[:-2]):
        patterns = array[place][:, ~np.isnan(array[place]).all(axis=0)]  # Outside the ROI's mask.
        if patterns.size and np.isfinite(patterns).all() and np.ptp(patterns, 1).all():
            rdms[place] = 1 - np.corrcoef(patterns)
    upper = np.triu(rdms, 1)
    return upper + upper.swapaxes(-1, -2)


def _square_readings(array: Array) -> list[tuple[int, Array]]:
    if array.ndim < 2:
        return []
    stacks = [array] if array.ndim == 2 else [array, np.moveaxis(array, (0, 1), (-2, -1))]
    square = [stack for stack in stacks if stack.shape[-2] == stack.shape[-1] >= 3]
    if len(square) > 1:
        square = [stack for stack in square if _is_symmetric(stack)] or square[:1]
    return [(stack.shape[-1], stack) for stack in square]


def _condensed_readings(array: Array) -> list[tuple[int, Array]]:
    tables = [np.moveaxis(array, axis, -1) for axis in range(array.ndim)]
    counts = [(1 + isqrt(1 + 8 * table.shape[-1])) // 2 for table in tables]
    return [
        (n, table)
        for n, table in zip(counts, tables, strict=True)
        if n >= 3 and comb(n, 2) == table.shape[-1] and prod(table.shape[:-1]) <= MAX_RDMS
    ]


def _unfolded(pairs: Array, n: int, along: str) -> Array:
    square = np.zeros((*pairs.shape[:-1], n, n))
    square[..., *(np.triu_indices(n, 1) if along == "rows" else np.tril_indices(n, -1))] = pairs
    return square + square.swapaxes(-1, -2)


def _evidence_for_columns(pairs: Array, n: int) -> float:
    """Two images near a third are near each other, and the wrong unfolding breaks such triangles.

    So the product of a triangle's standardized sides is negative on average only in the right one.
    """

    def evidence(rdm: Array) -> float:
        sides = (rdm - rdm.mean()) / (rdm.std() or 1)
        squares = (_unfolded(sides, n, along) for along in ("rows", "columns"))
        by_rows, by_columns = ((square @ square * square).sum() / 6 for square in squares)
        return (by_rows - by_columns) / np.sqrt(2 * comb(n, 3))

    rdms = pairs[np.isfinite(pairs).all(-1)]
    if not len(rdms):
        return 0
    # Not summed over RDMs, which resemble one another and so are no independent evidence.
    return max(evidence(rdms.mean(0)), float(np.mean([evidence(rdm) for rdm in rdms])))


def _is_symmetric(rdms: Array) -> bool:
    tolerance = 1e-4 * np.abs(rdms[np.isfinite(rdms)]).max(initial=0)
    return np.allclose(rdms, rdms.swapaxes(-1, -2), atol=tolerance, rtol=0, equal_nan=True)


def _one_triangle(rdm: Array) -> Array:
    """Condensed by rows, from whichever triangles are filled."""
    above = np.triu_indices(len(rdm), 1)
    upper, lower, diagonal = rdm[above], rdm.T[above], np.diagonal(rdm)
    filled = [triangle for triangle in (upper, lower) if np.nan_to_num(triangle).any()]
    upper = filled[0] if filled else upper
    if len(filled) == 2 and not _is_symmetric(rdm):
        raise InputError("its matrix is not symmetric. For images × voxels, set kind=patterns.")
    if np.abs(np.nan_to_num(diagonal)).max() > 1e-3 * np.abs(upper).max():
        if np.nanmean(diagonal) > upper.mean():
            raise InputError(
                "its diagonal is above the other entries, so it holds similarities. "
                "Save dissimilarities, such as 1 − r."
            )
        if len(filled) == 1:
            raise InputError("its one triangle has no diagonal of zeros. Save the whole matrix.")
    return upper
