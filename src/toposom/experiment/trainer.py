"""A quiet Lightning Trainer on the configured devices."""

import logging
import warnings
from collections.abc import Mapping
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities import rank_zero_only
from pytorch_lightning.utilities.warnings import PossibleUserWarning

from toposom.errors import InputError, require_choice, require_count
from toposom.experiment.checkpoints import AtomicCheckpointIO


def is_follower(settings: Mapping[str, Any]) -> bool:
    """DDP's other processes run the same command, and must write nothing."""
    is_alone = settings["devices"] == settings["num_nodes"] == 1
    return not is_alone and rank_zero_only.rank != 0  # type: ignore[attr-defined]


def make_trainer(settings: Mapping[str, Any], epochs: int, in_sweep: bool) -> pl.Trainer:
    # Apple's MPS is not offered: the rules and statistics need float64.
    require_choice("trainer.accelerator", settings["accelerator"], ("auto", "cpu", "cuda", "gpu"))
    require_count("trainer.devices", settings["devices"])
    require_count("trainer.num_nodes", settings["num_nodes"])
    gpus = torch.cuda.device_count()
    on_gpu = settings["accelerator"] in ("cuda", "gpu") or (
        settings["accelerator"] == "auto" and gpus
    )
    if on_gpu and gpus < settings["devices"]:
        raise InputError(
            f"This machine has {gpus} CUDA GPU(s). Check trainer.accelerator and devices."
        )
    several = settings["devices"] * settings["num_nodes"] > 1
    if several and in_sweep:
        raise InputError(
            "A multirun takes one device a job. Use a launcher to run jobs in parallel."
        )
    for library in ("pytorch_lightning", "lightning_fabric"):
        logging.getLogger(library).setLevel(logging.WARNING)
    warnings.filterwarnings("ignore", category=PossibleUserWarning)
    warnings.filterwarnings("ignore", ".*LeafSpec")  # Lightning's own use of torch.
    # A lone job under SLURM must not take its rank and signals from the cluster.
    environment = [] if several else [LightningEnvironment()]
    return pl.Trainer(
        accelerator="cuda" if on_gpu else "cpu",
        devices=settings["devices"],
        num_nodes=settings["num_nodes"],
        strategy="ddp" if several else "auto",
        max_epochs=epochs,
        plugins=[AtomicCheckpointIO(), *environment],
        logger=False,
        enable_checkpointing=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        use_distributed_sampler=False,
        inference_mode=False,
    )
