"""One run's course in its folder, its loggers and the terminal. Only this changes its record."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.loggers import WandbLogger

from toposom.analyses.running import ChosenAnalysis
from toposom.errors import InputError, explained, listed, require_choice
from toposom.experiment.callbacks import Evaluation
from toposom.experiment.config.hydra_job import MAX_NAME, HydraJob
from toposom.experiment.inputs.run_inputs import Inputs
from toposom.experiment.tracking import loggers
from toposom.experiment.tracking.dashboard import logged_config
from toposom.experiment.trainer import Devices, device_name
from toposom.report.saving import save_run
from toposom.report.tables import introduction, layer_caveat, motif_table, summary
from toposom.runs.folder import RunFolder
from toposom.runs.record import UNNAMED_PRESETS, RunRecord, code_digest
from toposom.som.history import FitHistory
from toposom.utils.progress import log
from toposom.utils.storage import write_bytes, write_json


class Recording(ExitStack):
    """Holds the folder, and notes a failure in it. In DDP's other processes it writes nothing."""

    def __init__(self, command: str, settings: dict[str, Any], job: HydraJob) -> None:
        super().__init__()
        self.job, self.folder = job, RunFolder(job.folder)
        self.leads = not Devices.of(settings.get("trainer", {})).is_follower
        asked: dict[str, Any] = {
            "choices": job.choices,
            "overrides": job.overrides,
            "swept": job.swept,
        }
        self.record = RunRecord(
            command, job.name(job.choices.get("backbone", "")), settings, **asked
        )
        self._loggers: list[Any] = []
        self._is_open = False

    def __enter__(self) -> "Recording":
        if self.leads:
            self.enter_context(self.folder.claimed())
            self._is_open = not self.folder.holds_results
            self.push(self._note_failure)
        else:
            self.callback(self._remove_empty_folder)
        return self

    def identify(
        self,
        config: dict[str, Any],
        inputs: Inputs,
        analyses: Iterable[ChosenAnalysis],
        callbacks: Iterable[pl.Callback],
        choices: dict[str, str] | None = None,
    ) -> None:
        """Completes the record with all that decides the results."""
        choices = choices or self.record.choices
        preset = choices.get("backbone", "")
        code = code_digest([*(each.function for each in analyses), *map(type, callbacks)])
        libraries = inputs.backbone.library_versions if inputs.backbone else {}
        # The run's own folder must not make it another run, nor be shared with its map.
        outputs = {group: config[group] for group in ("logger", "callbacks")}
        self.record = replace(
            self.record,
            name=self.job.name(inputs.name if preset in UNNAMED_PRESETS else preset),
            config=config | _relative_to(self.job.folder, outputs),
            choices=choices,
            versions=libraries | self.record.versions,
            digests={**inputs.digests, "code": code},
            model=inputs.model,
            weights=inputs.backbone.origin if inputs.backbone else "",
            depth=inputs.backbone.depth(inputs.tap.layer)
            if inputs.backbone and inputs.tap
            else None,
            sets=inputs.described(),
        )

    @property
    def for_checkpoint(self) -> dict[str, Any]:
        record = self.record
        return {
            "config": record.config,
            "choices": record.choices,
            "images_digest": record.digests["images"],
        }

    @property
    def evaluation_settings(self) -> dict[str, Any]:
        """Arguments of Evaluation."""
        config = self.record.config
        return config["evaluation"] | {
            "seed": config["seed"],
            "figures": config["figures"],
            "folder": self.folder.figures,
        }

    def begin(self, trainer: pl.Trainer, inputs: Inputs) -> bool:
        """Whether there is work to do. Refuses a folder that holds another run's results."""
        if self.leads != trainer.is_global_zero:
            raise InputError(
                f"Lightning gives this process rank {trainer.global_rank}, but its environment "
                "variables say otherwise. Start it with srun or torchrun, or set NODE_RANK."
            )
        earlier = self._twin() or self._earlier_run()
        if earlier and earlier.status == "complete":
            if self.leads:
                self._show("This run is already complete.")
            return False
        self.record = record = replace(self.record, device=device_name(trainer))
        if not self.leads:
            return True
        print(introduction(record), flush=True)
        # A run that is repeated because part of it failed keeps its record until it has a new one.
        self._is_open = not (earlier and earlier.has_results)
        if self._is_open:
            self.folder.write_record(record)
        inputs.check()
        self._loggers, config = trainer.loggers, logged_config(record)
        for logger in self._loggers:
            if isinstance(logger, loggers.GuardedWandbLogger):
                named = {"name": record.name[:MAX_NAME], "group": self.job.sweep}
                logger.describe(**named, job_type=record.command, config=config)
            else:
                logger.log_hyperparams(config)
        return True

    def note_tuning(
        self,
        origin: str,
        course: Sequence[Mapping[str, Any]],
        others: Mapping[int, Mapping[str, Any]],
    ) -> None:
        """`course` has the numbers after each epoch, and `others` some more by epochs done."""
        self.record = replace(self.record, weights=origin)
        rows = [{"epoch": n, **each, **others.get(n, {})} for n, each in enumerate(course, 1)]
        write_json(self.folder.path / "finetune.json", rows)

    def conclude(
        self, trainer: pl.Trainer, evaluation: Evaluation, history: FitHistory | None
    ) -> None:
        """Stores what was found. The folder is whole before any logger is waited for."""
        if not self.leads:
            return
        if not evaluation.has_run:
            raise InputError("The Trainer ran no step. Check its limits on batches and time.")
        results = evaluation.results
        logged = {key: float(value) for key, value in trainer.callback_metrics.items()}
        logged |= {f"som/{k}": v for k, v in history.final_errors.items()} if history else {}
        others = {
            key: value if math.isfinite(value) else None
            for key, value in logged.items()
            if key not in results.metrics
        }
        if history and self.record.command == "train":
            self.folder.write_history(history.errors, evaluation.during_fit)
        record = replace(self.record, logged=others)
        self.record = save_run(self.folder, record, results, evaluation.outcome, evaluation.figures)
        self._is_open = False
        media: dict[str, Any] = {"scorecard": motif_table(results)}
        media |= {"report": self.folder.report} if self.folder.report.exists() else {}
        for logger in (each for each in self._loggers if isinstance(each, WandbLogger)):
            loggers.log_media(logger, media, {})
        failure, self._loggers = loggers.finish(self._loggers, not self.record.failures), []
        if failure:
            failures = self.record.failures | {"W&B": failure}
            self.record = replace(self.record, status="partial", failures=failures)
            self.folder.write_record(self.record)
        if self._pointer:
            write_bytes(
                self._pointer, os.path.relpath(self.folder.path, self._pointer.parent).encode()
            )
        for name, reason in self.record.skipped.items():
            log.info(f"Skipped {name}: {reason}.")
        self._show("")
        if self.record.failures:
            raise InputError(
                f"{listed(self.record.failures)} failed; all else is in {self.folder.path}."
            )

    def objective(self, key: str | None) -> float | None:
        """What a job returns to Hydra's sweeper: the metric `key`, or None if that is null."""
        if key is None or not self.leads:
            return None
        found: Mapping[str, float | None] = self.folder.record().logged | self.folder.metrics()
        require_choice("optimized_metric", key, found)
        if (value := found[key]) is None:
            # Optuna counts None as one failed trial, whereas NaN would end its whole search.
            log.warning(f"{key} is undefined in this run, so the job returns no objective.")
            return None
        return float(value)

    @property
    def _pointer(self) -> Path | None:
        """In a sweep, the file that says which of its folders holds this run."""
        sweep = self.job.sweep_folder
        return sweep and sweep / ".runs" / self.record.identity[:32]

    @property
    def _folder_in_sweep(self) -> Path | None:
        """The folder in which the sweep has finished this run before, if it has."""
        with suppress(OSError, ValueError):
            if self._pointer:
                return (self._pointer.parent / self._pointer.read_text("utf-8")).resolve()
        return None

    def _earlier_run(self) -> RunRecord | None:
        """The record of the same run in this folder. A run with damaged files counts as none."""
        if self.folder.has_lost_record and self._folder_in_sweep == self.folder.path.resolve():
            damage: str | None = f"{self.folder.path} has no readable run.json."
        else:
            earlier = self.folder.earlier_run(self.record)
            damage = self.folder.damage() if earlier and earlier.has_results else None
            if damage is None:
                return earlier
        if self.leads:
            log.warning(f"This run is made again: {damage}")
        return None

    def _twin(self) -> RunRecord | None:
        """The same run, complete, under the name that it had when the sweep varied other keys."""
        path = self._folder_in_sweep
        if path is None or path == self.folder.path.resolve():
            return None
        folder = RunFolder(path)
        with suppress(InputError):
            earlier = folder.earlier_run(self.record)
            if earlier and earlier.status == "complete" and not folder.damage():
                self.folder, self._is_open = folder, False
                self._remove_empty_folder()
                return earlier
        return None

    def _remove_empty_folder(self) -> None:
        """Hydra makes a folder for every job, also for one that writes nothing."""
        with suppress(OSError):
            self.job.folder.rmdir()

    def _show(self, opening: str) -> None:
        report = self.folder.report
        page = report if report.exists() else f"draw it with `toposom report {self.folder.path}`"
        files = f"Run folder: {self.folder.path}\nReport:     {page}"
        found = self.folder.results()
        scope = layer_caveat(self.record) if found.scorecard else ""
        print(opening, "\n\n".join(filter(None, [summary(found), scope, files])), sep="\n")

    def _note_failure(self, kind: object, error: BaseException | None, traceback: object) -> None:
        loggers.finish(self._loggers, succeeded=False)
        if error and self._is_open:
            stopped = isinstance(error, SystemExit | KeyboardInterrupt)
            failures = {"run": "stopped" if stopped else explained(error)}
            with suppress(OSError):  # The disk may be what failed.
                self.folder.write_record(replace(self.record, status="failed", failures=failures))


def _relative_to(folder: Path, setting: Any) -> Any:
    """The setting, with every path into `folder` made relative to it."""
    if isinstance(setting, dict):
        return {key: _relative_to(folder, value) for key, value in setting.items()}
    if isinstance(setting, str) and Path(setting).is_relative_to(folder):
        return Path(setting).relative_to(folder).as_posix()
    return setting
