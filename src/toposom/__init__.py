"""Does a neural network organize itself like the visual cortex?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toposom.data.brain.rdms import read_rdms
    from toposom.data.decoding import read_image
    from toposom.errors import InputError
    from toposom.metrics.rsa import spatial_rsa
    from toposom.model import load
    from toposom.som.fit import fit_map

__all__ = ["InputError", "fit_map", "load", "read_image", "read_rdms", "spatial_rsa"]

_HOMES = {
    "InputError": "errors",
    "fit_map": "som.fit",
    "load": "model",
    "read_image": "data.decoding",
    "read_rdms": "data.brain.rdms",
    "spatial_rsa": "metrics.rsa",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the commands answer before torch loads.
    if name not in _HOMES:
        raise AttributeError(f"module 'toposom' has no attribute {name!r}")
    return getattr(import_module(f"toposom.{_HOMES[name]}"), name)
