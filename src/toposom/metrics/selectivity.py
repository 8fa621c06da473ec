"""How strongly units tell two conditions apart.

`responses` are (images, units); a tensor keeps the work on its device. Conditions are boolean
masks over the images.
"""

from dataclasses import dataclass
from math import nan

import numpy as np
import torch
from scipy import special

from toposom.arrays import Array, Values, as_array, as_tensor
from toposom.metrics.inference import (
    Estimate,
    batches,
    bootstrap_counts,
    p_value,
    p_values,
    percentile_interval,
    permuted_masks,
)

SPLITS = 100
SPLITS_PER_REPLICATE = 2
MIN_FOR_SPLITS = 4
"""Images a condition, so that each half has a variance."""


class Discriminability:
    """The d′ of (images, units) responses under any weighting of the images."""

    def __init__(self, responses: Values) -> None:
        values = as_tensor(responses).double()
        centered = values - values.mean(0)
        spread = centered.square().mean(0).sqrt()
        # Variation at the level of float32 rounding is no response.
        varies = spread > 1e-6 * values.abs().amax(0)
        self.values = torch.where(varies, centered / spread, 0)
        self.squares = self.values.square()

    def dprimes(self, first: Array, second: Array) -> Array:
        """(resamples, units) for two (resamples, images) weightings. Eq. 8."""
        parts = [
            _dprime(*self._moments(first[rows]), *self._moments(second[rows]))
            for rows in batches(first, self.values)
        ]
        return as_array(torch.cat(parts))

    def dprimes_at(self, units: Array, first: Array, second: Array) -> Array:
        """(resamples,): each weighting at a unit of its own."""
        values = self.values.T[torch.as_tensor(units, device=self.values.device)]
        moments: list[torch.Tensor] = []
        for weights in map(self._weights, (first, second)):
            total, weighted = weights.sum(1), weights * values
            moments += _mean_and_variance(total, weighted.sum(1), (weighted * values).sum(1))
        return as_array(_dprime(*moments))

    def _moments(self, resamples: Array) -> tuple[torch.Tensor, torch.Tensor]:
        used = resamples.sum(0) > 0
        weights, rows = self._weights(resamples[:, used]), self._weights(used).bool()
        total = weights.sum(1, keepdim=True)
        return _mean_and_variance(total, weights @ self.values[rows], weights @ self.squares[rows])

    def _weights(self, resamples: Array) -> torch.Tensor:
        return as_tensor(resamples).to(self.values)


def _mean_and_variance(
    count: torch.Tensor, total: torch.Tensor, squares: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    mean = total / count
    return mean, torch.addcmul(squares, total, mean, value=-1) / torch.where(
        count > 1, count - 1, nan
    )


def _dprime(
    mean_a: torch.Tensor, variance_a: torch.Tensor, mean_b: torch.Tensor, variance_b: torch.Tensor
) -> torch.Tensor:
    pooled = (variance_a + variance_b) / 2
    return (mean_a - mean_b) / torch.where(pooled > 1e-12, pooled, nan).sqrt()


def dprime(responses: Values, first: Array, second: Array) -> Array:
    """(units,), with sample variances. NaN for a constant unit or a condition of one image."""
    return Discriminability(responses).dprimes(first[None], second[None])[0]


def t_statistic(responses: Values, first: Array, second: Array) -> Array:
    """Student's t with pooled variance."""
    a, b = (as_array(responses)[mask].astype(float) for mask in (first, second))
    squares = len(a) * a.var(0) + len(b) * b.var(0)
    error = np.sqrt(squares * (1 / len(a) + 1 / len(b)) / max(1, len(a) + len(b) - 2))
    return (a.mean(0) - b.mean(0)) / np.where(error > 0, error, nan)


def selectivity_index(responses: Values, first: Array, second: Array) -> Array:
    """Eq. 9. NaN for a unit with any negative response, where the ratio has no meaning."""
    values = as_array(responses)
    a, b = values[first].mean(0, dtype=float), values[second].mean(0, dtype=float)
    defined = (values[first | second] >= 0).all(0) & (a + b > 0)
    return (a - b) / np.where(defined, a + b, nan)


@dataclass(frozen=True, eq=False)
class PermutationTest:
    """One-sided p-values from permuting image labels, by the maximum statistic over units."""

    p_first: float
    """That any unit prefers the first condition."""
    p_second: float
    unit_p: Array
    """That each unit prefers the first condition."""


def permutation_test(
    responses: Values, first: Array, second: Array, count: int, random: np.random.Generator
) -> PermutationTest:
    prepared = Discriminability(responses)
    observed = prepared.dprimes(first[None], second[None])[0]
    null = prepared.dprimes(*permuted_masks(first, second, count, random))
    highest, lowest = np.fmax.reduce(null, 1), np.fmin.reduce(null, 1)
    return PermutationTest(
        p_value(np.fmax.reduce(observed), highest),
        p_value(-np.fmin.reduce(observed), -lowest),
        p_values(observed, highest),
    )


def heldout_dprime(
    responses: Values, first: Array, second: Array, replicates: int, random: np.random.Generator
) -> tuple[Estimate, Estimate]:
    """d′ of the highest and of the lowest unit, chosen on half the images, measured on the rest.

    Each half's d′ has Hedges' correction, without which small sets give too high a value. The
    bootstrap splits distinct images, so that no copy of an image is in both halves.

    Args:
        responses: (images, units).
        first: (images,), the mask of one condition.
        second: The other's.
        replicates: The number of bootstrap resamples behind each interval.
        random: The source of splits and resamples.
    """
    if min(first.sum(), second.sum()) < MIN_FOR_SPLITS:
        return Estimate(), Estimate()
    prepared = Discriminability(responses)
    a, b = (np.tile(mask, (SPLITS, 1)).astype(float) for mask in (first, second))
    values = _defined_mean(_cross_validated(prepared, a, b, random).reshape(2, -1))
    a, b = (
        bootstrap_counts(mask, replicates, random).repeat(SPLITS_PER_REPLICATE, 0)
        for mask in (first, second)
    )
    scores = _cross_validated(prepared, a, b, random).reshape(2, replicates, -1)
    highest, lowest = map(percentile_interval, values, _defined_mean(scores))
    return highest, lowest


def _cross_validated(
    prepared: Discriminability, first: Array, second: Array, random: np.random.Generator
) -> Array:
    """(highest or lowest, weightings, fold)."""
    half = _random_half(first, random) | _random_half(second, random)
    scores = np.empty((2, len(first), 2))
    for fold, chosen in enumerate((half, ~half)):
        choosing = prepared.dprimes(first * chosen, second * chosen)
        undefined, rest = np.isnan(choosing), (first * ~chosen, second * ~chosen)
        correction = _hedges(*rest)
        for end, sign in enumerate((1, -1)):
            units = np.where(undefined, -np.inf, sign * choosing).argmax(1)
            measured = prepared.dprimes_at(units, *rest) * correction
            scores[end, :, fold] = np.where(undefined.all(1), nan, measured)
    return scores


def _hedges(first: Array, second: Array) -> Array:
    """For (weightings, images) of each condition, the factor that makes d′ unbiased."""
    a, b = (np.maximum((weights > 0).sum(1) - 1, 1) for weights in (first, second))
    half = 2 / (1 / a + 1 / b)  # Of the degrees of freedom of the mean of two variances.
    return np.exp(special.gammaln(half) - special.gammaln(half - 0.5)) / np.sqrt(half)


def _random_half(weights: Array, random: np.random.Generator) -> Array:
    """Half of the images that have a weight, in each row."""
    present = weights > 0
    keys = np.where(present, random.random(weights.shape), np.inf)
    median = np.take_along_axis(np.sort(keys), present.sum(1, keepdims=True) // 2, 1)
    return keys < median


def _defined_mean(values: Array) -> Array:
    counts = np.isfinite(values).sum(-1)
    return np.nansum(values, -1) / np.where(counts > 0, counts, nan)


def nonuniformity(dprimes: Array) -> tuple[float, float]:
    """How far the softmax of a d′ map is from uniform, in natural logarithms.

    Returns the Jensen–Shannon distance, which the paper's text names, and the root of the
    symmetrized Kullback–Leibler divergence, which its Eq. 10 prints.
    """
    defined = dprimes[np.isfinite(dprimes)]
    if not defined.size:
        return nan, nan
    p, q = special.softmax(defined), np.full(len(defined), 1 / len(defined))
    middle = (p + q) / 2
    shannon = (special.rel_entr(p, middle) + special.rel_entr(q, middle)).sum() / 2
    kullback = ((p - q) * (special.log_softmax(defined) - np.log(q))).sum() / 2
    return float(np.sqrt(max(shannon, 0))), float(np.sqrt(max(kullback, 0)))
