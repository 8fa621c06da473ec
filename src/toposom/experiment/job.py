"""One run, from its config to its folder."""

import os
import platform
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import partial
from importlib.metadata import version
from typing import Any

from toposom.analyses.evidence import Analysis, Evidence
from toposom.errors import InputError, explained, listed
from toposom.experiment.callbacks import Evaluation, analysis_from
from toposom.experiment.datamodule import ImageData
from toposom.experiment.launch import Launch, current_launch
from toposom.experiment.plans import Evaluating, Plan, Training
from toposom.experiment.recorder import Recorder
from toposom.experiment.settings import checked
from toposom.experiment.tracker import Tracker
from toposom.experiment.trainer import is_follower
from toposom.model import CorticalMap
from toposom.report.tables import summary
from toposom.run_folder import Record, RunFolder

LIBRARIES = "toposom torch torchvision timm pytorch-lightning hydra-core wandb numpy scipy pillow"


def run_job(command: str, config: dict[str, Any]) -> None:
    launch = current_launch()
    folder = RunFolder(launch.folder)
    record = Record(
        command,
        _name(launch, launch.choices, config),
        config,
        started=datetime.now().astimezone().isoformat(timespec="seconds"),
        choices=launch.choices,
        overrides=launch.overrides,
        swept=launch.swept,
        versions={"python": platform.python_version()} | {n: version(n) for n in LIBRARIES.split()},
    )
    with ExitStack() as held:
        if not is_follower(config["trainer"]):
            held.enter_context(folder.claimed())
        try:
            plan, analyses = _prepare(command, checked(config, launch.overrides), launch, record)
        except Exception as error:
            if not folder.holds_results:
                _note_failure(folder, record, error)
            raise
        if not plan.trainer.is_global_zero:
            plan.run(ImageData(plan.inputs), None)
            return
        if _is_already_done(folder, record):
            print(f"This run is already complete.\n{summary(folder)}")
            return
        _lead(plan, analyses, launch, record)
    print(summary(folder))
    if record.failures:
        raise InputError(f"{listed(record.failures)} failed; all else is in {folder.path}.")
    plan.clean_up()


def _prepare(
    command: str, config: dict[str, Any], launch: Launch, record: Record
) -> tuple[Plan, dict[str, Analysis]]:
    """All that can be refused is refused here, before any long work."""
    analyses = {
        name: analysis_from(name, settings)
        for name, settings in config.get("analyses", {}).items()
        if settings.get("enabled", True)
    }
    plan: Plan = (Training if command == "train" else Evaluating)(config, launch)
    record.config, record.choices = plan.config, plan.choices
    record.name = _name(launch, plan.choices, plan.config)
    record.digests, record.sets = plan.digests(), plan.inputs.describe_sets()
    if plan.trainer.is_global_zero:
        plan.inputs.extractor.check(plan.inputs.requests)
    return plan, analyses


def _lead(plan: Plan, analyses: dict[str, Analysis], launch: Launch, record: Record) -> None:
    folder, config = RunFolder(launch.folder), plan.config
    # A run that is repeated because part of it failed keeps its record until it has a new one.
    is_repeat = folder.holds_results and folder.record().has_results
    if not is_repeat:
        folder.write_record(record)
    for stale in folder.path.glob("*.error.txt"):
        stale.unlink()
    tracker = Tracker(
        config["wandb"],
        folder.path,
        name=record.name,
        group=launch.sweep,
        job_type=record.command,
        # Under one parent, since a swept key would hide a logged key of the same name.
        config={"toposom": config | {"choices": record.choices}},
    )
    recorder, data = Recorder(folder, record, tracker), ImageData(plan.inputs)
    for name, analysis in analyses.items():
        live = config["analyses"][name].get("during_fit")
        every = config["evaluation"]["every_n_epochs"] if live else None
        callback = Evaluation(name, analysis, partial(_evidence, plan, data), recorder, every)
        plan.trainer.callbacks.append(callback)  # type: ignore[attr-defined]
    try:
        plan.run(data, recorder)
        record.map_shape = list(plan.module.codebook.grid.shape) if plan.inputs.tap else None
        recorder.write_results()
    except BaseException as error:
        if not is_repeat:
            _note_failure(folder, record, error)
        tracker.finish(succeeded=False)
        raise
    # The folder is whole before W&B is waited for.
    record.status = "partial" if record.failures else "complete"
    folder.write_record(record)
    tracker.finish(succeeded=not record.failures)
    if tracker.failure:
        record.status, record.failures["W&B"] = "partial", tracker.failure
        folder.write_record(record)


def _evidence(plan: Plan, data: ImageData) -> Evidence:
    config, inputs, device = plan.config, plan.inputs, plan.trainer.strategy.root_device
    model = None
    if inputs.tap:
        normalize = config["features"]["normalize_stimuli"]
        model = CorticalMap(inputs.extractor.backbone, inputs.tap, plan.module.codebook, normalize)
    return Evidence(
        data.stimuli,
        model.to(device) if model else None,
        plan.module.trace,
        data.training,
        device,
        config["seed"],
        config["evaluation"]["permutations"],
        config["evaluation"]["bootstrap"],
    )


def _is_already_done(folder: RunFolder, record: Record) -> bool:
    """Refuses a folder that holds another run's results. An interrupted run may be run again."""
    if not folder.holds_results:
        return False
    with suppress(InputError):
        earlier = folder.record()
        if earlier.identity == record.identity:
            return earlier.status == "complete"
    raise InputError(f"{folder.path} holds another run's results. Choose another hydra.run.dir.")


def _note_failure(folder: RunFolder, record: Record, error: BaseException) -> None:
    stopped = isinstance(error, SystemExit | KeyboardInterrupt)
    record.status, record.failures["run"] = "failed", "stopped" if stopped else explained(error)
    with suppress(OSError):  # The disk may be what failed.
        folder.write_record(record)


def _name(launch: Launch, choices: dict[str, str], config: dict[str, Any]) -> str:
    """After what varies in a sweep, and otherwise after the backbone."""
    varied = launch.swept
    if "WANDB_SWEEP_ID" in os.environ:
        varied = {k: v for k, v in launch.overrides.items() if not k.startswith(("wandb", "exper"))}
    if varied:
        return ",".join(f"{key}={value}" for key, value in varied.items())
    backbone = choices["backbone"]
    return config["backbone"]["name"] if backbone in ("timm", "torchvision") else backbone
