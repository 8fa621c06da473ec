"""The Hydra entry points. Nothing here imports torch before the config has been composed."""

import gc
import os
import signal
import sys
import threading
from collections.abc import Callable
from functools import cache
from typing import Any, cast

import hydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import CompactHydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from toposom.errors import InputError, explained
from toposom.experiment.process import prepare_process


def _train(config: DictConfig) -> None:
    _run("train", config)


def _evaluate(config: DictConfig) -> None:
    _run("evaluate", config)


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
    if threading.current_thread() is threading.main_thread():
        # Left to Lightning, a terminated run would exit with 0.
        signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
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


train = hydra.main("pkg://toposom.conf", "train", version_base="1.3")(_train)
evaluate = hydra.main("pkg://toposom.conf", "evaluate", version_base="1.3")(_evaluate)
