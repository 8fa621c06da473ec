"""The Hydra entry points. Nothing here imports torch before the config has been composed."""

import gc
import os
import sys
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import CompactHydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from toposom.errors import InputError, explained
from toposom.experiment.process import exit_on_sigterm, prepare_process


def train() -> None:
    _main("train")


def evaluate() -> None:
    _main("evaluate")


def _main(command: str) -> None:
    # In the launching process too, so that a terminated sweep takes its workers with it.
    exit_on_sigterm()

    @hydra.main("pkg://toposom.conf", command, version_base="1.3")
    def job(config: DictConfig) -> None:
        _run(command, config)

    job()


@cache
def _import_job() -> Callable[[str, dict[str, Any]], None]:
    # The libraries make a million objects that live to the end. Left to look through them again
    # and again, the garbage collector adds seconds to every run.
    gc.disable()
    try:
        from toposom.experiment.job import run_job
    finally:
        gc.freeze()
        gc.enable()
    return run_job


def _run(command: str, config: DictConfig) -> None:
    exit_on_sigterm()
    prepare_process()
    try:
        if missing := OmegaConf.missing_keys(config):
            raise InputError(f"Set {' and '.join(f'{key}=...' for key in sorted(missing))}")
        _import_job()(command, cast(dict[str, Any], OmegaConf.to_container(config, resolve=True)))
    except (InputError, OSError) as error:
        if os.environ.get("HYDRA_FULL_ERROR"):
            raise
        print(f"Error: {explained(error)}", file=sys.stderr)
        if HydraConfig.get().mode == RunMode.MULTIRUN:
            # Hydra runs the other jobs, then exits with this error.
            raise CompactHydraException(explained(error)) from None
        sys.exit(1)
