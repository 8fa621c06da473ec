"""The door between NumPy and torch."""

import threading
import warnings
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Values: TypeAlias = Array | torch.Tensor

_FILTERS = threading.Lock()
"""Threads share one list of warning filters."""


def as_tensor(values: Values) -> torch.Tensor:
    """A tensor over the same memory where possible, so memory-mapped arrays stay on disk."""
    if isinstance(values, torch.Tensor):
        return values.detach()
    array = np.asarray(values)
    if not array.dtype.isnative or min(array.strides, default=0) < 0:
        array = np.ascontiguousarray(array, dtype=array.dtype.newbyteorder("="))
    if array.flags.writeable:
        return torch.as_tensor(array)
    with _FILTERS, warnings.catch_warnings():
        # Nothing here writes to its input.
        warnings.filterwarnings("ignore", "The given NumPy array is not writable")
        return torch.as_tensor(array)


def as_array(values: Values) -> Array:
    if not isinstance(values, torch.Tensor):
        return np.asarray(values)
    return (values.float() if values.dtype == torch.bfloat16 else values).detach().cpu().numpy()
