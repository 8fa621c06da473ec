"""From a config to the images, backbone and layers of a run, all checked before any long work."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from toposom.arrays import Array, as_tensor
from toposom.backbones.backbone import Backbone, Tap
from toposom.backbones.factory import build_backbone
from toposom.backbones.layers import GRID, POOLS
from toposom.backbones.spec import BackboneSpec
from toposom.data.sets import SetSpec, load_stimulus_set, load_training_set
from toposom.errors import InputError, first_line, require_choice
from toposom.features.extraction import Extractor, Request
from toposom.model import SavedMap
from toposom.som.initialization import check_map, require_finite
from toposom.storage import file_digest, value_digest

T = TypeVar("T", SetSpec, BackboneSpec)


@dataclass(frozen=True, eq=False)
class Inputs:
    extractor: Extractor
    tap: Tap | None
    """The map's layer, if the run has a map."""
    grid_taps: Mapping[str, Tap]
    training: Request | Array | None
    stimuli: Sequence[Request]
    training_digest: str | None

    @property
    def requests(self) -> list[Request]:
        return (
            [self.training, *self.stimuli]
            if isinstance(self.training, Request)
            else [*self.stimuli]
        )

    def digests(self) -> dict[str, str]:
        """Keyed by the part of the config that each belongs to."""
        found = {"backbone": self.extractor.backbone.digest}
        if self.training_digest:
            found["images"] = self.training_digest
        for images in (request.images for request in self.stimuli):
            labels = {column: values.tolist() for column, values in images.labels.items()}
            brain = {roi: rdms.digest for roi, rdms in images.brain.items()}
            found[f"stimuli.{images.name}"] = value_digest([images.digest, labels, brain])
        return found

    def describe_sets(self) -> list[dict[str, Any]]:
        return [
            {
                "name": images.name,
                "role": "stimuli" if whole else "training",
                "count": len(images),
                "credit": images.credit,
                "caveat": images.caveat,
                "files": list(images.files) if whole else None,
                "brain_rows": {roi: region.joined for roi, region in images.brain.items()},
            }
            for images, whole in ((request.images, request.whole) for request in self.requests)
        ]


def spec_from(kind: type[T], where: str, settings: Mapping[str, Any]) -> T:
    for key in settings:
        require_choice(f"key of {where}:", key, (f.name for f in fields(kind)))
    return kind(**settings)


def training_inputs(config: Mapping[str, Any], sweep: Mapping[str, Sequence[str]]) -> Inputs:
    settings = dict(config["images"])
    name, path = settings.pop("name"), settings.pop("path", None)
    require_choice("pool", config["pool"], POOLS)
    extractor = _extractor(config, _backbone(config))
    tap = extractor.backbone.tap(str(config["layer"]), config["pool"])
    if config["pool"] in ("max", "cls") and sum(side > 1 for side in tap.layer.shape) <= 1:
        raise InputError(f"Layer {config['layer']} is a vector already. Leave out pool.")
    taps = (tap, *_taps_of_other_jobs(extractor.backbone, config, sweep))
    training: Request | Array
    if path is None:
        images = load_training_set(name, spec_from(SetSpec, "images", settings))
        training, count = Request(images, taps, whole=False), len(images)
    else:
        training = _read_features(Path(path).expanduser(), tap)
        count = len(training)
    check_map(**config["map"], seed=config["seed"], images=count, width=tap.shape[0])
    grid_taps, stimuli = _stimuli(config, extractor.backbone, taps)
    digest = images.digest if path is None else file_digest(Path(path).expanduser())
    return Inputs(extractor, tap, grid_taps, training, stimuli, digest)


def evaluation_inputs(config: Mapping[str, Any], saved: SavedMap | None) -> Inputs:
    backbone = saved.model.backbone if saved else _backbone(config)
    tap = saved.model.tap if saved else None
    grid_taps, stimuli = _stimuli(config, backbone, (tap,) if tap else ())
    if not saved and not grid_taps:
        raise InputError(
            "There is nothing to evaluate. Set checkpoint=PATH, or use experiment=spatial_rsa "
            "with stimuli that have brain data and a backbone whose layers have locations."
        )
    digest = saved.images_digest if saved else None
    return Inputs(_extractor(config, backbone), tap, grid_taps, None, stimuli, digest)


def _backbone(config: Mapping[str, Any]) -> Backbone:
    return build_backbone(spec_from(BackboneSpec, "backbone", config["backbone"]))


def _extractor(config: Mapping[str, Any], backbone: Backbone) -> Extractor:
    settings = config["features"]
    return Extractor(backbone, settings["precision"], settings["batch_size"], settings["workers"])


def _stimuli(
    config: Mapping[str, Any], backbone: Backbone, taps: tuple[Tap, ...]
) -> tuple[dict[str, Tap], list[Request]]:
    sets = [
        load_stimulus_set(name, spec_from(SetSpec, f"stimuli.{name}", settings))
        for name, settings in config.get("stimuli", {}).items()
    ]
    grid_taps = {}
    wanted = config.get("analyses", {}).get("spatial_rsa", {}).get("enabled")
    if wanted and any(images.brain for images in sets):
        layers = config["backbone"]["spatial_layers"] or backbone.default_spatial_layers()
        names = [layers] if isinstance(layers, str) else map(str, layers)
        grid_taps = {name: backbone.tap(name, GRID) for name in names}
    normalize = config["features"]["normalize_stimuli"]
    return grid_taps, [
        Request(images, (*taps, *(grid_taps.values() if images.brain else ())), True, normalize)
        for images in sets
    ]


def _taps_of_other_jobs(
    backbone: Backbone, config: Mapping[str, Any], sweep: Mapping[str, Sequence[str]]
) -> list[Tap]:
    """The first job of a sweep over layers reads them all, so the backbone runs once.

    Flattened layers are left to their own jobs: they are large, and may not fit on the disk.
    """
    taps = []
    for layer in sweep.get("layer", [str(config["layer"])]):
        for pool in set(sweep.get("pool", [config["pool"]])) & set(POOLS) - {"flatten"}:
            with suppress(InputError):  # The job that asks for it reports it.
                taps.append(backbone.tap(layer, pool))
    return taps


def _read_features(path: Path, tap: Tap) -> Array:
    try:
        features = np.lib.format.open_memmap(path, mode="r")
    except (OSError, ValueError) as error:
        raise InputError(
            f"Cannot read {path} as a numeric NPY file: {first_line(error)}"
        ) from error
    if features.dtype.kind not in "fiu" or features.shape[1:] != tap.shape:
        raise InputError(
            f"{path} holds {features.dtype} of shape {features.shape}, but layer {tap.layer.name} "
            f"gives (images, {tap.shape[0]}). Name the backbone and layer that made them."
        )
    require_finite(as_tensor(features))
    return features
