"""The self-organizing map as a LightningModule."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import pytorch_lightning as pl
import torch

from toposom.errors import InputError
from toposom.model import FORMAT_VERSION
from toposom.parallel import Team
from toposom.som.codebook import Codebook
from toposom.som.fit import make_rule
from toposom.som.grid import Grid
from toposom.som.initialization import initial_codebook
from toposom.som.learner import Learner
from toposom.som.trace import Trace


class SOMModule(pl.LightningModule):
    """Takes the arguments of `fit_map`, and its features from the datamodule's `features`.

    One training step is one epoch of the rule, so every checkpoint falls where a resumed fit
    gives the weights of an unbroken one. Run it for `rule.total_epochs` epochs.
    """

    codebook: Codebook
    learner: Learner

    def __init__(
        self,
        shape: Sequence[int] | None = None,
        rule: str = "batch",
        seed: int = 0,
        units: int = 400,
        init_images: int = 400,
        readout: str = "centered",
        rule_settings: Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__()
        self.save_hyperparameters(logger=False)
        self.automatic_optimization = False
        self.rule = make_rule(rule, **(rule_settings or {}))
        self.trace: Trace | None = None
        self.provenance: dict[str, Any] = {}
        """Plain values for the checkpoint that say where the features came from."""
        self._learner_state: dict[str, Any] | None = None

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return self.codebook(features)

    @property
    def features(self) -> torch.Tensor:
        return self.trainer.datamodule.features  # type: ignore[attr-defined]

    def require_fit_for(self, trainer: pl.Trainer) -> None:
        if trainer.world_size > 1 and not self.rule.distributes:
            raise InputError(
                f"The {self.hparams['rule']} rule cannot be shared among devices exactly. "
                "Use rule=batch or trainer.devices=1."
            )
        if trainer.max_epochs is None or not 0 < trainer.max_epochs <= self.rule.total_epochs:
            raise InputError(f"Give the Trainer max_epochs={self.rule.total_epochs}, the rule's.")

    def setup(self, stage: str) -> None:
        if stage == "fit":
            self.require_fit_for(self.trainer)
            names = ("shape", "units", "init_images", "readout", "seed")
            settings = {name: self.hparams[name] for name in names}
            device = self.trainer.strategy.root_device
            self.codebook = initial_codebook(self.features, device=device, **settings)

    def configure_optimizers(self) -> torch.optim.Optimizer:
        # Stepping it moves nothing. Lightning's checkpoints and loggers count optimizer steps.
        return torch.optim.SGD(self.codebook.parameters(), lr=0)

    def on_fit_start(self) -> None:
        team = Team(self.global_rank, self.trainer.world_size)
        self.learner = self.rule.start(self.codebook, self.features, self.hparams["seed"], team)
        if self._learner_state is not None:
            self.learner.load_state_dict(self._learner_state)

    def training_step(self, batch: object) -> None:
        self.learner.run_epoch(self.current_epoch)
        self.optimizers().step()  # type: ignore[union-attr]

    def test_step(self, batch: object) -> None:
        """Evaluation is the callbacks' work."""

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        checkpoint["toposom"] = self.provenance | {
            "format_version": FORMAT_VERSION,
            "shape": list(self.codebook.grid.shape),
            "readout": self.codebook.readout,
            "learner": self.learner.state_dict(),
            "trace": asdict(self.trace) if self.trace else None,
        }

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        saved, state = checkpoint["toposom"], checkpoint["state_dict"]
        if not hasattr(self, "codebook"):
            weight, mean = state["codebook.weight"], state["codebook.mean"]
            self.codebook = Codebook(Grid(*saved["shape"]), weight, mean, saved["readout"])
        self._learner_state = saved["learner"]
        self.trace = Trace(**saved["trace"]) if saved["trace"] else None
