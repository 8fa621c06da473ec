"""Which condition each unit prefers, and whether two sets of images give the same map."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan

import numpy as np

from toposom.metrics.inference import (
    Estimate,
    bootstrap_counts,
    p_value,
    percentile_interval,
    permuted_masks,
)
from toposom.utils.arrays import Array, Values, as_array

NO_PREFERENCE = -1


@dataclass(frozen=True, eq=False)
class Preference:
    condition: Array
    """(units,): the index of the condition with the highest mean, or NO_PREFERENCE for a tie."""
    lead: Array
    """(units,): how far that mean is above the runner-up."""


def condition_means(responses: Values, conditions: Sequence[Array]) -> Array:
    """(conditions, units), in float64. Give float64 responses to spare a copy for each call."""
    masks = np.array(conditions, dtype=float)
    return masks @ as_array(responses).astype(float, copy=False) / masks.sum(1, keepdims=True)


def preference(responses: Values, conditions: Sequence[Array]) -> Preference:
    means = condition_means(responses, conditions)
    runner_up, best = np.sort(means, axis=0)[-2:]
    tied = best - runner_up <= 1e-6 * np.abs(means).max(0)
    return Preference(np.where(tied, NO_PREFERENCE, means.argmax(0)), (best - runner_up) * ~tied)


def mean_difference(responses: Values, first: Array, second: Array) -> Array:
    """(..., units) for two (..., images) masks or weightings."""
    a, b = (weights / weights.sum(-1, keepdims=True) for weights in (first, second))
    values = as_array(responses).astype(float)
    return (a - b) @ (values - values[0])


def correlation(a: Array, b: Array) -> Array:
    """Pearson's r along the last axis; NaN where either side is constant."""
    a, b = as_array(a), as_array(b)
    varies = (np.ptp(a, axis=-1) > 0) & (np.ptp(b, axis=-1) > 0)
    a, b = a - a.mean(-1, keepdims=True), b - b.mean(-1, keepdims=True)
    scale = np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1)
    return (a * b).sum(-1) / np.where(varies, scale, nan)


def paired_map_correlation(
    responses: Values,
    originals: Sequence[Array],
    variants: Sequence[Array],
    permutations: int,
    replicates: int,
    random: np.random.Generator,
) -> tuple[Estimate, float]:
    """r between two maps of mean differences, and its one-sided p.

    Each side is two conditions, and the k-th variant of a condition is made from its k-th
    original, so the bootstrap draws pairs. The p-value permutes the labels of the variants.
    """
    reference = mean_difference(responses, *originals)
    observed = float(correlation(reference, mean_difference(responses, *variants)))
    shuffled = permuted_masks(variants[0], variants[1], permutations, random)
    null = correlation(reference, mean_difference(responses, *shuffled))
    drawn = [bootstrap_counts(mask, replicates, random) for mask in originals]
    paired = [np.zeros_like(counts) for counts in drawn]
    for counts, copy, original, variant in zip(drawn, paired, originals, variants, strict=True):
        copy[:, variant] = counts[:, original]
    resampled = correlation(mean_difference(responses, *drawn), mean_difference(responses, *paired))
    return percentile_interval(observed, resampled), p_value(observed, null)
