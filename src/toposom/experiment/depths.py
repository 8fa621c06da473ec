"""`layer=all`: one run for each block of the backbone, from one pass over the images."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf, read_write

from toposom.backbones.spec import BackboneSpec
from toposom.conf.resolvers import folder_name
from toposom.errors import InputError, listed
from toposom.experiment.config.hydra_job import HydraJob
from toposom.experiment.config.instantiation import shared_backbone
from toposom.utils.progress import log
from toposom.utils.schema import parsed


def at_every_depth(run: Callable[..., object], config: DictConfig, job: HydraJob) -> None:
    """Calls `run` as if a sweep had listed the blocks. A failed layer costs no other."""
    if config.optimized_metric is not None:
        raise InputError("With layer=all a job has many maps, so no one optimized_metric.")
    if config.get("finetune"):
        raise InputError(
            "Fine-tune at one layer. Then layer=all backbone.weights=RUN/map.ckpt maps every block."
        )
    if "WANDB_SWEEP_ID" in os.environ:
        raise InputError("A W&B agent's job is one run. List the layers in the sweep's file.")
    backbone = shared_backbone(
        parsed(BackboneSpec, _plain(config.backbone), "backbone"), job.command
    )
    layers, pool = list(backbone.blocks()), config.pool
    failed: dict[str, str] = {}
    for layer in layers:
        folder = job.folder / folder_name(f"layer={layer}")
        config.layer = layer
        config.pool = "mean" if backbone.layer(layer).is_vector else pool
        _move_output(folder)
        own = replace(
            job,
            folder=folder,
            overrides=job.overrides | {"layer": layer},
            sweep=job.sweep or job.folder.name,
            sweep_values=job.sweep_values | {"layer": layers},
            sweep_folder=job.sweep_folder or job.folder,
        )
        try:
            run(_plain(config), own)
        except InputError as error:
            if str(error) in failed.values():  # Then it is no fault of one layer.
                raise
            failed[layer] = str(error)
            log.warning(f"Layer {layer} failed: {error}")
    if failed:
        raise InputError(f"Of {len(layers)} layers, {listed(failed)} failed.")
    with suppress(OSError):  # It is empty if the sweep has these runs under an earlier name.
        job.folder.rmdir()
    print(
        f"\nCompare the {len(layers)} layers with: toposom compare {job.sweep_folder or job.folder}"
    )


def _plain(config: DictConfig) -> dict[str, Any]:
    return cast(dict[str, Any], OmegaConf.to_container(config, resolve=True))


def _move_output(folder: Path) -> None:
    """Loggers and callbacks find their folder through ${hydra:runtime.output_dir}."""
    folder.mkdir(exist_ok=True)
    hydra: Any = HydraConfig.get()
    with read_write(hydra):
        hydra.runtime.output_dir = str(folder)
