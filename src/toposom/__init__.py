"""Does a neural network organize itself like the visual cortex?"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from toposom.analyses.analysis import Benchmark as Benchmark
    from toposom.api import evaluate as evaluate
    from toposom.api import stimulus_set as stimulus_set
    from toposom.backbones.backbone import Backbone as Backbone
    from toposom.benchmarks.custom import benchmark as benchmark
    from toposom.data.brain.rdms import read_rdms as read_rdms
    from toposom.data.decoding import read_image as read_image
    from toposom.errors import InputError as InputError
    from toposom.experiment.callbacks import Evaluation as Evaluation
    from toposom.experiment.datamodule import FeatureData as FeatureData
    from toposom.experiment.module import SOMModule as SOMModule
    from toposom.metrics.rsa import spatial_rsa as spatial_rsa
    from toposom.report.run import open_run as open_run
    from toposom.runs.loading import load as load
    from toposom.sheet import Sheet as Sheet
    from toposom.som.fit import fit_map as fit_map
    from toposom.som.loss import SOMLoss as SOMLoss

_HOMES = {
    "Backbone": "backbones.backbone",
    "Benchmark": "analyses.analysis",
    "benchmark": "benchmarks.custom",
    "Evaluation": "experiment.callbacks",
    "FeatureData": "experiment.datamodule",
    "InputError": "errors",
    "SOMLoss": "som.loss",
    "SOMModule": "experiment.module",
    "Sheet": "sheet",
    "evaluate": "api",
    "fit_map": "som.fit",
    "load": "runs.loading",
    "open_run": "report.run",
    "read_image": "data.decoding",
    "read_rdms": "data.brain.rdms",
    "spatial_rsa": "metrics.rsa",
    "stimulus_set": "api",
}
__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that the commands answer before torch loads.
    if name not in _HOMES:
        raise AttributeError(f"module 'toposom' has no attribute {name!r}")
    return getattr(import_module(f"toposom.{_HOMES[name]}"), name)
