"""Hydra config groups, installed as `toposom.conf`."""

from toposom.conf.resolvers import register

register()
