"""The Hydra entry points. Nothing here imports torch before the config has been composed."""

import gc
import os
import sys
import uuid
from functools import cache
from importlib import import_module
from types import ModuleType

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import CompactHydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from toposom.config.command_line import as_meant
from toposom.config.hydra_job import HydraJob
from toposom.errors import InputError, explained
from toposom.experiment.process import exit_on_sigterm, prepare_process, quiet_lightning


def train() -> None:
    _main("train")


def evaluate() -> None:
    _main("evaluate")


def _main(command: str) -> None:
    # In the launching process too, so that a terminated sweep takes its workers with it.
    exit_on_sigterm()
    sys.argv[1:] = map(as_meant, sys.argv[1:])

    token = uuid.uuid4().hex

    @hydra.main("pkg://toposom.conf", command, version_base="1.3")
    def task(config: DictConfig) -> float | None:
        return _run(command, config, token)

    task()


@cache
def _jobs() -> ModuleType:
    # The libraries make a million objects that live to the end. Left to look through them again
    # and again, the garbage collector adds seconds to every run.
    gc.disable()
    try:
        return import_module("toposom.experiment.job")
    finally:
        gc.freeze()
        gc.enable()


def _run(command: str, config: DictConfig, token: str) -> float | None:
    exit_on_sigterm()
    prepare_process()
    try:
        if missing := OmegaConf.missing_keys(config):
            raise InputError(f"Set {' and '.join(f'{key}=...' for key in sorted(missing))}")
        job, run = HydraJob.current(token), getattr(_jobs(), command)
        quiet_lightning()
        if command == "train" and config.layer == "all":
            from toposom.experiment.depths import at_every_depth

            at_every_depth(run, config, job)
            return None
        return run(OmegaConf.to_container(config, resolve=True), job)
    except Exception as error:
        if os.environ.get("HYDRA_FULL_ERROR") or not _is_a_mistake(error):
            raise
        print(f"Error: {explained(error)}", file=sys.stderr)
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            # Hydra runs the other jobs, then exits with this error.
            raise CompactHydraException(explained(error)) from None
        sys.exit(1)


def _is_a_mistake(error: Exception) -> bool:
    """Of the user's, as are settings that Lightning refuses only once it runs."""
    is_lightnings = type(error).__name__ == "MisconfigurationException"
    return (
        isinstance(error, InputError | OSError) or is_lightnings or "Early stopping" in str(error)
    )
