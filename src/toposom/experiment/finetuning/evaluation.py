"""Following the motifs while the features change."""

from typing import cast

import pytorch_lightning as pl

from toposom.experiment.callbacks import Evaluation
from toposom.experiment.finetuning.module import TuningModule


class TuningEvaluation(Evaluation):
    """Shows the stimuli to the network as it is by then, and measures the codebook in training."""

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        module, every = cast(TuningModule, pl_module), self.settings.every_n_epochs
        if self.live and every and (trainer.current_epoch + 1) % every == 0:
            self.stimuli = module.data.stimuli_through(module.tuned(), grids=False)
            self.evaluate_epoch(trainer)

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        """The run's results are those of a map that is fitted afterwards."""
