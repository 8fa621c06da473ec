"""A backbone's YAML, outside a run."""

from collections.abc import Sequence
from importlib.resources import files
from typing import Any, cast

import hydra
from hydra.errors import HydraException
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from toposom.backbones.spec import BackboneSpec
from toposom.errors import InputError, first_line


def backbone_names() -> list[str]:
    names = (file.name for file in (files("toposom.conf") / "backbone").iterdir())
    return sorted(name.removesuffix(".yaml") for name in names if not name.startswith("_"))


def backbone_spec(name: str, overrides: Sequence[str] = ()) -> BackboneSpec:
    """`name` is a preset, or else the name of a timm model."""
    preset = name in backbone_names()
    choice = [f"backbone={name}"] if preset else ["backbone=timm", f"backbone.name={name}"]
    try:
        with hydra.initialize_config_module("toposom.conf", version_base="1.3"):
            config = hydra.compose("train", [*choice, *overrides])
        settings = OmegaConf.to_container(config.backbone, resolve=True, throw_on_missing=True)
    except (HydraException, OmegaConfBaseException) as error:
        raise InputError(first_line(error)) from error
    return BackboneSpec(**cast(dict[str, Any], settings))
