"""What Hydra knows about this job and its sweep."""

from dataclasses import dataclass
from pathlib import Path

from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override
from hydra.types import RunMode
from omegaconf import OmegaConf

GROUPS = ("experiment", "backbone", "images", "rule")


@dataclass(frozen=True)
class Launch:
    folder: Path
    choices: dict[str, str]
    """The file chosen from each config group."""
    overrides: dict[str, str]
    sweep: str | None
    sweep_values: dict[str, list[str]]
    """For each key that the sweep varies, all its values, unless a glob gives them."""

    @property
    def swept(self) -> dict[str, str]:
        return {key: self.overrides[key] for key in self.sweep_values if key in self.overrides}


def current_launch() -> Launch:
    hydra = HydraConfig.get()
    own = _parsed(list(hydra.overrides.task))
    sweep, values = None, {}
    if hydra.mode == RunMode.MULTIRUN:
        # A job sees only its own values; the sweeper leaves the whole command in this file.
        folder = Path(hydra.sweep.dir)
        whole = OmegaConf.load(folder / "multirun.yaml").hydra
        presets = [f"{key}={value}" for key, value in (whole.sweeper.get("params") or {}).items()]
        overrides = _parsed([*presets, *whole.overrides.task])
        sweep = folder.name
        values = {
            key: [] if isinstance(each.value(), Glob) else list(each.sweep_string_iterator())
            for key, each in overrides.items()
            if each.is_discrete_sweep()
        }
    return Launch(
        folder=Path(hydra.runtime.output_dir),
        choices={g: str(name) for g in GROUPS if (name := hydra.runtime.choices.get(g))},
        overrides={key: (each.input_line or "").partition("=")[2] for key, each in own.items()},
        sweep=sweep,
        sweep_values=values,
    )


def _parsed(lines: list[str]) -> dict[str, Override]:
    return {each.key_or_group: each for each in OverridesParser.create().parse_overrides(lines)}
