"""Comparing maps whose orientation is arbitrary."""

from dataclasses import dataclass
from math import nan

import numpy as np

from toposom.metrics.preference import correlation
from toposom.utils.arrays import Array, as_array


@dataclass(frozen=True)
class Symmetry:
    """One of a grid's rotations and reflections."""

    turns: int = 0
    mirrored: bool = False

    def __call__(self, maps: Array) -> Array:
        return np.rot90(maps[..., ::-1] if self.mirrored else maps, self.turns, axes=(-2, -1))


SYMMETRIES = tuple(Symmetry(turns, mirrored) for mirrored in (False, True) for turns in range(4))


def agreement(maps: Array, reference: Array) -> float:
    """The mean Pearson r of corresponding (contrasts, rows, cols) maps, over defined units."""
    a, b = (as_array(values).reshape(len(values), -1) for values in (maps, reference))
    both = np.isfinite(a) & np.isfinite(b)
    if both.all() and a.shape[1] > 2:
        every = list(correlation(a, b))
    else:
        every = [correlation(x[k], y[k]) for x, y, k in zip(a, b, both, strict=True) if k.sum() > 2]
    found = [r for r in every if np.isfinite(r)]
    return float(np.mean(found)) if found else nan


def align(maps: Array, reference: Array) -> tuple[Symmetry, float]:
    """The one symmetry under which the maps agree best with the reference, and that agreement.

    It is NaN, with the identity, where no symmetry gives the reference's shape.
    """
    fitting = (s for s in SYMMETRIES if s(maps).shape == reference.shape)
    scored = [(s, r) for s in fitting if np.isfinite(r := agreement(s(maps), reference))]
    return max(scored, key=lambda pair: pair[1], default=(Symmetry(), nan))
