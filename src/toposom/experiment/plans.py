"""The two kinds of run: fitting a map, and evaluating a saved map or a bare backbone."""

from collections.abc import Mapping
from importlib.metadata import version
from typing import Any, Protocol

import pytorch_lightning as pl

from toposom.backbones.saved import describe_backbone
from toposom.backbones.weights import weights_digest
from toposom.errors import InputError, listed, require_choice
from toposom.experiment.callbacks import FitQuality
from toposom.experiment.checkpoints import ResumePoint, SaveMap
from toposom.experiment.datamodule import ImageData
from toposom.experiment.inputs import Inputs, evaluation_inputs, training_inputs
from toposom.experiment.launch import Launch
from toposom.experiment.module import SOMModule
from toposom.experiment.recorder import Recorder
from toposom.experiment.trainer import make_trainer
from toposom.model import SavedMap, read_checkpoint
from toposom.progress import notice
from toposom.run_folder import essentials
from toposom.som.codebook import READOUTS

FIXED_BY_THE_MAP = ("layer", "pool", "map", "rule", "images")
"""With the backbone, the settings that a checkpoint brings."""


class Plan(Protocol):
    config: dict[str, Any]
    choices: dict[str, str]
    trainer: pl.Trainer
    module: SOMModule
    inputs: Inputs

    def run(self, data: ImageData, recorder: Recorder | None) -> None:
        """Only the leading process has a recorder."""

    def digests(self) -> dict[str, str]: ...

    def clean_up(self) -> None: ...


class Training:
    def __init__(self, config: dict[str, Any], launch: Launch) -> None:
        self.config, self.choices, self.launch = config, launch.choices, launch
        require_choice("readout", config["readout"], READOUTS)
        settings = dict(config["rule"])
        self.module = SOMModule(
            **config["map"],
            rule=settings.pop("name"),
            rule_settings=settings,
            seed=config["seed"],
            readout=config["readout"],
        )
        epochs = self.module.rule.total_epochs
        self.trainer = make_trainer(config["trainer"], epochs, launch.sweep is not None)
        self.module.require_fit_for(self.trainer)
        self.inputs = training_inputs(config, launch.sweep_values)
        assert self.inputs.tap is not None
        self.module.provenance = describe_backbone(self.inputs.extractor.backbone, self.inputs.tap)
        self.module.provenance |= {
            "config": config,
            "choices": self.choices,
            "images_digest": self.inputs.training_digest,
        }
        identity = [essentials(config), self.digests(), version("toposom")]
        self.resume = ResumePoint(identity, config["trainer"]["checkpoint_seconds"])

    def run(self, data: ImageData, recorder: Recorder | None) -> None:
        save = SaveMap(self.launch.folder / "map.ckpt", self.inputs.extractor.backbone)
        quality = [FitQuality(recorder)] if recorder else []
        self.trainer.callbacks[:0] = [*quality, self.resume, save]  # type: ignore[attr-defined]
        self.trainer.fit(self.module, data, ckpt_path=self.resume.find(), weights_only=True)

    def digests(self) -> dict[str, str]:
        return self.inputs.digests()

    def clean_up(self) -> None:
        self.resume.discard()


class Evaluating:
    def __init__(self, config: dict[str, Any], launch: Launch) -> None:
        self.config, self.choices = dict(config), launch.choices
        self.trainer = make_trainer(config["trainer"], 1, launch.sweep is not None)
        self.module = SOMModule()
        saved = None
        if config["checkpoint"] is not None:
            saved = self._restore(launch)
        elif idle := _overridden(launch.overrides, (*FIXED_BY_THE_MAP, "readout")):
            raise InputError(
                f"Without a checkpoint there is no map for {listed(idle)} to act on. "
                "Choose the layers for spatial RSA with backbone.spatial_layers=[...]."
            )
        self.inputs = evaluation_inputs(self.config, saved)

    def _restore(self, launch: Launch) -> SavedMap:
        """Load the map, and make the config say what it was trained with."""
        given = self.config
        free = {"backbone.weights", "backbone.spatial_layers"} & set(launch.overrides)
        fixed = _overridden(launch.overrides, (*FIXED_BY_THE_MAP, "backbone", "seed"))
        if clashes := [key for key in fixed if key not in free]:
            raise InputError(f"The checkpoint already fixes {listed(clashes)}. Leave that out.")
        saved = read_checkpoint(given["checkpoint"], given["backbone"]["weights"], given["readout"])
        self.module.codebook, self.module.trace = saved.model.codebook, saved.trace
        self.choices = saved.choices
        backbone = {k: v for k, v in given["backbone"].items() if f"backbone.{k}" in free}
        self.config = given | {key: saved.config[key] for key in FIXED_BY_THE_MAP}
        self.config["backbone"] = saved.config["backbone"] | backbone
        self.config["readout"] = saved.model.codebook.readout
        self.config["seed"] = saved.config["seed"]
        for key in ("precision", "normalize_stimuli"):
            if f"features.{key}" not in launch.overrides:
                self.config["features"] = self.config["features"] | {
                    key: saved.config["features"][key]
                }
        notice(
            f"Evaluating the checkpoint's map of {saved.model.backbone.spec.name}, "
            f"layer {saved.config['layer']}, with the {self.config['readout']} readout."
        )
        return saved

    def run(self, data: ImageData, recorder: Recorder | None) -> None:
        self.trainer.test(self.module, data, verbose=False)

    def digests(self) -> dict[str, str]:
        saved = {"checkpoint": weights_digest(self.module)} if self.inputs.tap else {}
        return self.inputs.digests() | saved

    def clean_up(self) -> None:
        return


def _overridden(overrides: Mapping[str, str], groups: tuple[str, ...]) -> list[str]:
    return [key for key in overrides if key.split(".")[0] in groups]
