"""What evaluate.py is given: a saved map, saved responses, a live layer, or no sheet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import pytorch_lightning as pl

from toposom.analyses.running import Analysis
from toposom.backbones.saved import restore_backbone
from toposom.backbones.weights import weights_digest
from toposom.checkpoint import read_checkpoint
from toposom.config import EvaluateConfig
from toposom.errors import InputError, listed
from toposom.experiment.hydra_job import HydraJob
from toposom.experiment.instantiation import make_backbone, module_maker
from toposom.experiment.module import SheetModule, SOMModule
from toposom.experiment.presets import composed, preset_sets
from toposom.foreign import SavedResponses, layer_as_sheet, positions_in, read_arrays
from toposom.inputs import Inputs, network_inputs, response_inputs
from toposom.run_record import flattened
from toposom.schema import parsed

OF_A_FIT = ("images", "map", "rule", "readout")
OF_A_NETWORK = ("backbone", "layer", "pool", "features")
FREE_BACKBONE_KEYS = ("weights", "url", "spatial_layers")
"""Those that may differ from a checkpoint's."""


@dataclass(frozen=True)
class Evaluated:
    module: pl.LightningModule
    inputs: Inputs
    config: dict[str, Any]
    """What was really used, for the record. What does not apply is None."""
    choices: dict[str, str]


def with_sets_of_responses(config: EvaluateConfig) -> EvaluateConfig:
    """Left at its default, `stimuli` means all sets of a file of responses."""
    if config.responses is None or list(config.stimuli) != list(
        composed("evaluate", key="stimuli")
    ):
        return config
    saved = SavedResponses(read_arrays(config.responses), config.responses)
    return replace(config, stimuli=preset_sets(saved.sets)) if saved.sets else config


def evaluated(config: EvaluateConfig, analyses: Sequence[Analysis], job: HydraJob) -> Evaluated:
    if config.checkpoint is not None:
        if config.responses or config.positions:
            raise InputError(
                "A checkpoint brings its own sheet. Leave out responses and positions."
            )
        return _saved_map(config, config.checkpoint, analyses, job)
    if config.responses is not None:
        unused = _unused(config, job, (*OF_A_FIT, *OF_A_NETWORK), "saved responses")
        arrays = read_arrays(config.responses)
        if config.positions is not None:
            arrays["positions"] = positions_in(config.positions)
        sheet, inputs = response_inputs(SavedResponses(arrays, config.responses), config.stimuli)
        return Evaluated(SheetModule(sheet), inputs, unused, {"backbone": inputs.name})
    choices = {"backbone": job.choices["backbone"]}
    if config.positions is not None:
        unused = _unused(config, job, OF_A_FIT, "a layer's own units")
        backbone = make_backbone(config.backbone)
        sheet, tap = layer_as_sheet(backbone, config.layer, config.pool, config.positions)
        inputs = network_inputs(config, backbone, tap, analyses).on(sheet)
        return Evaluated(SheetModule(sheet), inputs, unused, choices)
    what = "a run without a checkpoint or positions (spatial RSA reads backbone.spatial_layers)"
    unused = _unused(config, job, (*OF_A_FIT, "layer", "pool"), what)
    inputs = network_inputs(config, make_backbone(config.backbone), None, analyses)
    if not any(getattr(each, "grid_taps", None) for each in inputs.stimuli):
        raise InputError(
            "There is nothing to evaluate. Set checkpoint, responses or positions, or use "
            "experiment=spatial_rsa with brain data and a backbone whose layers have locations."
        )
    return Evaluated(SheetModule(None), inputs, unused, choices)


def _saved_map(
    config: EvaluateConfig, path: str, analyses: Sequence[Analysis], job: HydraJob
) -> Evaluated:
    saved = read_checkpoint(path, config.readout)
    if saved.backbone is None:
        raise InputError(
            f"{path} names no backbone to show images to. Give SOMModule its `backbone`."
        )
    of_backbone = {key: saved.backbone[key] for key in ("backbone", "layer", "pool")}
    own = (
        dict.fromkeys(OF_A_FIT)
        | {"seed": 0, "features": {}}
        | of_backbone
        | saved.run.get("config", {})
    )
    free = [f"backbone.{key}" for key in FREE_BACKBONE_KEYS]
    chosen = _chosen(
        config, job, ("backbone", "layer", "pool", "seed", "images", "map", "rule", "features")
    )
    theirs, is_module = flattened(own), own["backbone"]["library"] == "module"
    clashes = [
        key
        for key, value in chosen.items()
        if key not in free
        and not key.startswith("features")
        and value != theirs.get(key)
        # A module is named again, and checked by its features.
        and not (is_module and key.startswith("backbone"))
    ]
    if clashes:
        raise InputError(f"The checkpoint already fixes {listed(clashes)}. Leave that out.")
    given = {key: chosen.get(f"backbone.{key}") for key in FREE_BACKBONE_KEYS}
    backbone, tap = restore_backbone(
        saved.backbone,
        weights=given["weights"],
        url=given["url"],
        module=module_maker(config.backbone),
    )
    kept = ("precision", "normalize_stimuli")
    features = {
        k: v for k, v in own["features"].items() if k in kept and f"features.{k}" not in chosen
    }
    layers = given["spatial_layers"] or backbone.spec.spatial_layers
    config = replace(
        config,
        features=replace(config.features, **features),
        backbone=replace(backbone.spec, spatial_layers=layers),
    )
    inputs = network_inputs(config, backbone, tap, analyses)
    module = SOMModule(readout=saved.codebook.readout, backbone=backbone, layer=tap)
    module.adopt(saved)
    module.run_record = {"config": {"features": vars(config.features)}}
    digests = {
        "images": saved.run.get("images_digest", ""),
        "checkpoint": weights_digest(saved.codebook),
    }
    used = {key: own[key] for key in ("layer", "pool", "seed", "images", "map", "rule")}
    used |= {
        "backbone": own["backbone"] | {k: v for k, v in given.items() if v},
        "readout": saved.codebook.readout,
    }
    inputs = replace(inputs, digests={**inputs.digests, **digests})
    choices = saved.run.get("choices", {"backbone": backbone.spec.name})
    return Evaluated(module, inputs, config.as_recorded() | used, choices)


def _unused(
    config: EvaluateConfig, job: HydraJob, groups: Sequence[str], what: str
) -> dict[str, Any]:
    """The config for the record, unless it sets something that would be ignored."""
    if idle := _chosen(config, job, groups):
        raise InputError(f"Leave out {listed(idle, 4)}, which cannot act on {what}.")
    return config.as_recorded() | dict.fromkeys(groups)


def _chosen(config: EvaluateConfig, job: HydraJob, groups: Sequence[str]) -> dict[str, Any]:
    """By dotted key, the values in `groups` that the user set, in a file or on the command line.

    What `experiment=published` says of the fit is no choice, since it also names the stimuli.
    """
    presets = (
        composed("evaluate", ["logger=[]", *more]) for more in ([], ["experiment=published"])
    )
    defaults = [flattened(parsed(EvaluateConfig, each).as_recorded()) for each in presets]
    return {
        key: value
        for key, value in flattened(config.as_recorded()).items()
        if key.split(".")[0] in groups
        and (
            {key, key.split(".")[0]} & set(job.overrides)
            or all(value != each.get(key) for each in defaults)
        )
    }
