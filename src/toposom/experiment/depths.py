"""`layer=all`: an ordinary job for each block of the backbone, from one pass over the images."""

import os
from dataclasses import replace
from typing import Any

from omegaconf import DictConfig, OmegaConf

from toposom.backbones.spec import BackboneSpec
from toposom.conf.resolvers import folder_name
from toposom.errors import InputError, listed
from toposom.experiment.claims import removed_if_empty
from toposom.experiment.config.hydra_job import HydraJob, plain_values
from toposom.experiment.config.instantiation import shared_backbone
from toposom.experiment.job import run_job
from toposom.utils.progress import log
from toposom.utils.schema import parsed


def run_every_layer(config: DictConfig, job: HydraJob) -> None:
    """Runs the jobs that a sweep over the blocks would run. A failed layer costs no other."""
    jobs = _layer_jobs(config, job)
    failures: dict[str, str] = {}
    with removed_if_empty(job.folder):  # The sweep may have these runs under an earlier name.
        for layer, (layer_config, layer_job) in jobs.items():
            try:
                with layer_job.as_current():
                    run_job("train", plain_values(layer_config), layer_job)
            except InputError as error:
                if str(error) in failures.values():  # Then it is no fault of one layer.
                    raise
                failures[layer] = str(error)
                log.warning(f"Layer {layer} failed: {error}")
    if failures:
        raise InputError(f"Of {len(jobs)} layers, {listed(failures)} failed.")
    runs = job.sweep_folder or job.folder
    print(f"\nCompare the {len(jobs)} layers with: toposom compare {runs}")


def _layer_jobs(config: DictConfig, job: HydraJob) -> dict[str, tuple[Any, HydraJob]]:
    """A config and a job for each block."""
    if config.optimized_metric is not None:
        raise InputError("With layer=all a job has many maps, so no one optimized_metric.")
    if config.get("finetune"):
        raise InputError(
            "Fine-tune at one layer. Then layer=all backbone.weights=RUN/map.ckpt maps every block."
        )
    if "WANDB_SWEEP_ID" in os.environ:
        raise InputError("A W&B agent's job is one run. List the layers in the sweep's file.")
    spec = parsed(BackboneSpec, plain_values(config.backbone), "backbone")
    backbone = shared_backbone(spec, job.command)
    layers, jobs = list(backbone.blocks()), {}
    for layer in layers:
        pool = "mean" if backbone.layer(layer).is_vector else config.pool
        layer_job = replace(
            job,
            folder=job.folder / folder_name(f"layer={layer}"),
            overrides=job.overrides | {"layer": layer},
            sweep=job.sweep or job.folder.name,
            sweep_values=job.sweep_values | {"layer": layers},
            sweep_folder=job.sweep_folder or job.folder,
        )
        jobs[layer] = OmegaConf.merge(config, {"layer": layer, "pool": pool}), layer_job
    return jobs
