"""The rule of Doshi & Konkle (2023), Eqs. 1–6, with the steps of a batch averaged."""

from dataclasses import dataclass
from typing import ClassVar

import torch

from toposom.errors import InputError, require_count, require_positive
from toposom.parallel import Team
from toposom.som.codebook import Codebook
from toposom.som.grid import Grid, Neighborhood
from toposom.som.learner import Learner
from toposom.som.quality import argmin
from toposom.som.rows import random_stream, take

BLOCK_IMAGES = 128
"""Batches that fit in this many images share one score product and one weight update."""


@dataclass(frozen=True)
class Schedule:
    """The paper's schedule: rate and σ fall linearly, and each epoch has a new order."""

    epochs: int = 100
    batch_size: int = 32
    learning_rate: float = 0.3
    sigma: float | None = None
    """Where σ starts. The default is half the longer side."""

    distributes: ClassVar[bool] = False

    def __post_init__(self) -> None:
        require_count("rule.epochs", self.epochs)
        require_count("rule.batch_size", self.batch_size)
        require_positive("rule.learning_rate", self.learning_rate)
        if self.sigma is not None:
            require_positive("rule.sigma", self.sigma)

    @property
    def total_epochs(self) -> int:
        return self.epochs

    def rate(self, epoch: int) -> float:
        return self.learning_rate * (1 - epoch / self.epochs)

    def kernel(self, epoch: int, grid: Grid, device: torch.device) -> Neighborhood:
        first = self.sigma or max(grid.shape) / 2
        return Neighborhood(grid, first * (1 - epoch / self.epochs), device)


def epoch_order(count: int, seed: int, epoch: int) -> torch.Tensor:
    return torch.from_numpy(random_stream(seed, "order", epoch).permutation(count))


@dataclass(frozen=True)
class OnlineRule(Schedule):
    def __post_init__(self) -> None:
        super().__post_init__()
        if self.learning_rate > 1:
            raise InputError("rule.learning_rate must be at most 1, or units overshoot the images.")

    def start(self, codebook: Codebook, features: torch.Tensor, seed: int, team: Team) -> Learner:
        return OnlineLearner(self, codebook, features, seed)


class OnlineLearner(Learner):
    def __init__(
        self, rule: OnlineRule, codebook: Codebook, features: torch.Tensor, seed: int
    ) -> None:
        super().__init__(codebook, features, seed)
        self.rule = rule

    @torch.no_grad()
    def run_epoch(self, epoch: int) -> None:
        mean, batch_size = self.codebook.mean, self.rule.batch_size
        kernel = self.rule.kernel(epoch, self.codebook.grid, self.device)
        order = epoch_order(len(self.features), self.seed, epoch).to(self.features.device)
        weight = self.codebook.weight - mean
        for rows in order.split(max(1, BLOCK_IMAGES // batch_size) * batch_size):
            images = take(self.features, rows, self.device).sub_(mean)
            learn_block(weight, images, batch_size, self.rule.rate(epoch), kernel)
        self.codebook.weight.copy_(weight + mean)


def learn_block(
    weight: torch.Tensor, images: torch.Tensor, batch_size: int, rate: float, kernel: Neighborhood
) -> None:
    """Apply the batches of `images` to `weight` one after another, touching it only once.

    A batch X moves each unit to keep·w + pullᵀX. That is linear, so later images' products with
    the moved units follow from their products with w and with X, and so does the units' length.
    """
    products = images @ weight.T
    squares = torch.linalg.vector_norm(weight, dim=1).square_()
    pulls = torch.empty_like(products)
    kept = torch.ones_like(squares)
    for start in range(0, len(images), batch_size):
        batch, later = slice(start, start + batch_size), slice(start + batch_size, None)
        scores = products[batch]
        pull = kernel.around(argmin(torch.sub(squares, scores, alpha=2))).mul_(rate / len(scores))
        keep = 1 - pull.sum(0)
        pulls[:start] *= keep
        pulls[batch] = pull
        kept *= keep
        if start + batch_size < len(images):
            shifts = (images[start:] @ images[batch].T) @ pull
            gains = (pull * torch.addcmul(shifts[:batch_size], scores, keep, value=2)).sum(0)
            squares = torch.addcmul(gains, squares, keep.square())
            products[later].mul_(keep).add_(shifts[batch_size:])
    weight.mul_(kept[:, None]).addmm_(pulls.T, images)
