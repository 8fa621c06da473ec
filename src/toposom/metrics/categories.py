"""The geometry of a few categories. Leading axes, such as resamples, are kept."""

from math import nan

import numpy as np
import torch

from toposom.arrays import Array, Values, as_array, as_tensor
from toposom.metrics.ranks import average_ranks
from toposom.metrics.rsa import TIE_TOLERANCE


def category_rdm(responses: Values, weights: Array) -> Array:
    """1 − Pearson between the categories' mean responses, z-scored across categories by unit.

    Args:
        responses: (images, units). Units whose means are all the same are left out.
        weights: (..., categories, images): each category's mask, or how often its images count.

    Returns:
        (..., categories, categories).
    """
    values = as_tensor(responses).double()
    shares = as_tensor(weights).to(values)
    means = shares / shares.sum(-1, keepdim=True) @ values
    spread = means.std(-2, keepdim=True)
    # Variation at the level of float32 rounding is no response.
    varies = spread > 1e-6 * values.abs().amax(0)
    scores = torch.where(varies, (means - means.mean(-2, keepdim=True)) / spread, nan)
    centered = (scores - scores.nanmean(-1, keepdim=True)).nan_to_num()
    unit = centered / torch.linalg.vector_norm(centered, dim=-1, keepdim=True)
    return as_array(1 - unit @ unit.mT)


def ceiling_rhos(human: Array) -> Array:
    """(subjects,): the ρ of each of (subjects, n, n) RDMs with the mean ranks of the others."""
    ranks = _ranks(human)
    return as_array(_correlation(_centered_ranks(ranks.sum(0) - ranks), ranks).diagonal())


def subject_rhos(rdm: Array, human: Array) -> Array:
    """(..., subjects): Spearman's ρ of (..., n, n) RDMs with each of (subjects, n, n)."""
    rho = as_array(_correlation(_ranks(rdm), _ranks(human)))
    return np.where(np.isfinite(rdm.sum((-2, -1))[..., None]), rho, nan)


def _ranks(rdms: Array) -> torch.Tensor:
    rows, cols = np.triu_indices(rdms.shape[-1], 1)
    return _centered_ranks(as_tensor(rdms[..., rows, cols]))


def _centered_ranks(pairs: torch.Tensor) -> torch.Tensor:
    return average_ranks(pairs, TIE_TOLERANCE) - (pairs.shape[-1] + 1) / 2


def _correlation(own: torch.Tensor, theirs: torch.Tensor) -> torch.Tensor:
    return own @ theirs.T / own.norm(dim=-1, keepdim=True) / theirs.norm(dim=-1)
