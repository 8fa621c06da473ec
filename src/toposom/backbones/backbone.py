"""A frozen network that gives the features of any of its layers."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from toposom.backbones.layers import Layer, classic_aliases, listening, trace_layers
from toposom.backbones.preprocessing import Preprocessing
from toposom.backbones.spec import BackboneSpec
from toposom.backbones.weights import weights_digest
from toposom.errors import InputError, suggestion

MAX_DEFAULT_GRID = 56


@dataclass(frozen=True)
class Tap:
    """A layer, and how its output becomes features."""

    layer: Layer
    pool: str

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layer.pooled_shape(self.pool)


class _AllRead(Exception):
    """Ends a forward pass at the last layer that is wanted."""


class Backbone(nn.Module):
    mean: torch.Tensor
    std: torch.Tensor

    def __init__(
        self,
        spec: BackboneSpec,
        network: nn.Module,
        preprocessing: Preprocessing,
        classifier: nn.Module | None = None,
    ) -> None:
        super().__init__()
        self.spec = spec
        self.preprocessing = preprocessing
        self.digest = weights_digest(network)
        self.network = network.eval().requires_grad_(False)
        self.register_buffer("mean", torch.tensor(preprocessing.mean).view(-1, 1, 1), False)
        self.register_buffer("std", torch.tensor(preprocessing.std).view(-1, 1, 1), False)
        self.layers = trace_layers(network, preprocessing.size, classifier)
        classic = "alexnet" in spec.name or spec.name.startswith("vgg")
        self.aliases = (classic_aliases(network, self.layers) if classic else {}) | {**spec.aliases}

    def train(self, mode: bool = True) -> "Backbone":
        """Frozen: dropout and batch statistics stay off inside a model that is being trained."""
        return super().train(False)

    def tap(self, name: str, pool: str = "mean") -> Tap:
        module = self.aliases.get(name, name)
        if module not in self.layers:
            raise InputError(
                f"{self.spec.name} has no layer {name!r}. "
                f"{suggestion(name, [*self.aliases, *self.layers])} `toposom layers` lists all."
            )
        self.layers[module].pooled_shape(pool)
        return Tap(self.layers[module], pool)

    def default_spatial_layers(self) -> list[str]:
        """The last layer at each grid size."""
        last = {
            layer.grid_shape[1]: name
            for name, layer in self.layers.items()
            if layer.grid_shape and 1 < layer.grid_shape[1] <= MAX_DEFAULT_GRID
        }
        return list(last.values())

    def forward(
        self, images: torch.Tensor, taps: Sequence[Tap], normalize: bool = True
    ) -> list[torch.Tensor]:
        """Features for each tap from one pass over (n, 3, size, size) RGB images in 0..1."""
        features: dict[Tap, torch.Tensor] = {}

        def read(module: str, call: int, inputs: Any, output: Any) -> None:
            for tap in taps:
                if (tap.layer.module, tap.layer.call) == (module, call):
                    value = inputs[0] if tap.layer.is_input else output
                    features[tap] = tap.layer.pooled(value, tap.pool)
            if len(features) == len(set(taps)):
                raise _AllRead

        if normalize:
            images = (images - self.mean) / self.std
        modules = {tap.layer.module: self.network.get_submodule(tap.layer.module) for tap in taps}
        with listening(modules, read), suppress(_AllRead):
            self.network(images.contiguous(memory_format=torch.channels_last))
        return [features[tap] for tap in taps]
