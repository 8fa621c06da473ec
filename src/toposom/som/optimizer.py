"""A learning rule as a torch optimizer, which is how Lightning steps, saves and resumes it."""

from collections.abc import Callable
from typing import Any

import torch

from toposom.errors import InputError
from toposom.som.codebook import Codebook
from toposom.som.learner import Learner, Rule
from toposom.utils.parallel import Processes


class RuleOptimizer(torch.optim.Optimizer):
    """One step is one epoch of the rule, so a resumed fit gives the weights of an unbroken one."""

    learner: Learner | None

    def __init__(self, rule: Rule, seed: int, processes: Processes) -> None:
        super().__init__([{"params": []}], {"lr": rule.rate(0)})
        self.rule, self.seed, self.processes = rule, seed, processes
        self.learner, self.epochs_done = None, 0
        self._resumed: dict[str, Any] = {}

    def learn_from(self, codebook: Codebook, features: torch.Tensor) -> Learner:
        """Makes (images, features) the data of the next steps."""
        if self.learner is None:
            self.param_groups[0]["params"] = [codebook.weight]
            self.learner = self.rule.start(codebook, features, self.seed, self.processes)
            if self._resumed:
                self.learner.load_state_dict(self._resumed)
        elif not features.is_set_to(self.learner.features):
            self.learner.see(features)
        return self.learner

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        assert self.learner is not None
        loss = closure() if closure else None
        self.learner.run_epoch(self.epochs_done)
        self.epochs_done += 1
        self.param_groups[0]["lr"] = self.rule.rate(self.epochs_done)
        return loss

    def state_dict(self) -> dict[str, Any]:
        going_on = self.learner is not None and self.epochs_done < self.rule.total_epochs
        return {
            "epochs": self.rule.total_epochs,
            "epochs_done": self.epochs_done,
            "learner": self.learner.state_dict() if self.learner and going_on else {},
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        if state_dict["epochs"] != self.rule.total_epochs:
            raise InputError(
                f"The checkpoint follows a schedule of {state_dict['epochs']} epochs, not "
                f"{self.rule.total_epochs}. Resume with that many, or start a new schedule from "
                "its weights with SOMModule.load_from_checkpoint."
            )
        self.epochs_done, self._resumed = state_dict["epochs_done"], state_dict["learner"]
        self.param_groups[0]["lr"] = self.rule.rate(self.epochs_done)
