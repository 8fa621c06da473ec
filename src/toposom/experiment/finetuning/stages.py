"""The two stages of fine-tuning: training the backbone, and fitting the final map to it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import StochasticWeightAveraging, WeightAveraging

from toposom.errors import InputError
from toposom.experiment.callbacks import Evaluation
from toposom.experiment.config.hydra_job import HydraJob
from toposom.experiment.config.settings import FinetuneSettings, TrainConfig
from toposom.experiment.finetuning.data import TuningData
from toposom.experiment.finetuning.module import TuningModule
from toposom.experiment.plan import RunPlan
from toposom.experiment.setups import Setup, evaluation_arguments, fit_setup
from toposom.experiment.trainer import Devices, make_trainer
from toposom.utils.storage import write_json


def tuning_setup(plan: RunPlan, job: HydraJob, callbacks: Sequence[pl.Callback]) -> Setup:
    """For `Trainer.fit`, which then trains the backbone through its map."""
    if any(isinstance(c, StochasticWeightAveraging | WeightAveraging) for c in callbacks):
        raise InputError("Weight averaging would change what must stay frozen. Leave it out.")
    config = cast(TrainConfig, plan.config)
    settings = cast(FinetuneSettings, config.finetune)
    data = TuningData(plan.inputs, config, settings)
    module = TuningModule(config, settings, data, plan.for_checkpoint)
    evaluation = TuningEvaluation(**evaluation_arguments(plan, job))
    trainer = make_trainer(config, job, [evaluation, *callbacks], num_sanity_val_steps=0)
    return Setup(plan, trainer, module, data, evaluation)


def fit_final_map(tuning: Setup, job: HydraJob) -> Setup:
    """Fits a new map to the tuned backbone, as any other run does, so only the features differ.

    Every process must call it. All fill the cache, from which the first goes on alone.

    Returns:
        In the first process, the setup of that fit, but with the fine-tuning's Trainer.
    """
    plan, trainer, module = tuning.plan, tuning.trainer, cast(TuningModule, tuning.module)
    analyses = [module.outcome(), *plan.analyses]
    module.data.stimuli_through(module.tuned(), grids=True)
    if trainer.world_size > 1:
        torch.distributed.destroy_process_group()
    if not trainer.is_global_zero:
        return tuning
    config = replace(
        plan.config,
        trainer=Devices.of(plan.config.trainer).first_alone(),
        logger={},  # The loggers count the epochs of the fine-tuning, not of this fit.
        evaluation=replace(plan.config.evaluation, every_n_epochs=None),
    )
    inputs = plan.inputs.through(module.tuned())
    final = fit_setup(replace(plan, config=config, analyses=analyses, inputs=inputs), job, [])
    final.trainer.fit(final.module, final.data)
    final.evaluation.send(trainer, None)
    epochs = [
        {"epoch": done, **numbers, **tuning.evaluation.during_fit.get(done, {})}
        for done, numbers in enumerate(module.course, start=1)
    ]
    write_json(job.folder / "finetune.json", epochs)
    return replace(final, trainer=trainer)


class TuningEvaluation(Evaluation):
    """Shows the stimuli to the network as it is by then, and measures the codebook in training."""

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        module, every = cast(TuningModule, pl_module), self.settings.every_n_epochs
        if self.live and every and (trainer.current_epoch + 1) % every == 0:
            self.stimuli = module.data.stimuli_through(module.tuned(), grids=False)
            self.evaluate_epoch(trainer)

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        """The run's results are those of a map that is fitted afterwards."""
