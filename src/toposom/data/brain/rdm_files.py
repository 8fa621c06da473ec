"""Arrays, and the names that come with them, out of the files in which labs keep brain data."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from toposom.arrays import Array
from toposom.data.brain.matrix_tables import read_matrix
from toposom.data.names import NAME_HINT
from toposom.data.tables import TABLE_SUFFIXES
from toposom.errors import InputError, first_line, listed, require_choice, suggestion


@dataclass(frozen=True, eq=False)
class Stored:
    """Either one array of unknown layout, or a list with one array for each subject."""

    values: Array | list[Array]
    labels: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The lists beside it that may name its images."""
    subject_names: tuple[str, ...] | None = None


def read_stored(path: Path, key: str | None) -> Stored:
    readers = {".npy": _read_npy, ".npz": _read_npz, ".mat": _read_mat}
    readers |= dict.fromkeys((".h5", ".hdf5"), _read_hdf5)
    readers |= dict.fromkeys(TABLE_SUFFIXES, _read_table)
    if path.suffix.lower() not in readers:
        raise InputError(
            f"{path} is not one of {', '.join(readers)}. Pickles are never read: they can run code."
        )
    if key is not None and path.suffix.lower() in (".npy", *TABLE_SUFFIXES):
        raise InputError(f"{path} holds a single array, so it takes no key.")
    if not path.is_file():
        raise InputError(f"There is no file {path}. Check the path.")
    try:
        return readers[path.suffix.lower()](path, key)
    except InputError:
        raise
    except Exception as error:  # Each format's library has its own errors for a damaged file.
        cause = "it holds pickled objects" if "pickle" in str(error) else first_line(error)
        raise InputError(f"Cannot read {path}: {cause}. Save plain numeric arrays.") from error


def _read_npy(path: Path, key: str | None) -> Stored:
    return Stored(np.load(path, allow_pickle=False))


def _read_npz(path: Path, key: str | None) -> Stored:
    with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
        return _choose(path, dict(archive), key)


def _read_mat(path: Path, key: str | None) -> Stored:
    from pymatreader import read_mat
    from scipy.io import loadmat

    def content(value: Any) -> Any:
        if isinstance(value, np.ndarray) and value.dtype.names:
            return {name: content(value[name]) for name in value.dtype.names}
        if isinstance(value, np.ndarray) and value.dtype == object:
            return [content(item) for item in value.flat] if value.ndim else content(value.item())
        return value

    try:
        # Not pymatreader, which drops all but the first column of a v5 struct array.
        variables = {
            k: content(v) for k, v in loadmat(path, squeeze_me=True).items() if k[0] != "_"
        }
    except NotImplementedError:  # Version 7.3.
        variables = read_mat(path)
    return _choose(path, variables, key)


def _read_hdf5(path: Path, key: str | None) -> Stored:
    import h5py

    def content(item: Any) -> Any:
        if isinstance(item, h5py.Dataset):
            return item.asstr()[()] if h5py.check_string_dtype(item.dtype) else item[()]
        members = {name: content(member) for name, member in item.items()} | dict(item.attrs)
        # rsatoolbox stores a list as a group whose members are numbered.
        numbered = members and all(name.isdigit() for name in members)
        return [members[name] for name in sorted(members, key=int)] if numbered else members

    with h5py.File(path) as file:
        variables = content(file)
    if "dissimilarities" not in variables:
        return _choose(path, variables, key)
    described = {name.lower(): v for name, v in variables.get("rdm_descriptors", {}).items()}
    values = list(variables["dissimilarities"])

    def descriptor(*names: str) -> list[str]:
        found = next((described[name] for name in names if name in described), "")
        return list(map(str, np.broadcast_to(np.ravel(found), len(values))))

    regions, subjects = descriptor("roi", "region"), descriptor("subj", "subject", "name")
    if key is not None:
        require_choice(f"ROI in {path}:", key, dict.fromkeys(regions))
    elif len(set(regions)) > 1:
        raise InputError(f"{path} holds the ROIs {listed(dict.fromkeys(regions))}. Set key to one.")
    kept = [place for place, region in enumerate(regions) if key in (None, region)]
    names = tuple(subjects[place] for place in kept) if any(subjects) else None
    labels = _labels(variables.get("pattern_descriptors", {}))
    return Stored([values[place] for place in kept], labels, names)


def _choose(path: Path, variables: Mapping[str, Any], key: str | None) -> Stored:
    found = _numeric(variables)
    if not found:
        raise InputError(f"{path} holds no numeric array.")
    if key is None:
        # Scalars and short vectors beside the data are settings, such as a struct's colors.
        ids = _labels(variables)
        large = [n for n, (v, _) in found.items() if np.size(_first(v)) > 3 and n not in ids]
        if len(large or found) > 1:
            raise InputError(f"{path} holds several arrays: {listed(found)}. Choose one with key.")
        key = (large or list(found))[0]
    key = f"{key}.RDM" if f"{key}.RDM" in found else key
    if key not in found:
        raise InputError(f"{path} has no array {key!r}. {suggestion(key, found)}")
    values, siblings = found[key]
    labels = _labels(variables) | _labels(siblings)
    # In a struct array, `name` is each RDM's own.
    subjects = labels.pop("name", None) if siblings is not variables else None
    return Stored(values, labels, subjects)


def _numeric(variables: Mapping[str, Any], prefix: str = "") -> dict[str, tuple[Any, Any]]:
    """Numeric arrays and lists of them by dotted name, each with the variables beside it."""
    found: dict[str, tuple[Any, Any]] = {}
    for name, value in variables.items():
        if isinstance(value, Mapping):
            found |= _numeric(value, f"{prefix}{name}.")
        elif isinstance(first := _first(value), np.ndarray) and first.dtype.kind in "fiub":
            found[f"{prefix}{name}"] = (value, variables)
    return found


def _first(value: Any) -> Any:
    return value[0] if isinstance(value, list) and value else value


def _is_vector(value: Any) -> bool:
    if isinstance(value, list):
        return all(map(np.isscalar, value))
    return isinstance(value, np.ndarray) and value.ndim == 1


def _labels(variables: Mapping[str, Any]) -> dict[str, tuple[str, ...]]:
    """Lists of text, and lists of whole numbers whose name says that they identify images."""
    found = {}
    for key, value in variables.items():
        if not _is_vector(value):
            continue
        items = [v.decode() if isinstance(v, bytes) else v for v in np.asarray(value, object)]
        if all(isinstance(item, str) for item in items):
            found[key] = tuple(item.strip() for item in items)
        elif NAME_HINT.search(key) and all(isinstance(i, Real) and i % 1 == 0 for i in items):
            found[key] = tuple(str(int(item)) for item in items)
    return found


def _read_table(path: Path, key: str | None) -> Stored:
    values, names = read_matrix(path)
    return Stored(values, {"names": names} if names else {})
