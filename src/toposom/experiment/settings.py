"""Checks of the config that need no input: a setting is either used or refused."""

from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from omegaconf import OmegaConf

from toposom.data.decoding import read_image
from toposom.errors import InputError, require_choice, require_count, require_flag, require_positive

SECTIONS = ("map", "features", "evaluation", "trainer", "wandb")
MODES = ("offline", "online", "disabled")


def checked(config: dict[str, Any], overrides: Mapping[str, str]) -> dict[str, Any]:
    """The config, in which a number of units that the user gave replaces a preset's shape."""
    defaults: Any = OmegaConf.create((files("toposom.conf") / "common.yaml").read_text("utf-8"))
    for section in SECTIONS:
        for key in config[section]:
            require_choice(f"key of {section}:", key, defaults[section])
    evaluation = config["evaluation"]
    require_count("evaluation.permutations", evaluation["permutations"], least=19)
    require_count("evaluation.bootstrap", evaluation["bootstrap"], least=20)
    if evaluation["every_n_epochs"] is not None:
        require_count("evaluation.every_n_epochs", evaluation["every_n_epochs"])
    require_count("trainer.checkpoint_seconds", config["trainer"]["checkpoint_seconds"], least=0)
    require_flag("features.normalize_stimuli", config["features"]["normalize_stimuli"])
    require_choice("wandb.mode", config["wandb"]["mode"], MODES)
    for name, settings in config.get("analyses", {}).items():
        _check_analysis(f"analyses.{name}", settings, config.get("stimuli", {}))
    if "map.units" not in overrides or config["map"]["shape"] is None:
        return config
    if "map.shape" in overrides:
        raise InputError("Set map.units or map.shape, not both.")
    return config | {"map": config["map"] | {"shape": None}}


def _check_analysis(name: str, settings: Mapping[str, Any], stimuli: Mapping[str, Any]) -> None:
    """Keys of these names mean the same in every analysis."""
    for key, value in settings.items():
        if key in ("enabled", "during_fit"):
            require_flag(f"{name}.{key}", value)
        elif key in ("steps", "batch_size", "min_area", "units") and value != "all":
            require_count(f"{name}.{key}", value)
        elif key == "radius":
            require_positive(f"{name}.{key}", value)
        elif key == "stimuli" and value is not None:
            require_choice(f"set in {name}.{key}:", value, stimuli)
        elif key == "image" and value is not None:
            read_image(Path(value).expanduser())
