"""A network's layers and a sheet against the RDMs of brain regions."""

from toposom.benchmarks.rsa.sheet_rsa import searchlight
from toposom.benchmarks.rsa.spatial import spatial_rsa

__all__ = ["searchlight", "spatial_rsa"]
