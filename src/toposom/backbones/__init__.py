"""Frozen networks with their preprocessing, named layers and weights."""
