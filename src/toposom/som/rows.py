"""Reading a feature matrix that may be memory-mapped, of any type, on any device."""

from collections.abc import Iterator

import numpy as np
import torch

from toposom.errors import InputError, listed

BLOCK_VALUES = 2**22
"""Values in a block of rows or of scores: enough for fast products, and small beside memory."""


def blocks(
    features: torch.Tensor, device: torch.device, width: int = 1, scale: torch.Tensor | None = None
) -> Iterator[tuple[slice, torch.Tensor]]:
    """Consecutive rows as float32, with the slice that each block comes from.

    Write results into one array: small ones kept between large temporaries would pin the heap.

    Args:
        features: (images, features).
        device: Where the blocks go.
        width: That of the widest array that the caller makes from a block.
        scale: (features,) factors by which to multiply each row.
    """
    values = BLOCK_VALUES * (1 if device.type == "cpu" else 32)
    step = max(256, values // max(width, features.shape[1]))
    for start in range(0, len(features), step):
        rows = slice(start, start + step)
        block = features[rows].to(device, torch.float32)
        yield rows, block if scale is None else block * scale


def take(features: torch.Tensor, rows: torch.Tensor, device: torch.device) -> torch.Tensor:
    """A float32 copy of some rows."""
    return features.index_select(0, rows.to(features.device)).to(device, torch.float32)


def feature_rows(features: torch.Tensor) -> torch.Tensor:
    """(images, features), also from a pooled layer's (images, features, 1, 1)."""
    if features.ndim < 2 or features.is_complex() or any(side != 1 for side in features.shape[2:]):
        raise InputError(f"Features must be (images, features), not shape {tuple(features.shape)}.")
    return features.flatten(1)


def require_finite(features: torch.Tensor) -> None:
    sums = features.new_empty(len(features), dtype=torch.float32)
    for span, block in blocks(features, features.device):
        sums[span] = block.sum(1)
    if rows := (~sums.isfinite()).nonzero().flatten().tolist():
        raise InputError(
            f"The features have NaN or infinite values in row(s) {listed(rows)}. Remove those rows."
        )


def random_stream(seed: int, purpose: str, epoch: int = 0) -> np.random.Generator:
    """Independent for each purpose and epoch, so that a resumed fit draws the same numbers."""
    return np.random.default_rng([seed, epoch, *purpose.encode()])


def sample_rows(count: int, most: int, random: np.random.Generator) -> torch.Tensor:
    """Up to `most` distinct row numbers, in rising order."""
    if most >= count:
        return torch.arange(count)
    return torch.from_numpy(np.sort(random.choice(count, most, replace=False)))
