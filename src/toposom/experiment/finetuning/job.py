"""The job that trains a backbone through its map, and then makes an ordinary run of it."""

from dataclasses import replace
from typing import Any, cast

import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import StochasticWeightAveraging, WeightAveraging

from toposom.analyses.running import ChosenAnalysis, chosen_analyses
from toposom.errors import InputError
from toposom.experiment.callbacks import Evaluation
from toposom.experiment.checkpoints import ResumeCheckpoint, SaveMap
from toposom.experiment.config.hydra_job import HydraJob
from toposom.experiment.config.instantiation import instantiated, shared_backbone
from toposom.experiment.config.settings import FinetuneSettings, TrainConfig
from toposom.experiment.datamodule import ExtractedData
from toposom.experiment.finetuning.data import TuningData
from toposom.experiment.finetuning.evaluation import TuningEvaluation
from toposom.experiment.finetuning.module import TuningModule
from toposom.experiment.finetuning.task import Task
from toposom.experiment.inputs.run_inputs import Inputs, training_inputs
from toposom.experiment.job import map_module
from toposom.experiment.module import SOMModule
from toposom.experiment.recording import Recording
from toposom.experiment.trainer import Devices, late_refusals, make_trainer
from toposom.features.sets import PendingFeatures
from toposom.utils.progress import log
from toposom.utils.schema import parsed


def train(settings: dict[str, Any], job: HydraJob) -> float | None:
    """The final map is fitted afresh, as any other run's is, so that only the features differ."""
    with Recording("train", settings, job) as run, late_refusals():
        config = parsed(TrainConfig, settings)
        tuning = cast(FinetuneSettings, config.finetune)
        analyses = chosen_analyses(config.analyses, config.stimuli)
        callbacks = instantiated("callbacks", config.callbacks, pl.Callback)
        if any(isinstance(c, StochasticWeightAveraging | WeightAveraging) for c in callbacks):
            raise InputError("Weight averaging would change what must stay frozen. Leave it out.")
        inputs = training_inputs(
            config, shared_backbone(config.backbone, job.command), analyses, {}
        )
        run.identify(config.as_recorded(), inputs, analyses, callbacks)

        data = _data(config, tuning, inputs)
        module = TuningModule(config, tuning, data, run.for_checkpoint)
        watching = TuningEvaluation(analyses=analyses, **run.evaluation_settings)
        resume = ResumeCheckpoint(run.record.identity, config.trainer["checkpoint_seconds"])
        trainer = make_trainer(config, job, [watching, resume, *callbacks], num_sanity_val_steps=0)
        if run.begin(trainer, inputs):
            if run.leads:
                log.info(f"The task is {data.task}. {data.held.sum()} images are held out.")
            trainer.fit(module, datamodule=data, ckpt_path=resume.found(), weights_only=True)
            # All processes fill the cache, from which the first goes on alone.
            analyses = [module.outcome(), *analyses]
            data.stimuli_through(module.tuned(), grids=True)
            if trainer.world_size > 1:
                torch.distributed.destroy_process_group()
            if run.leads:
                final, evaluation = _fit_afresh(
                    run, config, inputs.through(module.tuned()), analyses
                )
                evaluation.send(trainer, None)
                run.note_tuning(module.tuned().origin, module.course, watching.during_fit)
                run.conclude(trainer, evaluation, final.history)
                resume.discard(trainer)
        return run.objective(config.optimized_metric)


def _fit_afresh(
    run: Recording, config: TrainConfig, inputs: Inputs, analyses: list[ChosenAnalysis]
) -> tuple[SOMModule, Evaluation]:
    """Without loggers, whose epochs are those of the fine-tuning."""
    settings: dict[str, Any] = run.evaluation_settings | {"every_n_epochs": None}
    module = map_module(config, inputs, run.for_checkpoint)
    evaluation = Evaluation(analyses=analyses, **settings)
    alone = replace(config, trainer=Devices.of(config.trainer).first_alone(), logger={})
    trainer = make_trainer(alone, run.job, [SaveMap(run.folder.checkpoint), evaluation])
    trainer.fit(module, ExtractedData(inputs, config.validation_fraction))
    return module, evaluation


def _data(config: TrainConfig, tuning: FinetuneSettings, inputs: Inputs) -> TuningData:
    if not isinstance(source := inputs.training, PendingFeatures):
        raise InputError("Fine-tuning needs images, and images=features has none.")
    backbone = source.extractor.backbone
    taps = {name: backbone.tap(name, config.pool) for name in [config.layer, *tuning.other_layers]}
    task = Task.of(backbone, source.images, config.images, tuning.classes)
    held = inputs.held_out(config.validation_fraction)
    return TuningData(inputs, taps, task, held, tuning.batch_size, config.seed)
