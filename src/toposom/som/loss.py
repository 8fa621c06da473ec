"""Self-organizing maps as a loss that also trains the network beneath them."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any

import torch
from torch import nn

from toposom.errors import InputError, require_choice
from toposom.parallel import Processes
from toposom.schema import Count, Positive, Text, parsed, schema
from toposom.som.codebook import Codebook
from toposom.som.gradient import som_loss
from toposom.som.grid import Grid, Neighborhood
from toposom.som.initialization import MIN_IMAGES, MapSettings, initial_codebook
from toposom.som.quality import best_units

MOMENTUM = 0.1
"""Of a codebook's running mean of the features, which its `centered` readout needs."""


@schema
class _Settings:
    layers: dict[Text, Count | Codebook]
    shape: tuple[Count, Count]
    sigma: Positive | None
    sigma_final: Positive


class SOMLoss(nn.Module):
    """Codebooks on layers of a network. Its parameters belong in your optimizer.

    A layer's loss is the mean over images of Σ h·‖x − w‖², over the batch's total variance. The
    kernel h is centered on the image's best unit and sums to 1. So the loss is the share of the
    variance that the map misses, and features cannot lower it by shrinking. Layers' losses add.

    Args:
        layers: For each submodule's name, its number of channels, or a Codebook from `fit_map`
            to start from. A new codebook starts as a plane through the first training batch.
        shape: (rows, cols) of the new codebooks.
        sigma: The kernel's first width, in units. By default a quarter of the longer side.
        sigma_final: Its last. It falls geometrically.
    """

    started: torch.Tensor

    def __init__(
        self,
        layers: Mapping[str, int | Codebook],
        shape: Sequence[int] = (20, 20),
        sigma: float | None = None,
        sigma_final: float = 0.7,
    ) -> None:
        super().__init__()
        given = {"layers": layers, "shape": shape, "sigma": sigma, "sigma_final": sigma_final}
        self.settings = parsed(_Settings, given)
        if not layers:
            raise InputError("SOMLoss needs at least one layer.")
        grid, starts = Grid(*self.settings.shape), self.settings.layers.values()
        self.layers = list(self.settings.layers)
        self.maps = nn.ModuleList(
            Codebook(grid, torch.zeros(grid.units, each), torch.zeros(each))
            if isinstance(each, int)
            else deepcopy(each).requires_grad_()
            for each in starts
        )
        self.register_buffer("started", torch.tensor([not isinstance(e, int) for e in starts]))

    @property
    def codebooks(self) -> dict[str, Codebook]:
        """By layer. Each gives (n, rows, cols) responses to (n, channels) features."""
        return dict(zip(self.layers, self.maps, strict=True))  # type: ignore[arg-type]

    def run(self, network: nn.Module, images: Any, progress: float) -> tuple[Any, torch.Tensor]:
        """`network(images)`, and the loss of its layers, each averaged over its locations.

        `progress` goes from 0 to 1 over the training, and sets σ.
        """
        modules, outputs = dict(network.named_modules()), dict[str, list[torch.Tensor]]()
        for name in self.layers:
            require_choice("layer", name, modules)

        def hook(name: str) -> Any:
            def keep(module: nn.Module, inputs: object, output: object) -> None:
                outputs.setdefault(name, []).append(self._pooled(name, output))

            return modules[name].register_forward_hook(keep)

        hooks = [hook(name) for name in self.layers]
        try:
            result = network(images)
        finally:
            for each in hooks:
                each.remove()
        for name in self.layers:
            if (calls := len(outputs.get(name, ()))) != 1:
                raise InputError(f"Layer {name} ran {calls} times. Choose one that runs once.")
        return result, self({name: found for name, (found,) in outputs.items()}, progress)

    def forward(self, features: Mapping[str, torch.Tensor], progress: float) -> torch.Tensor:
        """The loss of (n, channels) features, by layer."""
        with torch.autocast(self.started.device.type, enabled=False):
            losses = [self._loss(name, features[name], progress) for name in self.layers]
        return torch.stack(losses).sum()

    def sigma(self, layer: str, progress: float) -> float:
        if not 0 <= progress <= 1:
            raise InputError(f"progress goes from 0 to 1 over the training, and is {progress}.")
        last = self.settings.sigma_final
        first = self.settings.sigma or max(max(self.codebooks[layer].grid.shape) / 4, last)
        return first * (last / first) ** progress

    def _loss(self, layer: str, features: torch.Tensor, progress: float) -> torch.Tensor:
        codebook, features = self.codebooks[layer], features.float()
        if features.shape[1:] != codebook.mean.shape:
            raise InputError(
                f"Layer {layer}'s map takes (n, {len(codebook.mean)}), not {tuple(features.shape)}."
            )
        if len(features) < 2:  # As an epoch's last batch may be. It has no variance.
            return 0 * codebook.weight.sum()
        variance = features.var(0).sum()
        if self.training:
            self._follow(layer, features.detach(), variance.detach())
        elif not self.started[self.layers.index(layer)]:
            return variance * torch.nan  # There is no map before the first training batch.
        kernel = Neighborhood(codebook.grid, self.sigma(layer, progress), features.device)
        winners = best_units(codebook.weight.detach(), features.detach(), codebook.mean)
        h = kernel.around(winners.flatten())
        return 2 * som_loss(codebook, features, h / h.sum(1, keepdim=True)) / variance

    @torch.no_grad()
    def _follow(self, layer: str, features: torch.Tensor, variance: torch.Tensor) -> None:
        """All processes get the same start, the same mean, and the same error."""
        codebook, place = self.codebooks[layer], self.layers.index(layer)
        processes = Processes.current()
        mean = processes.sum(features.mean(0)) / processes.size
        if not mean.isfinite().all():
            raise InputError(f"Layer {layer}'s features became NaN. Lower the learning rate.")
        if processes.sum((variance <= 1e-12 * mean.square().sum()).float()):
            raise InputError(
                f"Layer {layer}'s features collapsed: they are the same for all images of a batch. "
                "Lower the learning rate, or the weight of the SOM loss."
            )
        if not self.started[place]:
            if len(features := torch.cat(processes.gather(features.cpu()))) < MIN_IMAGES:
                raise InputError(f"A new codebook needs a first batch of {MIN_IMAGES} or more.")
            settings = MapSettings(codebook.grid.shape)
            start = initial_codebook(features, settings, codebook.readout, 0, features.device)
            codebook.load_state_dict(start.state_dict())
            self.started[place] = True
        codebook.mean.lerp_(mean, MOMENTUM)

    def _pooled(self, layer: str, output: object) -> torch.Tensor:
        """(n, channels) of a vector, of tokens, or of a picture with its channels first or last."""
        width = len(self.codebooks[layer].mean)
        if not isinstance(output, torch.Tensor):
            raise InputError(f"Layer {layer} gives a {type(output).__name__}, and not a tensor.")
        shape = tuple(output.shape)
        is_last = len(shape) == 3 or (len(shape) == 4 and shape[1] == shape[2] != shape[3])
        if len(shape) < 2 or shape[-1 if is_last else 1] != width:
            raise InputError(f"Layer {layer} gives {shape}, and not {width} channels.")
        return output.movedim(-1 if is_last else 1, 1).reshape(len(output), width, -1).mean(2)
