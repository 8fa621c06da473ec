"""A network's layers: their names, their shapes, and reading them out."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from math import isqrt, prod
from typing import Any

import torch
from torch import nn

from toposom.errors import InputError, require_choice

POOLS = ("mean", "max", "flatten", "cls")
PENULTIMATE = "penultimate"
GRID = "grid"
"""In place of a pool: keep each location, as (channels, height, width)."""


@dataclass(frozen=True)
class Layer:
    """One call of one module. `name` ends in :1, :2, ... if the module runs more than once."""

    name: str
    module: str
    call: int
    shape: tuple[int, ...]
    """Of its output for one image."""
    layout: str
    """`chw`, `hwc`, `tokens` or `flat`."""
    extra_tokens: int = 0
    is_input: bool = False
    """What the module receives, not what it returns."""

    @property
    def grid_shape(self) -> tuple[int, ...] | None:
        """(channels, height, width), if the layer has locations."""
        if self.layout == "tokens":
            side = isqrt(self.shape[0] - self.extra_tokens)
            return self.shape[1], side, side
        return {"chw": self.shape, "hwc": self.shape[-1:] + self.shape[:2]}.get(self.layout)

    def pooled_shape(self, pool: str) -> tuple[int, ...]:
        require_choice("pool", pool, (*POOLS, GRID))
        grid = self.grid_shape
        if pool == "cls" and not self.extra_tokens and len(self.shape) > 1:
            raise InputError(f"Layer {self.name} has no class token. Use pool=mean.")
        if pool == GRID:
            if grid is None or prod(grid[1:]) == 1:
                raise InputError(f"Layer {self.name} has no locations. Choose an earlier one.")
            return grid
        if pool == "flatten" or sum(side > 1 for side in self.shape) <= 1:
            return (prod(self.shape),)
        if grid is None:
            raise InputError(f"Layer {self.name} has no locations to pool. Use pool=flatten.")
        return grid[:1]

    def pooled(self, output: torch.Tensor, pool: str) -> torch.Tensor:
        """Always a copy, since later modules may overwrite the output in place."""
        if pool == "flatten" or self.layout == "flat":
            return output.flatten(1).clone()
        if pool == "cls" and self.extra_tokens:
            return output[:, 0].clone()
        if self.layout == "tokens":
            side = isqrt(self.shape[0] - self.extra_tokens)
            output = output[:, self.extra_tokens :].unflatten(1, (side, side))
        grid = output if self.layout == "chw" else output.permute(0, 3, 1, 2)
        if pool == GRID:
            return grid.clone(memory_format=torch.contiguous_format)
        return grid.amax((2, 3)) if pool == "max" else grid.mean((2, 3))


@contextmanager
def listening(
    modules: Mapping[str, nn.Module], listener: Callable[[str, int, Any, Any], None]
) -> Iterator[None]:
    """Tell `listener` the name, the number of the call, the inputs and the output of each call."""
    calls: Counter[str] = Counter()

    def hook(name: str, module: nn.Module, inputs: object, output: object) -> None:
        calls[name] += 1
        listener(name, calls[name], inputs, output)

    handles = [module.register_forward_hook(partial(hook, n)) for n, module in modules.items()]
    try:
        yield
    finally:
        for handle in handles:
            handle.remove()


def trace_layers(network: nn.Module, size: int, classifier: nn.Module | None) -> dict[str, Layer]:
    """The layers in the order in which they finish, found by running two blank images.

    The input of `classifier` is the layer `penultimate`.
    """
    modules = {name: module for name, module in network.named_modules() if name}
    extra_tokens = getattr(network, "num_prefix_tokens", int(hasattr(network, "class_token")))
    channels_last = getattr(network, "output_fmt", None) == "NHWC"
    seen: list[Layer] = []

    def add(name: str, module: str, call: int, value: object) -> None:
        # Windowed attention folds locations into the batch axis; such outputs are left out.
        if isinstance(value, torch.Tensor) and value.ndim > 1 and len(value) == 2:
            shape = tuple(value.shape[1:])
            layout, extra = _layout(shape, extra_tokens, channels_last)
            seen.append(Layer(name, module, call, shape, layout, extra, name == PENULTIMATE))

    def note(module: str, call: int, inputs: Any, output: Any) -> None:
        if modules[module] is classifier:
            add(PENULTIMATE, module, call, inputs[0])
        add(f"{module}:{call}", module, call, output)

    with torch.no_grad(), listening(modules, note):
        network(torch.zeros(2, 3, size, size))
    repeated = {layer.module for layer in seen if layer.call > 1}
    named = (
        layer if layer.is_input or layer.module in repeated else replace(layer, name=layer.module)
        for layer in seen
    )
    return {layer.name: layer for layer in named}


def classic_aliases(network: nn.Module, layers: Mapping[str, Layer]) -> dict[str, str]:
    """conv1…5, relu1…7 and pool1…5 of an AlexNet or a VGG. A VGG's convN ends its block N."""
    kinds = [(name, network.get_submodule(layer.module)) for name, layer in layers.items()]
    pools = [i for i, (_, module) in enumerate(kinds) if isinstance(module, nn.MaxPool2d)]
    if not pools:
        return {}
    convs = [i for i, (_, module) in enumerate(kinds[: pools[-1]]) if isinstance(module, nn.Conv2d)]
    relus = [i for i, (_, module) in enumerate(kinds) if isinstance(module, nn.ReLU)]
    if len(pools) == 5:
        convs = [max(conv for conv in convs if conv < pool) for pool in pools]
    places = {}
    for number, conv in enumerate(convs, start=1):
        places[f"conv{number}"] = conv
        places[f"relu{number}"] = min(relu for relu in relus if relu > conv)
    places |= {f"pool{sum(conv < pool for conv in convs)}": pool for pool in pools}
    places |= {f"relu{n}": i for n, i in enumerate((i for i in relus if i > pools[-1]), start=6)}
    if "relu7" in places:
        places[PENULTIMATE] = places["relu7"]
    return {alias: kinds[place][0] for alias, place in places.items()}


def _layout(shape: tuple[int, ...], extra_tokens: int, channels_last: bool) -> tuple[str, int]:
    """Inputs are square, so the two spatial axes are the equal ones."""
    if len(shape) == 3:
        if shape[0] == shape[1] and (channels_last or shape[1] != shape[2]):
            return "hwc", 0
        if shape[1] == shape[2]:
            return "chw", 0
    if len(shape) == 2:
        for extra in (extra_tokens, 0):
            if shape[0] > extra and isqrt(shape[0] - extra) ** 2 == shape[0] - extra:
                return "tokens", extra
    return "flat", 0
