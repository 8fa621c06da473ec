"""The control in which nothing is learned."""

from typing import ClassVar

import numpy as np
import torch

from toposom.som.codebook import Codebook
from toposom.som.learner import Learner
from toposom.som.rows import random_stream
from toposom.utils.parallel import Processes
from toposom.utils.schema import schema


@schema
class RandomRule:
    """Each weight is an independent normal draw with its feature's mean and spread."""

    version: ClassVar[int] = 1
    distributes: ClassVar[bool] = False
    total_epochs: ClassVar[int] = 1

    def lasting(self, epochs: int) -> "RandomRule":
        return self

    def rate(self, epoch: int) -> float:
        return 1.0

    def start(
        self, codebook: Codebook, features: torch.Tensor, seed: int, processes: Processes
    ) -> Learner:
        return RandomLearner(codebook, features, seed)


class RandomLearner(Learner):
    @torch.no_grad()
    def run_epoch(self, epoch: int) -> None:
        weight = self.codebook.weight
        spread = self.monitored.std(0)
        noise = random_stream(self.seed, "tuning").standard_normal(weight.shape, dtype=np.float32)
        weight.copy_(self.codebook.mean + spread * torch.from_numpy(noise).to(self.device))
