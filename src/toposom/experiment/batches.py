"""From the batches of any DataLoader to the features that a rule learns from."""

from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch

from toposom.arrays import as_tensor
from toposom.errors import InputError
from toposom.model import CorticalMap
from toposom.parallel import Processes
from toposom.som.rows import feature_rows


def features_of(batch: Any, model: CorticalMap | None, device: torch.device) -> torch.Tensor:
    """(n, features) of a batch of features or images, with or without labels."""
    values = batch[0] if isinstance(batch, list | tuple) else batch
    if not isinstance(values, torch.Tensor | np.ndarray):
        raise InputError(
            f"A batch must be a tensor or (tensor, labels), not a {type(values).__name__}."
        )
    values = values if isinstance(values, torch.Tensor) else as_tensor(values)
    if values.ndim != 4 or values.shape[2:] == (1, 1):
        return feature_rows(values)
    if model is None:
        raise InputError(
            "These batches are images. Give SOMModule a backbone, or give it features."
        )
    images = values.to(device, torch.float32) / (255 if values.dtype == torch.uint8 else 1)
    if images.min() < -0.1 or images.max() > 1.1:
        raise InputError("Images must be RGB in 0..1. Leave out Normalize: the backbone does that.")
    return model.to(device).features(images).float()


def epoch_features(batches: list[torch.Tensor], trainer: pl.Trainer) -> torch.Tensor:
    """All of an epoch's features, in every process. One large batch is not copied."""
    own = batches[0] if len(batches) == 1 else torch.cat(batches)
    whole = getattr(trainer.datamodule, "features", None)  # type: ignore[attr-defined]
    if trainer.world_size == 1 or (isinstance(whole, torch.Tensor) and own.is_set_to(whole)):
        return own
    return torch.cat(Processes(trainer.global_rank, trainer.world_size).gather(own.cpu()))
