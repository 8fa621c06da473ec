"""What Hydra knows about this job and its sweep."""

import os
from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode

from toposom.conf.resolvers import own_overrides, sweep_values
from toposom.errors import InputError

GROUPS = ("experiment", "backbone", "images", "rule")
MAX_NAME = 128
"""W&B's limit."""


@dataclass(frozen=True)
class HydraJob:
    """One job of a command.

    Attributes:
        choices: The file chosen from each config group.
        sweep: The name of the multirun, if it is one.
        sweep_values: For each key that the sweep varies, all its values, unless a glob gives them.
        command: Text that all jobs of one command share, and no others.
    """

    folder: Path
    choices: dict[str, str]
    overrides: dict[str, str]
    sweep: str | None
    sweep_values: dict[str, list[str]]
    command: str
    sweep_folder: Path | None = None

    @classmethod
    def current(cls, command: str) -> "HydraJob":
        hydra = HydraConfig.get()
        is_sweep = hydra.mode == RunMode.MULTIRUN
        if not is_sweep and not hydra.launcher._target_.endswith("BasicLauncher"):
            raise InputError("Hydra uses a launcher only for a multirun. Add -m, also for one job.")
        return cls(
            Path(hydra.runtime.output_dir),
            {group: str(name) for group in GROUPS if (name := hydra.runtime.choices.get(group))},
            own_overrides(hydra),
            Path(hydra.sweep.dir).name[:MAX_NAME] if is_sweep else None,
            sweep_values(hydra) or {} if is_sweep else {},
            command,
            Path(hydra.sweep.dir) if is_sweep else None,
        )

    @property
    def swept(self) -> dict[str, str]:
        return {key: self.overrides[key] for key in self.sweep_values if key in self.overrides}

    def name(self, otherwise: str) -> str:
        """After what varies in a sweep, Hydra's or W&B's."""
        varied = self.swept
        if "WANDB_SWEEP_ID" in os.environ:
            varied = {
                k: v for k, v in self.overrides.items() if not k.startswith(("wandb", "exper"))
            }
        return ",".join(f"{key}={value}" for key, value in varied.items()) or otherwise
