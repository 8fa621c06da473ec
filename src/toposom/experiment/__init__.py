"""Hydra, Lightning and W&B: everything that turns a config into a run."""
