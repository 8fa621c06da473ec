"""What did training the backbone through the map change, on images that it never saw?"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import nan

import numpy as np
import torch

from toposom.analyses.evidence import Evidence, needs
from toposom.analyses.findings import Findings
from toposom.metrics.inference import bootstrap_counts, percentile_interval
from toposom.results import IMAGES
from toposom.som.codebook import Codebook
from toposom.utils.arrays import Array, as_array

NO_CLASSES = "the images have no classes that the network tells apart"


@dataclass(frozen=True, eq=False)
class HeldOutFit:
    """How a network and its map do on each held-out image.

    Attributes:
        errors: The distance from the best-matching unit.
        spreads: The distance from these images' mean.
        correct: 1 where the likeliest class is the right one, else 0. NaN without classes.
    """

    errors: Array
    spreads: Array
    correct: Array

    @classmethod
    def of(
        cls,
        codebook: Codebook,
        features: torch.Tensor,
        logits: torch.Tensor,
        classes: torch.Tensor | None,
    ) -> "HeldOutFit":
        best = codebook.weight.detach().cpu()[codebook.winners(features)]
        features = codebook.scaled(features)
        errors, spreads = ((features - each).norm(dim=1) for each in (best, features.mean(0)))
        correct = errors * nan if classes is None else logits.argmax(1) == classes
        return cls(*(as_array(each.double()) for each in (errors, spreads, correct)))

    def scores(self, weights: Array | None = None) -> dict[str, Array]:
        """For (..., images) weights; by default each image counts once."""
        weights = np.ones(len(self.errors)) if weights is None else weights
        return {
            "top1": weights @ self.correct / weights.sum(-1),
            "relative_error": weights @ self.errors / (weights @ self.spreads),
        }


@needs("codebook")
def finetuning(
    evidence: Evidence,
    frozen: HeldOutFit,
    tuned: Callable[[Codebook], HeldOutFit],
    course: Sequence[Mapping[str, float | None]],
) -> Findings:
    """`course` has the logged numbers after each epoch. Intervals resample images, in pairs."""
    findings, every = Findings(), np.ones(len(frozen.errors), dtype=bool)
    about = findings.about("finetune", "finetune")
    drawn = bootstrap_counts(every, evidence.bootstrap, evidence.random("finetune"))
    fits = frozen, tuned(evidence.codebook)
    before, after = (each.scores(np.vstack([every, drawn])) for each in fits)
    for name in after:
        values = {"": after[name], "_frozen": before[name], "_change": after[name] - before[name]}
        for ending, each in values.items():
            about.add(
                name + ending, percentile_interval(each[0], each[1:]), NO_CLASSES, over=IMAGES
            )
    for name in ("task_loss", "som_loss", "val_top1", "val_relative_error"):
        by_epoch = [each.get(f"finetune/{name}") for each in course]
        about.keep(**{f"{name}_by_epoch": np.array(by_epoch, dtype=float)})
    return findings
