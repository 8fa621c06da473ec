"""Hydra config groups, installed as `toposom.conf`."""
