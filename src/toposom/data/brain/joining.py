"""Joining an ROI's RDMs to the images of a set."""

import glob
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from toposom.arrays import Array
from toposom.data.brain.rdms import RDMs, read_rdms
from toposom.data.brain.region import Region
from toposom.data.listing import natural_order
from toposom.data.names import match_files
from toposom.errors import InputError, listed, require_choice, require_flag
from toposom.progress import notice


def load_roi(
    declared: Any,
    root: Path,
    files: Sequence[str],
    labels: Mapping[str, Array],
    manifest_order: Sequence[str] | None,
) -> Region:
    """RDMs whose rows follow `files`, which `manifest_order` lists as a manifest does.

    `declared` is a path, or a mapping of `path` with `key`, `kind` or `names`. The path is
    relative to `root`, and may hold a * to take a file for each subject.
    """
    options = dict(declared) if isinstance(declared, Mapping) else {"path": declared}
    for option in options:
        require_choice("brain data setting", option, ("path", "key", "kind", "names"))
    if not options.get("path"):
        raise InputError("An ROI under `brain` has no path.")
    use_names = options.pop("names", True)
    require_flag("An ROI's `names`", use_names)
    pattern = root / Path(options.pop("path")).expanduser()
    matches = glob.glob(glob.escape(str(pattern)).replace("[*]", "*"))  # noqa: PTH207
    stacks, all_named = [], True
    for path in map(Path, natural_order(matches) or [str(pattern)]):
        rdms = read_rdms(path, n_images=len(files), **options)
        order = np.arange(len(files))
        named = _images_of_rows(rdms.image_names, files, path) if use_names else None
        if named is not None:
            order = np.argsort(named)
        elif manifest_order is not None and list(manifest_order) != list(files):
            raise InputError(
                f"{path} names no images, and the manifest is not in the order of the file names, "
                "so the rows could follow either. Save the names with the RDMs."
            )
        all_named &= named is not None
        stacks.append(_one_per_subject(rdms, path)[:, order][:, :, order])
    joined = "joined by name" if all_named else "in the files' natural order"
    return Region(np.concatenate(stacks), joined)


def _images_of_rows(names: Sequence[str] | None, files: Sequence[str], path: Path) -> Any:
    """The index of each row's image, or None if the rows are not named."""
    if names is None:
        return None
    if all(map(str.isdigit, names)):
        ids = [int(name) for name in names]
        endings = (re.search(r"\d+$", Path(file).stem) for file in files)
        numbers = [int(ending[0]) if ending else -1 for ending in endings]
        if sorted(numbers) == sorted(set(ids)):
            return [numbers.index(number) for number in ids]
        if min(ids) <= 1 and ids == list(range(min(ids), min(ids) + len(ids))):
            return None  # They only count the rows.
    try:
        return match_files(names, files, path)
    except InputError as error:
        raise InputError(f"{error} To go by order, give the ROI names: false.") from None


def _one_per_subject(rdms: RDMs, path: Path) -> Array:
    """Tests count subjects, so a subject's RDMs (`ROI | name | Session: n`) are averaged."""
    if rdms.subject_names is None or len(rdms.subject_names) != len(rdms):
        return rdms.values
    if (
        len(regions := {n.split("|")[0].strip() for n in rdms.subject_names if n.count("|") > 1})
        > 1
    ):
        raise InputError(f"{path} mixes the regions {listed(sorted(regions))}. Save each apart.")
    owners = np.array([re.sub(r"(?i)session\W*\d+", "", name) for name in rdms.subject_names])
    subjects = dict.fromkeys(owners)
    # One name for all RDMs, and no session in it, is the name of the data and not of a subject.
    if len(subjects) == len(rdms) or set(rdms.subject_names) == {owners[0]}:
        return rdms.values
    notice(f"{path}: averaged {len(rdms)} scanning sessions into {len(subjects)} subject(s).")
    return np.stack([rdms.values[owners == subject].mean(0) for subject in subjects])
