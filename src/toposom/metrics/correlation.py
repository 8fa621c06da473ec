"""How strongly units follow a continuous property of the images, by Spearman's ρ."""

from math import nan

import numpy as np
import torch

from toposom.arrays import Array, Values, as_array, as_tensor
from toposom.metrics.inference import (
    Estimate,
    batches,
    bootstrap_counts,
    p_value,
    p_values,
    percentile_interval,
)
from toposom.metrics.ranks import average_ranks
from toposom.metrics.selectivity import (
    SPLITS,
    SPLITS_PER_REPLICATE,
    PermutationTest,
    _defined_mean,
    _random_half,
)

MIN_FOR_SPLITS = 8


class RankCorrelation:
    """Of (images, units) responses with (images,) values. It is NaN where either is constant."""

    def __init__(self, responses: Values, values: Array) -> None:
        given = as_tensor(responses)
        self.ranks = _standard_ranks(given.T).T.contiguous()
        # Variation at the level of float32 rounding is no response.
        self.ranks *= given.amax(0) - given.amin(0) > 1e-6 * given.abs().amax(0)
        self.squares = self.ranks.square()
        self.values = _standard_ranks(as_tensor(values).to(given.device))
        self.rho = as_array(self._weighted(self.values.new_ones(1, len(values))))[0]

    def permutation_test(self, count: int, random: np.random.Generator) -> PermutationTest:
        """Permutes the values. `p_first` is for a rise with them, and `unit_p` is two-sided."""
        shuffled = random.permuted(np.tile(as_array(self.values), (count, 1)), axis=1)
        orders, ends = as_tensor(shuffled).to(self.ranks) / len(self.values), []
        for rows in batches(shuffled, self.ranks):
            null = as_array(orders[rows] @ self.ranks)
            null[:, np.isnan(self.rho)] = nan
            ends.append([np.fmax.reduce(null, 1), np.fmax.reduce(-null, 1)])
        highest, lowest = np.hstack(ends)
        return PermutationTest(
            p_value(np.fmax.reduce(self.rho), highest),
            p_value(np.fmax.reduce(-self.rho), lowest),
            p_values(np.abs(self.rho), np.fmax(highest, lowest)),
        )

    def heldout(self, replicates: int, random: np.random.Generator) -> tuple[Estimate, Estimate]:
        """ρ of the highest and of the lowest unit, chosen on half the images, measured on the rest.

        Images keep the ranks that they have in the whole set. The bootstrap splits distinct
        images, so that no copy of an image is in both halves.
        """
        every = np.ones(len(self.values), dtype=bool)
        if len(every) < MIN_FOR_SPLITS:
            return Estimate(), Estimate()
        scores = self._cross_validated(np.ones((SPLITS, len(every))), random)
        drawn = bootstrap_counts(every, replicates, random).repeat(SPLITS_PER_REPLICATE, 0)
        resampled = self._cross_validated(drawn, random).reshape(2, replicates, -1)
        values = _defined_mean(scores.reshape(2, -1))
        highest, lowest = map(percentile_interval, values, _defined_mean(resampled))
        return highest, lowest

    def _cross_validated(self, weights: Array, random: np.random.Generator) -> Array:
        """(highest or lowest, weightings, fold)."""
        half = _random_half(weights, random)
        halves = as_tensor(np.stack([weights * half, weights * ~half], 1)).to(self.ranks)
        parts = []
        for rows in batches(weights, self.ranks):
            rho = self._weighted(halves[rows])
            units = [(sign * rho).nan_to_num(-2).argmax(2, keepdim=True) for sign in (1, -1)]
            measured = torch.stack([rho.flip(1).gather(2, each)[..., 0] for each in units])
            parts.append(torch.where(rho.isnan().all(2), nan, measured))
        return as_array(torch.cat(parts, 1))

    def _weighted(self, weights: torch.Tensor) -> torch.Tensor:
        """(..., units) for (..., images) weights."""
        shares = weights / weights.sum(-1, keepdim=True)
        centered = self.values - (shares @ self.values)[..., None]
        own = (shares * centered.square()).sum(-1, keepdim=True)
        theirs = shares @ self.squares - (shares @ self.ranks).square()
        defined = (own > 1e-12) & (theirs > 1e-12)
        return torch.where(defined, shares * centered @ self.ranks * (own * theirs).rsqrt(), nan)


def _standard_ranks(values: torch.Tensor) -> torch.Tensor:
    """Of mean 0 and variance 1 along the last axis; 0 where constant."""
    ranks = average_ranks(values) - (values.shape[-1] + 1) / 2
    return (ranks / ranks.square().mean(-1, keepdim=True).sqrt()).nan_to_num_()
