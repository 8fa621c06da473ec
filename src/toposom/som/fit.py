"""Fitting a map to an array."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import torch

from toposom.arrays import Values, as_tensor
from toposom.errors import require_choice
from toposom.parallel import ALONE
from toposom.progress import progress
from toposom.som.batch import BatchRule
from toposom.som.codebook import Codebook
from toposom.som.gradient import GradientRule
from toposom.som.initialization import initial_codebook
from toposom.som.learner import Rule
from toposom.som.online import OnlineRule
from toposom.som.random_tuning import RandomRule

RULES: dict[str, Any] = {
    "batch": BatchRule,
    "online": OnlineRule,
    "gradient": GradientRule,
    "random": RandomRule,
}


def make_rule(name: str, **settings: Any) -> Rule:
    require_choice("rule", name, RULES)
    for setting in settings:
        require_choice(
            f"setting of the {name} rule:", setting, (f.name for f in fields(RULES[name]))
        )
    return RULES[name](**settings)


def fit_map(
    features: Values,
    shape: Sequence[int] | None = None,
    rule: str = "batch",
    seed: int = 0,
    *,
    units: int = 400,
    init_images: int = 400,
    readout: str = "centered",
    device: str | torch.device | None = None,
    **rule_settings: Any,
) -> Codebook:
    """Fit a self-organizing map.

    Args:
        features: (images, features). A memory-mapped array is read block by block.
        shape: (rows, cols). Without it, about `units` units take their shape from the data.
        rule: `batch`, `online`, `gradient`, or the control `random`.
        init_images: The size of the sample whose principal components start the map.
        readout: How the codebook responds to features: `centered`, `dot` or `cosine`.
        device: Where to compute; by default, where the features are.
        rule_settings: The fields of the rule's class, such as `sigma_final` or `epochs`.
    """
    settings = make_rule(rule, **rule_settings)
    data = as_tensor(features)
    place = torch.device(device) if device else data.device
    codebook = initial_codebook(data, shape, units, init_images, readout, seed, place)
    learner = settings.start(codebook, data, seed, ALONE)
    for epoch in progress(range(settings.total_epochs), "Fitting the map", "epoch"):
        learner.run_epoch(epoch)
    return codebook
