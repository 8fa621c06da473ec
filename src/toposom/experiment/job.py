"""The two jobs, each from a composed config to a run folder and the objective of a search."""

from dataclasses import asdict
from typing import Any

import pytorch_lightning as pl

from toposom.analyses.running import chosen_analyses
from toposom.experiment.callbacks import Evaluation
from toposom.experiment.checkpoints import ResumeCheckpoint, SaveMap
from toposom.experiment.config.hydra_job import HydraJob
from toposom.experiment.config.instantiation import instantiated, shared_backbone
from toposom.experiment.config.settings import EvaluateConfig, TrainConfig
from toposom.experiment.datamodule import ExtractedData
from toposom.experiment.inputs.evaluated import evaluated, with_sets_of_responses
from toposom.experiment.inputs.run_inputs import Inputs, training_inputs
from toposom.experiment.module import SheetModule, SOMModule
from toposom.experiment.recording import Recording
from toposom.experiment.trainer import late_refusals, make_trainer
from toposom.utils.schema import parsed


def train(settings: dict[str, Any], job: HydraJob) -> float | None:
    """Fits a map and evaluates it. All that can be refused is refused before any long work."""
    with Recording("train", settings, job) as run, late_refusals():
        config = parsed(TrainConfig, settings)
        analyses = chosen_analyses(config.analyses, config.stimuli)
        callbacks = instantiated("callbacks", config.callbacks, pl.Callback)
        backbone = shared_backbone(config.backbone, job.command)
        inputs = training_inputs(config, backbone, analyses, job.sweep_values)
        run.identify(config.as_recorded(), inputs, analyses, callbacks)

        module = map_module(config, inputs, run.for_checkpoint)
        evaluation = Evaluation(analyses=analyses, **run.evaluation_settings)
        resume = ResumeCheckpoint(run.record.identity, config.trainer["checkpoint_seconds"])
        callbacks = [SaveMap(run.folder.checkpoint), evaluation, resume, *callbacks]
        trainer = make_trainer(config, job, callbacks, max_epochs=module.rule.total_epochs)
        module.scheduled(trainer)

        if run.begin(trainer, inputs):
            data = ExtractedData(inputs, config.validation_fraction)
            trainer.fit(module, data, ckpt_path=resume.found(), weights_only=True)
            run.conclude(trainer, evaluation, module.history)
            resume.discard(trainer)
        return run.objective(config.optimized_metric)


def map_module(config: TrainConfig, inputs: Inputs, run_record: dict[str, Any]) -> SOMModule:
    module = SOMModule(
        **asdict(config.map),
        rule=config.rule["name"],
        rule_settings=config.rule_settings,
        seed=config.seed,
        readout=config.readout,
        scale=config.features.scale,
        backbone=inputs.backbone,
        layer=inputs.tap or config.layer,
    )
    module.run_record = run_record
    return module


def evaluate(settings: dict[str, Any], job: HydraJob) -> float | None:
    """Evaluates a saved map, another model's sheet, or a backbone's layers against brain data."""
    with Recording("evaluate", settings, job) as run, late_refusals():
        config = with_sets_of_responses(parsed(EvaluateConfig, settings), job)
        analyses = chosen_analyses(config.analyses, config.stimuli)
        callbacks = instantiated("callbacks", config.callbacks, pl.Callback)
        model = evaluated(config, analyses, job)
        run.identify(model.config, model.inputs, analyses, callbacks, model.choices)

        module: pl.LightningModule = SheetModule(model.sheet)
        if model.saved:
            module = SOMModule.of(model.saved, model.inputs.backbone, model.inputs.tap)
        evaluation = Evaluation(analyses=analyses, **run.evaluation_settings)
        trainer = make_trainer(config, job, [evaluation, *callbacks])

        if run.begin(trainer, model.inputs):
            trainer.test(module, ExtractedData(model.inputs), verbose=False)
            run.conclude(trainer, evaluation, model.saved.history if model.saved else None)
        return run.objective(config.optimized_metric)
