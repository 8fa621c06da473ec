"""The models in order of each score at their best layers, and the differences between them."""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from toposom.backbones.layers import PENULTIMATE
from toposom.comparison.columns import Column
from toposom.comparison.inference import Halved, HeldOut, difference, held_out
from toposom.comparison.rescoring import Rescoring
from toposom.comparison.study import Model, Study, layer_of
from toposom.metrics.inference import Estimate
from toposom.report.run import Run
from toposom.utils.progress import progress
from toposom.utils.threads import side_by_side


@dataclass(frozen=True, eq=False)
class Standing:
    """One model on one score. `layers` are those that `best` was chosen from."""

    model: Model
    layers: list[str]
    best: HeldOut
    penultimate: HeldOut | None

    @property
    def layer(self) -> str:
        """The one that was chosen most often."""
        return self.layers[self.best.shares.argmax()]

    @property
    def seeds(self) -> int:
        return self.best.freedom[2] + 1


@dataclass(frozen=True)
class Difference:
    """The better model's score less the other's, corrected for the ranking's number of pairs."""

    better: Standing
    worse: Standing
    estimate: Estimate
    p: float


@dataclass(frozen=True, eq=False)
class Ranking:
    """Of models that were shown the same stimuli, the best first."""

    column: Column
    standings: list[Standing]

    @cached_property
    def differences(self) -> list[Difference]:
        pairs = list(combinations(self.standings, 2))
        return [Difference(a, b, *difference(a.best, b.best, len(pairs))) for a, b in pairs]

    @property
    def paired_over(self) -> str:
        kinds = zip(("images", "subjects"), self.standings[0].best.freedom, strict=False)
        return " and ".join(kind for kind, freedom in kinds if freedom)


def rankings_of(study: Study, columns: Sequence[Column]) -> list[Ranking]:
    """For each column, one for each group of models with the same stimuli, the largest first."""
    groups: dict[Column, dict[Hashable, list[Standing]]] = {c: defaultdict(list) for c in columns}
    shared: dict[Hashable, Any] = {}
    rescored = side_by_side(lambda run: _scores(columns, Rescoring(run, shared)), study.runs)
    shown = progress(rescored, "Testing", "run", total=len(study.runs))
    by_run = dict(zip(study.runs, shown, strict=True))
    for model in study.models:
        scores = {run: by_run[run] for run in model.runs}
        for column in columns:
            if layers := _by_layer(column, model, scores):
                basis = next(iter(layers.values()))[0].basis
                groups[column][basis].append(_standing(model, layers, column.sign))
    return [
        Ranking(column, sorted(group, key=lambda each: -column.sign * each.best.value))
        for column, by_basis in groups.items()
        for group in sorted(by_basis.values(), key=len, reverse=True)
    ]


def _scores(columns: Sequence[Column], rescored: Rescoring) -> dict[Column, Halved | None]:
    wanted = (c for c in columns if not c.topic.layer and np.isfinite(c.value(rescored.run)))
    return {column: rescored(column.topic, column.measure) for column in wanted}


def _by_layer(
    column: Column, model: Model, scores: Mapping[Run, Mapping[Column, Halved | None]]
) -> dict[str, list[Halved]]:
    """For each layer, a score for each of the same seeds: those that have the most layers."""
    found: dict[int, dict[str, Halved | None]] = defaultdict(dict)
    if column.topic.layer:  # Spatial RSA has all layers in each run, whatever its map.
        for run in model.networks:
            topics = run.found.topics("spatial_rsa", set=column.topic.set, roi=column.topic.roi)
            found[run.seed] = {t.layer: Rescoring(run, {})(t, column.measure) for t in topics}
    else:
        for run, own in scores.items():
            found[run.seed][layer_of(run)] = own.get(column)
    seeds = [
        {layer: s for layer, s in found[seed].items() if s and np.isfinite(s.scores).all()}
        for seed in sorted(found)
    ]
    fullest = max(seeds, key=len)
    return {layer: [s[layer] for s in seeds if s.keys() >= fullest.keys()] for layer in fullest}


def _standing(model: Model, layers: Mapping[str, Sequence[Halved]], sign: int) -> Standing:
    last = held_out([layers[PENULTIMATE]]) if PENULTIMATE in layers else None
    return Standing(model, list(layers), held_out(list(layers.values()), sign), last)
