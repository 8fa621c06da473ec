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


def subject_rhos(rdm: Array, human: Array) -> Array:
    """(..., subjects): Spearman's ρ of (..., n, n) RDMs with each of (subjects, n, n)."""
    rows, cols = np.triu_indices(rdm.shape[-1], 1)
    own, theirs = (
        average_ranks(as_tensor(each[..., rows, cols]), TIE_TOLERANCE) - (len(rows) + 1) / 2
        for each in (rdm, human)
    )
    rho = own @ theirs.T / own.norm(dim=-1, keepdim=True) / theirs.norm(dim=-1)
    return np.where(np.isfinite(rdm).all((-2, -1))[..., None], as_array(rho), nan)
