"""Evaluation callbacks. They measure in the leading process only."""

import inspect
import time
from collections.abc import Callable, Mapping
from dataclasses import asdict
from functools import partial
from typing import Any, cast

import pytorch_lightning as pl
from hydra.utils import get_method

from toposom.analyses.evidence import Analysis, Evidence
from toposom.analyses.findings import Findings
from toposom.errors import InputError, first_line
from toposom.experiment.module import SOMModule
from toposom.experiment.recorder import Recorder
from toposom.progress import progress
from toposom.som.quality import fit_quality
from toposom.som.trace import Trace


class FitQuality(pl.Callback):
    """Quantization and topographic error after each epoch, and the sheet at a few stages."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder

    def setup(self, trainer: pl.Trainer, pl_module: pl.LightningModule, stage: str) -> None:
        self._start = time.perf_counter()

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        module = cast(SOMModule, pl_module)
        total, done = module.rule.total_epochs, trainer.current_epoch
        self._bar = progress(None, "Fitting the map", "epoch", total=total, initial=done)
        if module.trace is None:
            module.trace = Trace.begin(
                module.codebook, module.learner.monitored, module.learner.seed
            )
            self._measure(module, 0)
        else:  # A resumed run's record starts at the first epoch too.
            for epoch, errors in enumerate(module.trace.errors):
                self._log(errors, epoch)

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._measure(cast(SOMModule, pl_module), trainer.current_epoch + 1)
        self._bar.update()

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._bar.close()
        self.recorder.add_time("fit", self._start)
        module, start = cast(SOMModule, pl_module), time.perf_counter()
        assert module.trace is not None
        module.trace.final_errors = asdict(fit_quality(module.codebook, module.features))
        self.recorder.add_time("final_errors", start)

    def _measure(self, module: SOMModule, done: int) -> None:
        assert module.trace is not None
        total = module.rule.total_epochs
        if done in (0, max(1, total // 4), total * 3 // 5, total):
            module.trace.keep_sheet(done, module.codebook)
        module.trace.errors.append(asdict(module.learner.quality()))
        self._log(module.trace.errors[-1], done)

    def _log(self, errors: Mapping[str, float], epoch: int) -> None:
        self.recorder.add_progress(Findings({f"som/{k}": v for k, v in errors.items()}), epoch)


class Evaluation(pl.Callback):
    """One analysis: at the end of a fit or a test, and every `every_n_epochs` epochs if given."""

    def __init__(
        self,
        name: str,
        analysis: Analysis,
        evidence: Callable[[], Evidence],
        recorder: Recorder,
        every_n_epochs: int | None = None,
    ) -> None:
        self.name, self.analysis, self.evidence = name, analysis, evidence
        self.recorder, self.every_n_epochs = recorder, every_n_epochs

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        done = trainer.current_epoch + 1
        if self.every_n_epochs and done % self.every_n_epochs == 0 and done != trainer.max_epochs:
            with self.recorder.attempt(self.name):
                self.recorder.add_progress(self.analysis(self.evidence()), done)

    def on_fit_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._conclude(trainer.current_epoch)

    def on_test_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._conclude(None)

    def _conclude(self, epoch: int | None) -> None:
        with self.recorder.attempt(self.name):
            self.recorder.add(self.analysis(self.evidence()), epoch)


def analysis_from(name: str, settings: Mapping[str, Any]) -> Analysis:
    """The function that `_target_` names, with the YAML's other keys as its arguments."""
    arguments = {
        k: v for k, v in settings.items() if k not in ("_target_", "enabled", "during_fit")
    }
    try:
        function = get_method(settings["_target_"])
        inspect.signature(function).bind(None, **arguments)
    except (ImportError, KeyError, TypeError) as error:
        raise InputError(f"Check analyses.{name}: {first_line(error)}") from error
    return partial(function, **arguments)
