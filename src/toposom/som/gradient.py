"""The map as a loss, for any torch optimizer. Under plain SGD it is the online rule."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import field
from functools import partial
from typing import Any, ClassVar

import torch

from toposom.errors import InputError, require_choice
from toposom.som.codebook import Codebook
from toposom.som.learner import Learner
from toposom.som.online import Schedule, epoch_order
from toposom.som.quality import best_units
from toposom.utils.parallel import Processes
from toposom.utils.schema import schema


def som_loss(codebook: Codebook, images: torch.Tensor, h: torch.Tensor) -> torch.Tensor:
    """The mean over images of ½·Σ h·‖x − w‖², for a fixed (images, units) kernel h."""
    x, w = images - codebook.mean, codebook.weight - codebook.mean
    squares = x.square().sum(1, keepdim=True) - 2 * x @ w.T + w.square().sum(1)
    return (h * squares).sum(1).mean() / 2


@schema
class GradientRule(Schedule):
    optimizer: str | Callable[..., torch.optim.Optimizer] = "SGD"
    """The name of a class in torch.optim, or anything that is called like one."""
    optimizer_settings: Mapping[str, Any] = field(default_factory=dict)

    version: ClassVar[int] = 1

    def __post_init__(self) -> None:
        self.build_optimizer([torch.zeros(2, 2, requires_grad=True)])

    def build_optimizer(self, parameters: Iterable[torch.Tensor]) -> torch.optim.Optimizer:
        build = self.optimizer
        if isinstance(build, str):
            require_choice("optimizer", build, (n for n in torch.optim.__all__ if n[0].isupper()))
            build = getattr(torch.optim, build)
        try:
            return build(parameters, lr=self.learning_rate, **self.optimizer_settings)
        except (TypeError, ValueError) as error:
            raise InputError(f"Check rule.optimizer_settings: {error}") from error

    def start(
        self, codebook: Codebook, features: torch.Tensor, seed: int, processes: Processes
    ) -> Learner:
        return GradientLearner(self, codebook, features, seed)


class GradientLearner(Learner):
    def __init__(
        self, rule: GradientRule, codebook: Codebook, features: torch.Tensor, seed: int
    ) -> None:
        super().__init__(codebook, features, seed)
        self.rule = rule
        self.optimizer = rule.build_optimizer(codebook.parameters())

    def run_epoch(self, epoch: int) -> None:
        kernel = self.rule.kernel(epoch, self.codebook.grid, self.device)
        for group in self.optimizer.param_groups:
            group["lr"] = self.rule.rate(epoch)
        order = epoch_order(len(self.features), self.seed, epoch).to(self.features.device)
        for rows in order.split(self.rule.batch_size):
            images = self.images(rows)
            winners = best_units(self.codebook.weight.detach(), images, self.codebook.mean)
            self.optimizer.step(partial(self._backward, images, kernel.around(winners.flatten())))
        self.optimizer.zero_grad()
        if not self.codebook.weight.isfinite().all():
            raise InputError(f"The map diverged in epoch {epoch + 1}. Lower rule.learning_rate.")

    def state_dict(self) -> dict[str, Any]:
        return self.optimizer.state_dict()

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.optimizer.load_state_dict(state)

    @torch.enable_grad()
    def _backward(self, images: torch.Tensor, h: torch.Tensor) -> Any:
        self.optimizer.zero_grad()
        loss = som_loss(self.codebook, images, h)
        loss.backward()
        return loss.detach()
