"""Brain RDMs in one layout, whatever layout they were saved in."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np

from toposom.arrays import Array
from toposom.data.brain.rdm_files import Stored, read_stored
from toposom.data.names import NAME_HINT
from toposom.errors import InputError, require_choice

MAX_SUBJECTS = 1000
"""A longer axis is not taken for subjects when a layout has to be inferred."""


@dataclass(frozen=True, eq=False)
class RDMs:
    values: Array
    """(subjects, n, n), symmetric, with zeros on the diagonal."""
    image_names: tuple[str, ...] | None = None
    subject_names: tuple[str, ...] | None = None

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.values, dtype=dtype, copy=copy)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.values.tobytes()).hexdigest()


def read_rdms(
    path: str | Path,
    key: str | None = None,
    *,
    kind: str = "rdms",
    n_images: int | None = None,
    index: int | None = None,
) -> RDMs:
    """Read per-subject RDMs from MAT, NPY, NPZ, HDF5, CSV or XLSX.

    Args:
        key: The variable, where the file has several. A struct's field is `struct.field`.
        kind: `rdms` (square or condensed), `crossnobis` (the same, but they may be negative),
            or `patterns` (images × voxels), which become 1 − Pearson RDMs.
        n_images: The number of images, which settles layouts that could be read two ways.
        index: Take this entry of the array's last axis first, where it holds conditions.
    """
    require_choice("kind of brain data", kind, ("rdms", "crossnobis", "patterns"))
    stored = read_stored(Path(path).expanduser(), key)
    try:
        arrays = stored.values if isinstance(stored.values, list) else [stored.values]
        arrays = [_as_numbers(array, index) for array in arrays]
        if kind == "patterns":
            parts = [_from_patterns(array, n_images) for array in arrays]
        else:
            parts = [_as_square(array, n_images) for array in arrays]
        if len({part.shape[1:] for part in parts}) > 1:
            raise InputError("its RDMs differ in size.")
        values = np.stack([_checked(rdm) for part in parts for rdm in part])
        if kind == "rdms" and -1.001 <= values.min() < -1e-6 and values.max() <= 1.001:
            raise InputError(
                "its values lie in −1..1 and some are negative, as similarities do. Save 1 − r, "
                "or set kind=crossnobis if they are cross-validated distances."
            )
        return _named(values, stored)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _named(values: Array, stored: Stored) -> RDMs:
    subjects, images = values.shape[:2]
    if (names := stored.labels.get("names")) and len(names) != images:
        if len(names) != subjects:
            raise InputError(f"it has {len(names)} names for {images} images.")
        return RDMs(values, None, names)
    # A list that repeats itself holds categories, not names.
    fitting = [
        key
        for key, labels in stored.labels.items()
        if len(set(labels)) == len(labels) == images and not key.lower().startswith("sub")
    ]
    best = min(fitting, key=lambda key: not NAME_HINT.search(key), default="")
    return RDMs(values, names or stored.labels.get(best), stored.subject_names)


def _as_numbers(array: Array, index: int | None) -> Array:
    if array.dtype.kind not in "fiub":
        raise InputError("it holds no real numbers.")
    if index is not None and not 0 <= index < array.shape[-1]:
        raise InputError(f"its shape {array.shape} has no index {index} on the last axis.")
    return np.squeeze(array if index is None else array[..., index]).astype(np.float64)


def _as_square(array: Array, n_images: int | None) -> Array:
    readings = _square_readings(array) or _condensed_readings(array)
    if not readings:
        raise InputError(
            f"an array of shape {array.shape} is neither square nor condensed RDMs. "
            "For images × voxels, set kind=patterns."
        )
    fitting = [reading for reading in readings if n_images in (None, reading[0])]
    if not fitting:
        counts = " or ".join(str(count) for count, _ in readings)
        raise InputError(f"its RDMs are of {counts} images, but the set has {n_images}.")
    if len(fitting) > 1:
        raise InputError(
            f"in shape {array.shape}, either end could be the subjects. "
            "Save one square RDM a file, or give n_images."
        )
    count, values = fitting[0]
    if values.ndim == 3:
        return values
    square = np.zeros((len(values), count, count))
    square[:, *np.triu_indices(count, 1)] = values
    return square + square.swapaxes(1, 2)


def _square_readings(array: Array) -> list[tuple[int, Array]]:
    stacks: Sequence[Array] = []
    if array.ndim == 2:
        stacks = [array[None]]
    elif array.ndim == 3:
        stacks = [array, np.moveaxis(array, -1, 0)]
    square = [stack for stack in stacks if stack.shape[1] == stack.shape[2] >= 3]
    if len(square) > 1:
        square = [stack for stack in square if _is_symmetric(stack)] or square[:1]
    return [(stack.shape[1], stack) for stack in square]


def _condensed_readings(array: Array) -> list[tuple[int, Array]]:
    tables = {1: [array[None]], 2: [array, array.T]}.get(array.ndim, [])
    counts = [(1 + isqrt(1 + 8 * table.shape[1])) // 2 for table in tables]
    return [
        (n, table)
        for n, table in zip(counts, tables, strict=True)
        if n >= 3 and n * (n - 1) // 2 == table.shape[1] and len(table) <= MAX_SUBJECTS
    ]


def _is_symmetric(rdms: Array) -> bool:
    tolerance = 1e-4 * np.abs(np.nan_to_num(rdms)).max()
    return np.allclose(rdms, rdms.swapaxes(-1, -2), atol=tolerance, rtol=0, equal_nan=True)


def _checked(rdm: Array) -> Array:
    above = np.triu_indices(len(rdm), 1)
    upper, lower, diagonal = rdm[above], rdm.T[above], np.diagonal(rdm)
    filled = [triangle for triangle in (upper, lower) if np.nan_to_num(triangle).any()]
    upper = filled[0] if filled else upper
    if len(filled) == 2 and not _is_symmetric(rdm):
        raise InputError("its matrix is not symmetric. For images × voxels, set kind=patterns.")
    if missing := int((~np.isfinite(upper)).sum()):
        raise InputError(f"an RDM has {missing} missing or infinite dissimilarities.")
    if np.ptp(upper) == 0:
        raise InputError("an RDM has the same value for all pairs of images.")
    if np.abs(np.nan_to_num(diagonal)).max() > 1e-3 * np.abs(upper).max():
        if np.nanmean(diagonal) > upper.mean():
            raise InputError(
                "its diagonal is above the other entries, so it holds similarities. "
                "Save dissimilarities, such as 1 − r."
            )
        if len(filled) == 1:
            raise InputError("its one triangle has no diagonal of zeros. Save the whole matrix.")
    square = np.zeros_like(rdm)
    square[above] = upper
    return square + square.T


def _from_patterns(array: Array, n_images: int | None) -> Array:
    if array.ndim not in (2, 3):
        raise InputError(f"patterns are (subjects ×) images × voxels, not shape {array.shape}.")
    stack = array[None] if array.ndim == 2 else array
    if n_images not in (None, stack.shape[1]):
        raise InputError(
            f"patterns must be (subjects ×) {n_images} images × voxels, not shape {array.shape}."
        )
    rdms = []
    for patterns in stack:
        patterns = patterns[:, ~np.isnan(patterns).all(axis=0)]  # Voxels outside the ROI's mask.
        if not patterns.size or not np.isfinite(patterns).all() or not np.ptp(patterns, 1).all():
            raise InputError("some image's pattern is constant or has missing values.")
        rdms.append(1 - np.corrcoef(patterns))
    return np.stack(rdms)
