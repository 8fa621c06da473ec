"""The arrays of a file of responses or positions, read without running any code from it."""

import pickle
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from toposom.data.brain.variables import UNREADABLE, read_mat, unpacked_mat
from toposom.errors import InputError, listed, reading
from toposom.utils.arrays import Array, as_array, as_texts

POSITION_KEYS = ("positions", "coordinates")
"""Ours, and TDANN's."""
UNNAMED_MATLAB_OBJECT = "None"
"""SciPy cannot read the name of a string array or a table, and lists it under this one."""


@dataclass(frozen=True)
class _Unusable:
    """Stands for an entry that is no array. That matters only if the entry is needed."""

    cause: str


def read_arrays(path: str | Path) -> dict[str, Array]:
    """The arrays of an NPZ, NPY, MAT or PyTorch file, by name. A lone array is `positions`."""
    with reading(Path(path).expanduser()) as file, file.open("rb") as stream:
        suffix = file.suffix.lower()
        if suffix == ".mat":
            return _usable(read_mat(file), str(path), from_matlab=True)
        content = _load_torch(file) if suffix in (".pt", ".pth") else _load_numpy(stream, file)
        entries = content if isinstance(content, Mapping) else {"positions": content}
        return _usable(entries, str(path))


def arrays_of(entries: Mapping[str, Any], origin: str) -> dict[str, Array]:
    """As `read_arrays`, for any mapping, such as one from `np.load` or `scipy.io.loadmat`."""
    if "__header__" in entries:
        return _usable(unpacked_mat(entries), origin, from_matlab=True)
    return _usable(entries, origin)


def _load_numpy(stream: Any, path: Path) -> Any:
    try:
        return np.load(stream, allow_pickle=False)
    except ValueError as error:
        # NumPy's own message advises allowing pickles, which would let the file run code.
        cause = (
            "holds Python objects, or is cut off"
            if path.suffix.lower() == ".npy"
            else "is not an NPZ, NPY, MAT or PT file"
        )
        raise InputError(f"{path} {cause}. Save plain arrays with np.savez.") from error


def _load_torch(path: Path) -> Any:
    """Tensors and plain values, and also NumPy's arrays of numbers or text."""
    dtypes = {type(np.dtype(code)) for code in "?bBhHiIlLqQefdSU"}
    builders: list[Any] = [value.__reduce__()[0] for value in (np.empty(0), np.float64(0))]
    in_numpy_1 = [(build, f"numpy.core.multiarray.{build.__name__}") for build in builders]
    needed: set[Any] = {np.ndarray, np.dtype, *dtypes, *builders, *in_numpy_1}
    # On leaving, torch forgets what it was given here, even if the caller had allowed it before.
    added = list(needed - set(torch.serialization.get_safe_globals()))
    try:
        with torch.serialization.safe_globals(added):
            return torch.load(path, map_location="cpu", weights_only=True)
    except (pickle.UnpicklingError, RuntimeError) as error:
        # torch's own messages advise loading the file in a way that would let it run code.
        raise InputError(
            f"{path} is damaged, or is not a PyTorch file of plain data. Other objects are never "
            "read, since they can run code. Save only tensors, NumPy arrays and lists of strings."
        ) from error


def _usable(entries: Mapping[str, Any], origin: str, from_matlab: bool = False) -> dict[str, Array]:
    """The entries that are arrays. Others, such as a dict of settings, are passed over."""
    found = {name: _entry(entries, name) for name in entries if isinstance(name, str)}
    if len(found) == 1 and isinstance(inner := next(iter(found.values())), Mapping):
        return _usable(inner, origin, from_matlab)  # One struct or dict holds everything.
    arrays = {}
    for name, value in found.items():
        is_set = f"{name}_files" in found
        is_names = name.endswith("_files") and name.removesuffix("_files") in found
        if isinstance(value, np.ndarray):
            if from_matlab and is_set and value.ndim > 2:
                raise InputError(
                    f"{name} in {origin} has shape {value.shape}, and MATLAB and NumPy number such "
                    "units differently. Reshape it to (images, units), in the positions' order."
                )
            arrays[name] = (
                np.array(as_texts(value)) if is_names and value.dtype.hasobject else value
            )
        elif is_set or is_names or name in (*POSITION_KEYS, "dims", UNNAMED_MATLAB_OBJECT):
            what = "A variable" if name == UNNAMED_MATLAB_OBJECT else name
            cause = value.cause if isinstance(value, _Unusable) else "is a dict, not an array."
            raise InputError(f"{what} in {origin} {cause}")
    if not arrays:
        raise InputError(f"{origin} holds no arrays, only {listed(found) or 'an empty mapping'}.")
    return arrays


def _entry(entries: Mapping[str, Any], name: str) -> Array | Mapping[str, Any] | _Unusable:
    try:
        value = entries[name]
    except ValueError:  # An NPZ file refuses a pickled entry only when it is asked for.
        return _Unusable(
            "holds Python objects, which are never read since they can run code. Save numbers as "
            "a plain array, and names with np.array(names, dtype=str)."
        )
    if isinstance(value, np.ndarray) and value.dtype.hasobject and value.size == 1:
        value = value.item()  # loadmat wraps each field of a struct in an array.
    if isinstance(value, Mapping):
        return value
    if value is UNREADABLE:
        return _Unusable(
            "is a MATLAB string array or table, which only MATLAB can read. Save names with "
            "cellstr, and numbers as a matrix."
        )
    try:
        return as_array(value)
    except ValueError:
        return _Unusable("is not an array, since its rows differ in length.")
