"""Saving the map, and the point from which an interrupted fit goes on."""

import io
import time
import zipfile
from pathlib import Path
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.io import TorchCheckpointIO

from toposom.backbones.backbone import Backbone
from toposom.folders import cache_folder
from toposom.parallel import Team
from toposom.progress import notice
from toposom.storage import value_digest, write_bytes


class AtomicCheckpointIO(TorchCheckpointIO):
    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        # Through memory, since torch.save reports a full disk as an unrelated RuntimeError.
        content = io.BytesIO()
        torch.save(checkpoint, content)
        write_bytes(Path(path), content.getvalue())


class ResumePoint(pl.Callback):
    """Kept in the cache under a digest of the run's settings, where the same command finds it."""

    def __init__(self, identity: object, every_seconds: float) -> None:
        self.path = cache_folder() / "fits" / f"{value_digest(identity)[:32]}.ckpt"
        self.every_seconds = every_seconds

    def find(self) -> Path | None:
        try:
            with zipfile.ZipFile(self.path) as archive:
                whole = archive.testzip() is None
        except (OSError, zipfile.BadZipFile):
            return None
        return self.path if whole else None

    def discard(self) -> None:
        self.path.unlink(missing_ok=True)

    def on_train_start(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        self._saved = time.monotonic()
        if trainer.current_epoch and trainer.is_global_zero:
            notice(f"Resuming the fit after epoch {trainer.current_epoch}.")

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        due = time.monotonic() - self._saved >= self.every_seconds
        is_last = trainer.current_epoch + 1 == trainer.max_epochs
        if not is_last and Team(trainer.global_rank, trainer.world_size).leaders(due):
            trainer.save_checkpoint(self.path, weights_only=False)
            self._saved = time.monotonic()


class SaveMap(pl.Callback):
    """Writes map.ckpt before any final analysis runs."""

    def __init__(self, path: Path, backbone: Backbone) -> None:
        self.path, self.backbone = path, backbone

    def on_train_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        trainer.save_checkpoint(self.path, weights_only=False)
