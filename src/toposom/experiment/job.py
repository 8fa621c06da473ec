"""One run, from its config to its folder."""

import os
import platform
from contextlib import suppress
from datetime import datetime
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from toposom.analyses.evidence import Analysis, Evidence
from toposom.data.decoding import read_image
from toposom.errors import InputError, explained, listed, require_count
from toposom.experiment.callbacks import Evaluation, analysis_from
from toposom.experiment.datamodule import ImageData
from toposom.experiment.launch import Launch, current_launch
from toposom.experiment.plans import Evaluating, Plan, Training
from toposom.experiment.recorder import Recorder
from toposom.experiment.tracker import Tracker
from toposom.model import CorticalMap
from toposom.report.tables import detail_tables, motif_table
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
        swept=launch.swept,
        versions={"python": platform.python_version()} | {n: version(n) for n in LIBRARIES.split()},
    )
    try:
        analyses = _analyses(config)
        plan: Plan = (Training if command == "train" else Evaluating)(config, launch)
        record.config, record.choices = plan.config, plan.choices
        record.name = _name(launch, plan.choices, plan.config)
        record.digests, record.sets = plan.digests(), plan.inputs.describe_sets()
        if plan.trainer.is_global_zero and _is_already_done(folder, record):
            print(f"This run is already complete.\n{_summary(folder)}")
            return
        if plan.trainer.is_global_zero:
            plan.inputs.extractor.check(plan.inputs.requests)
    except Exception as error:
        if not folder.holds_results:
            _note_failure(folder, record, error)
        raise
    if not plan.trainer.is_global_zero:
        plan.run(ImageData(plan.inputs), None)
        return
    _lead(plan, analyses, launch, record)
    print(_summary(folder))
    if record.failures:
        raise InputError(f"{listed(record.failures)} failed; all else is in {folder.path}.")
    plan.clean_up()


def _lead(plan: Plan, analyses: dict[str, Analysis], launch: Launch, record: Record) -> None:
    folder, config = RunFolder(launch.folder), plan.config
    folder.write_record(record)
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


def _analyses(config: dict[str, Any]) -> dict[str, Analysis]:
    settings = config["evaluation"]
    require_count("evaluation.permutations", settings["permutations"], least=19)
    require_count("evaluation.bootstrap", settings["bootstrap"], least=20)
    if settings["every_n_epochs"] is not None:
        require_count("evaluation.every_n_epochs", settings["every_n_epochs"])
    chosen = {
        n: each for n, each in config.get("analyses", {}).items() if each.get("enabled", True)
    }
    if image := chosen.get("activation", {}).get("image"):
        read_image(Path(image).expanduser())
    return {name: analysis_from(name, each) for name, each in chosen.items()}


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


def _summary(folder: RunFolder) -> str:
    metrics = folder.metrics()
    motifs = motif_table(metrics)
    # The scorecard stands for the contrasts only where it covers most motifs.
    tables = [motifs] if len(motifs.rows) > 3 else detail_tables(metrics)[:2]
    errors = [
        f"{k[4:].replace('_', ' ')} {v:.4g}" for k, v in metrics.items() if k.startswith("som/")
    ]
    files = f"Run folder: {folder.path}\nReport:     {folder.report}"
    return "\n\n".join(filter(None, [*(t.as_text() for t in tables), ", ".join(errors), files]))
