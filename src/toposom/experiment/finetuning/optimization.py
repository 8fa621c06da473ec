"""The optimizer and scheduler that the config names, as Lightning takes them."""

from typing import Any

import pytorch_lightning as pl

from toposom.errors import InputError
from toposom.experiment.config.instantiation import instantiate_setting
from toposom.experiment.config.settings import FinetuneSettings


def optimization(
    settings: FinetuneSettings,
    network: list[Any],
    codebooks: list[Any],
    trainer: pl.Trainer | None = None,
) -> dict[str, Any]:
    """For two groups of parameters. With a `trainer`, the schedule must be as long as its fit."""
    own = {"params": codebooks, "lr": settings.codebook_lr, "weight_decay": 0}
    optimizer = instantiate_setting(
        "finetune.optimizer", settings.optimizer, [{"params": network}, own]
    )
    if not settings.scheduler:
        return {"optimizer": optimizer}
    rates = {group["lr"] for group in optimizer.param_groups}
    scheduler = instantiate_setting("finetune.scheduler", settings.scheduler, optimizer)
    if len({group["lr"] for group in optimizer.param_groups}) < len(rates):
        raise InputError(
            "finetune.scheduler gives the network and the codebooks one rate. "
            "Give its rates as lists of two, as in max_lr=[1e-4,5e-3]."
        )
    interval = settings.scheduler_interval
    if trainer and hasattr(scheduler, "total_steps"):
        steps = trainer.estimated_stepping_batches if interval == "step" else trainer.max_epochs
        if scheduler.total_steps != steps:
            raise InputError(
                f"With scheduler_interval={interval}, set finetune.scheduler.total_steps={steps}."
            )
    timing = {"scheduler": scheduler, "interval": interval, "monitor": settings.monitor}
    return {"optimizer": optimizer, "lr_scheduler": timing}
