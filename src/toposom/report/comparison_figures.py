"""The figures of a comparison: aligned maps, their agreement, and spatial RSA by layer."""

from collections.abc import Sequence
from functools import partial
from itertools import combinations, product

import numpy as np

from toposom.arrays import Array
from toposom.metrics.alignment import align
from toposom.plots.canvas import Plot
from toposom.plots.charts import Chart, Curve, line_charts
from toposom.plots.maps import labelled_matrix, map_table
from toposom.report.figures.sheets import map_of
from toposom.report.run import Run
from toposom.report.study import Condition, Study
from toposom.results import Topic

MAX_CONTRASTS = 5


def shared_contrasts(study: Study) -> list[Topic]:
    """The scorecard's contrasts that all runs have, or else the first few that they share."""
    runs = [run for run in study.runs if run.found.topics("selectivity")]
    if not runs:
        return []
    shared = [
        t for t in runs[0].found.topics("selectivity") if all(r.found.row(t, "p") for r in runs)
    ]
    headline = [score.result.topic for score in runs[0].scores if score.result.topic in shared]
    return (headline or shared)[:MAX_CONTRASTS]


def aligned_maps(study: Study) -> dict[str, Array]:
    """For each condition, its first seed's maps, turned to match the first of the same shape."""
    contrasts, aligned = shared_contrasts(study), dict[str, Array]()
    for condition in _with_maps(study):
        maps = _stack(condition.runs[0], contrasts)
        like = (
            each for each in aligned.values() if sorted(each.shape[1:]) == sorted(maps.shape[1:])
        )
        aligned[condition.label] = align(maps, next(like, maps))[0](maps)
    return aligned


def agreement_matrix(study: Study) -> Array:
    """Mean agreement of aligned maps between the runs of each two conditions.

    Runs with one seed share their samples of images, so only pairs of different seeds count,
    where there are any.
    """
    contrasts, conditions = shared_contrasts(study), _with_maps(study)
    maps = {run: _stack(run, contrasts) for each in conditions for run in each.runs}

    def mean_agreement(pairs: Sequence[tuple[Run, Run]]) -> float:
        pairs = [(a, b) for a, b in pairs if a.seed != b.seed] or pairs
        found = [align(maps[a], maps[b])[1] for a, b in pairs]
        return float(np.mean(found)) if found else np.nan

    matrix = np.diag([mean_agreement(list(combinations(each.runs, 2))) for each in conditions])
    for (i, a), (j, b) in combinations(enumerate(conditions), 2):
        matrix[i, j] = matrix[j, i] = mean_agreement(list(product(a.runs, b.runs)))
    return matrix


def illustrations(study: Study) -> list[Plot]:
    found = []
    if contrasts := shared_contrasts(study):
        names, prefixes = [t.contrast for t in contrasts], [t.prefix for t in contrasts]
        names = names if len(set(names)) == len(names) else prefixes
        maps = {k: dict(zip(names, v, strict=True)) for k, v in aligned_maps(study).items()}
        found.append(
            Plot(
                "maps",
                "The maps side by side",
                f"d′ for {', '.join(prefixes)}, from each condition's first seed. A map's "
                "orientation is arbitrary, so each row is rotated and reflected as a whole to "
                "match the first row of its shape.",
                partial(map_table, maps, "d′"),
            )
        )
        if np.isfinite(matrix := agreement_matrix(study)).any():
            found.append(
                Plot(
                    "agreement",
                    "How well the maps agree",
                    "The mean correlation of two runs' d′ maps, under the best of the grid's "
                    "rotations and reflections. The diagonal compares seeds. Choosing the best of "
                    "eight lifts even unrelated smooth maps above zero. Dark gray: a single seed, "
                    "or different shapes.",
                    partial(labelled_matrix, matrix, list(maps), "r"),
                )
            )
    if charts := _rsa_charts(study):
        found.append(
            Plot(
                "spatial_rsa",
                "Spatial RSA by layer",
                "Means over subjects for each backbone's layers, in order of depth. These do not "
                "depend on the map or its seed.",
                partial(line_charts, charts, 2),
            )
        )
    return found


def _with_maps(study: Study) -> list[Condition]:
    return [c for c in study.conditions if all(run.found.topics("selectivity") for run in c.runs)]


def _stack(run: Run, contrasts: Sequence[Topic]) -> Array:
    return np.stack([np.ma.filled(map_of(run.found, t, "dprime"), np.nan) for t in contrasts])


def _rsa_charts(study: Study) -> list[Chart]:
    curves: dict[tuple[str, str], dict[tuple[object, ...], Curve]] = {}
    for condition in study.conditions:
        found = condition.runs[0].found
        backbone = [v for k, v in condition.values.items() if k.startswith("backbone")]
        series: dict[tuple[str, str], list[float | None]] = {}
        for topic, measure in product(found.topics("spatial_rsa"), ("center_bias", "rho_layer")):
            chart = f"{topic.set}: {topic.roi}", measure
            series.setdefault(chart, []).append(found.value(topic, measure))
        for chart, values in series.items():
            y = np.array(values, dtype=float)
            curve = Curve(", ".join(backbone) or condition.label, np.arange(1, len(y) + 1), y)
            # Conditions that share a backbone have the same curve.
            curves.setdefault(chart, {}).setdefault((*backbone, *y.round(6).astype(str)), curve)
    labels = {"rho_layer": "whole layer ρ", "center_bias": "center bias (ρ)"}
    return [
        Chart(title, "layer, by depth", labels[measure], list(each.values()))
        for (title, measure), each in curves.items()
    ]
