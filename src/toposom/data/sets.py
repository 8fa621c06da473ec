"""From a set's YAML to its ImageSet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from toposom.arrays import Array
from toposom.data.brain.joining import load_roi
from toposom.data.catalog import CATALOG
from toposom.data.contrasts import make_categories, make_contrasts
from toposom.data.emoji import emoji_folder
from toposom.data.fetch import fetch
from toposom.data.image_set import ImageSet
from toposom.data.listing import list_images
from toposom.data.manifest import read_manifest
from toposom.data.names import fold
from toposom.errors import InputError, listed
from toposom.folders import set_folder
from toposom.progress import notice


@dataclass(frozen=True)
class SetSpec:
    """The keys of a set's YAML, which docs/your-images.md describes."""

    root: str | None = None
    source: str | None = None
    obtain: str = ""
    subfolder: str = ""
    manifest: str | None = None
    levels: Sequence[str] = ("label",)
    label_ranges: Mapping[str, Sequence[int]] = field(default_factory=dict)
    categories: Any = None
    contrasts: Mapping[str, Any] = field(default_factory=dict)
    brain: Mapping[str, Any] = field(default_factory=dict)
    background: Sequence[int] = (255, 255, 255)
    credit: str = ""
    caveat: str = ""


def load_training_set(name: str, spec: SetSpec) -> ImageSet:
    folder = _locate(name, spec) / spec.subfolder
    files, _, _ = _files_and_labels(folder, spec)
    return ImageSet(name, folder, tuple(files), background=_background(spec), credit=spec.credit)


def load_stimulus_set(name: str, spec: SetSpec) -> ImageSet:
    home = _locate(name, spec)
    folder = home / spec.subfolder
    try:
        files, labels, manifest_order = _files_and_labels(folder, spec)
        declared = spec.categories or _default_categories(labels, spec)
        categories = make_categories(labels, declared) if declared else {}
        if isinstance(declared, str):
            _require_labelled(files, labels[fold(declared)], declared)
        contrasts = make_contrasts(labels, categories, spec.contrasts)
        brain = {
            str(roi): load_roi(source, home, files, labels, manifest_order)
            for roi, source in spec.brain.items()
        }
    except InputError as error:
        raise InputError(f"Stimulus set {name}: {error}") from error
    return ImageSet(
        name,
        folder,
        tuple(files),
        labels,
        categories,
        contrasts,
        brain,
        _background(spec),
        spec.credit,
        spec.caveat,
    )


def _locate(name: str, spec: SetSpec) -> Path:
    if spec.root is not None:
        return Path(str(spec.root)).expanduser().absolute()
    if spec.source is None:
        raise InputError(f"The image set {name} has no root. Set it to the folder of the images.")
    if spec.source == "emoji":
        return emoji_folder()
    folder = set_folder(spec.source)
    if spec.source in CATALOG:
        return fetch(CATALOG[spec.source], folder)
    if not folder.is_dir():
        raise InputError(
            f"The image set {name} is not at {folder}.\n"
            f"{spec.obtain} Put it in that folder, or set its root to where it is."
        )
    return folder


def _files_and_labels(
    folder: Path, spec: SetSpec
) -> tuple[list[str], dict[str, Array], list[str] | None]:
    """Also the files in the order of the manifest's rows, if there is one."""
    files = list_images(folder)
    if spec.manifest is not None:
        manifest = read_manifest(_manifest_path(folder, spec.manifest), files)
        if unlisted := sorted(set(files) - set(manifest.files)):
            notice(f"Left out, as the manifest does not list them: {listed(unlisted)}.")
        return manifest.files, manifest.labels, manifest.row_order
    if spec.label_ranges:
        return files, {"label": _range_labels(spec.label_ranges, len(files))}, None
    folders = [file.split("/")[:-1] for file in files]
    labels = {
        fold(level): np.array([parts[depth] if depth < len(parts) else "" for parts in folders])
        for depth, level in enumerate(spec.levels)
        if any(depth < len(parts) for parts in folders)
    }
    return files, labels, None


def _manifest_path(folder: Path, manifest: str) -> Path:
    given = Path(manifest).expanduser()
    places = {path.resolve() for path in (folder / given, given) if path.is_file()}
    if len(places) > 1:
        raise InputError(f"The manifest could be {listed(sorted(places))}. Give its full path.")
    if not places:
        raise InputError(f"There is no manifest {manifest}, here or in {folder}.")
    return places.pop()


def _range_labels(ranges: Mapping[str, Sequence[int]], count: int) -> Array:
    expected = max(last for _, last in ranges.values())
    if count != expected:
        raise InputError(f"The folder holds {count} images, but its labels are for {expected}.")
    labels = np.full(count, "", dtype=object)
    for label, (first, last) in ranges.items():
        labels[first - 1 : last] = label
    return labels.astype(str)


def _default_categories(labels: Mapping[str, Array], spec: SetSpec) -> str | None:
    if spec.contrasts or not labels:
        return None
    for column in ("label", "category"):
        if column in labels:
            return column
    if len(labels) > 1:
        raise InputError(f"Set categories to one of the columns {listed(labels)}, or contrasts.")
    return next(iter(labels))


def _require_labelled(files: Sequence[str], column: Array, name: str) -> None:
    if unlabelled := [file for file, label in zip(files, column, strict=True) if not label]:
        raise InputError(
            f"These images have no {name}: {listed(unlabelled)}. "
            "Give each a subfolder or a value in the manifest, or remove it."
        )


def _background(spec: SetSpec) -> tuple[int, int, int]:
    match spec.background:
        case [int(r), int(g), int(b)] if 0 <= min(r, g, b) <= max(r, g, b) <= 255:
            return r, g, b
    raise InputError(f"background must be [red, green, blue] in 0 to 255, not {spec.background}.")
