"""Random weights in which every layer contributes.

Libraries choose their initial weights for training, not for use as they are. Many start each
residual branch at zero, and rely on batch statistics to keep the activations at a usable size.
"""

import math
import re
from collections.abc import Callable
from contextlib import ExitStack

import torch
from torch import nn
from torch.nn.modules.batchnorm import _BatchNorm

NEGLIGIBLE_GAIN = 0.05
NEGLIGIBLE_WEIGHT = 1e-3
USABLE_SIZES = (0.01, 100)
"""The root mean square of activations that have neither vanished nor exploded."""
FITTED_SIZE = 1 / 16
"""Near a size of 1, SiLU and its kin amplify differences in contrast from layer to layer, until a
few images have features thousands of times larger than the rest. ReLU acts alike at any size."""

_GAIN_NAME = re.compile(r"^weight$|gamma|gain|scale")


@torch.no_grad()
def make_every_layer_contribute(network: nn.Module, images: torch.Tensor) -> None:
    """Change a newly initialized network in place, so that it can serve as a random control.

    Args:
        network: With its library's initial weights. It is left in evaluation mode.
        images: A few normalized (n, 3, size, size) images.
    """
    network.eval()
    _switch_on_branches(network)
    if _activations_vanish_or_explode(network, images):
        _visit_batch_norms(network, images, _fit_variance)


def _switch_on_branches(network: nn.Module) -> None:
    """Set gains that start near 0 to 1, and draw weight matrices that start near 0 again."""
    for module in network.modules():
        for name, parameter in module.named_parameters(recurse=False):
            if not parameter.numel():
                continue
            largest = parameter.abs().max()
            is_gain = _GAIN_NAME.search(name) and parameter.min() == parameter.max()
            if name == "weight" and isinstance(module, nn.Linear | nn.Conv1d | nn.Conv2d):
                if largest < NEGLIGIBLE_WEIGHT:
                    nn.init.kaiming_uniform_(parameter, a=math.sqrt(5))  # PyTorch's default.
            elif is_gain and largest < NEGLIGIBLE_GAIN:
                parameter.fill_(1)


def _activations_vanish_or_explode(network: nn.Module, images: torch.Tensor) -> bool:
    sizes: list[float] = []
    _visit_batch_norms(network, images, lambda _, mean_square: sizes.append(mean_square**0.5))
    smallest, largest = USABLE_SIZES
    return not all(smallest < size < largest for size in sizes)


def _fit_variance(norm: _BatchNorm, mean_square: float) -> None:
    """Make the normalization scale its input to about `FITTED_SIZE`, alike in all channels."""
    if norm.running_var is not None and mean_square > 0:
        # A power of two hides rounding errors, so the seed gives the same weights in every run.
        norm.running_var.fill_(2.0 ** round(math.log2(mean_square / FITTED_SIZE**2)))


def _visit_batch_norms(
    network: nn.Module, images: torch.Tensor, visit: Callable[[_BatchNorm, float], None]
) -> None:
    """Call `visit` with each batch normalization and its input's mean square, before it runs."""

    def hook(norm: _BatchNorm, inputs: tuple[torch.Tensor, ...]) -> None:
        visit(norm, float(inputs[0].double().square().mean()))

    norms = [module for module in network.modules() if isinstance(module, _BatchNorm)]
    if norms:
        with ExitStack() as hooks:
            for norm in norms:
                hooks.enter_context(norm.register_forward_pre_hook(hook))
            network(images)
