"""Joining an ROI's RDMs to the images of a set."""

import glob
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from toposom.arrays import Array
from toposom.data.listing import natural_order
from toposom.data.names import match_files
from toposom.data.rdms import RDMs, read_rdms
from toposom.errors import InputError, listed, require_choice
from toposom.progress import notice


def load_roi(declared: Any, root: Path, files: Sequence[str], order_is_clear: bool) -> RDMs:
    """RDMs whose rows follow `files`. They keep `image_names` only if joined by name.

    `declared` is a path, or a mapping of `path` with `key` or `kind`. The path is relative to
    `root`, and may hold a * to take a file for each subject.
    """
    options = dict(declared) if isinstance(declared, Mapping) else {"path": declared}
    for option in options:
        require_choice("brain data setting", option, ("path", "key", "kind"))
    if not options.get("path"):
        raise InputError("An ROI under `brain` has no path.")
    pattern = root / Path(options.pop("path")).expanduser()
    matches = glob.glob(glob.escape(str(pattern)).replace("[*]", "*"))  # noqa: PTH207
    stacks, all_named = [], True
    for path in map(Path, natural_order(matches) or [str(pattern)]):
        rdms = read_rdms(path, n_images=len(files), **options)
        order = np.arange(len(files))
        if rdms.image_names:
            order = np.argsort(match_files(rdms.image_names, files, path))
        elif not order_is_clear:
            raise InputError(
                f"{path} names no images, and the manifest is not in the order of the file names, "
                "so the rows could follow either. Save the names with the RDMs."
            )
        all_named &= bool(rdms.image_names)
        stacks.append(_one_per_subject(rdms, path)[:, order][:, :, order])
    return RDMs(np.concatenate(stacks), tuple(files) if all_named else None)


def _one_per_subject(rdms: RDMs, path: Path) -> Array:
    """Tests count subjects, so RDMs named `ROI | subject | Session: n` are averaged by subject."""
    if rdms.subject_names is None or len(rdms.subject_names) != len(rdms):
        return rdms.values
    if (
        len(regions := {n.split("|")[0].strip() for n in rdms.subject_names if n.count("|") > 1})
        > 1
    ):
        raise InputError(f"{path} mixes the regions {listed(sorted(regions))}. Save each apart.")
    owners = np.array([re.sub(r"(?i)session\W*\d+", "", name) for name in rdms.subject_names])
    subjects = dict.fromkeys(owners)
    if len(subjects) == len(rdms) or set(owners) == set(rdms.subject_names):
        return rdms.values
    notice(f"{path}: averaged {len(rdms)} scanning sessions into {len(subjects)} subject(s).")
    return np.stack([rdms.values[owners == subject].mean(0) for subject in subjects])
