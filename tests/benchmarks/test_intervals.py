"""Intervals against simulated people, where new images and new subjects can be drawn at will."""

from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from toposom.analyses.evidence import Evidence
from toposom.benchmarks.rsa import searchlight, spatial_rsa
from toposom.data.brain.region import Region
from toposom.data.image_set import ImageSet
from toposom.features.sets import SetFeatures
from toposom.sheet import Sheet

SUBJECTS, TRIALS = 8, 100
SHEET = Sheet.grid(4, 4)


def experiment(random, noise, conditions=None):
    """A 3 × 3 layer whose center shares half of the brain's tuning, on 40 new images."""
    if conditions is None:
        shared, own = random.normal(size=(2, 40, 8))
        seen_by_brain = np.hstack([shared, own])
    else:  # The conditions stay the same, and their images are new.
        shared, own = np.random.default_rng(0).normal(size=(2, conditions, 8))
        seen_by_brain = np.hstack([shared, own])
        shared = shared.repeat(40 // conditions, 0) + random.normal(size=(40, 8))
    layer = random.normal(size=(40, 16, 3, 3))
    layer[:, :8, 1, 1] = 2 * shared
    people = seen_by_brain + noise * random.normal(size=(SUBJECTS, *seen_by_brain.shape))
    rdms = np.stack([squareform(pdist(each, "correlation")) for each in people])
    rows = conditions and {str(n): np.arange(40) * conditions // 40 == n for n in range(conditions)}
    images = ImageSet("lab", Path(), ("",) * 40, brain={"IT": Region(rdms, conditions=rows)})
    shown = SetFeatures(images, layer[:, :, 1, 1], {"conv": layer})
    return Evidence({"lab": shown}, {"sheet": SHEET}, permutations=19)


def coverage(noise, conditions=None):
    """By key, the share of intervals that hold the mean value, and their width over its spread."""
    random = np.random.default_rng(0)
    trials = (experiment(random, noise, conditions) for _ in range(TRIALS))
    found = [spatial_rsa(each).numbers | searchlight(each, 1.5).numbers for each in trials]
    keys = [key.removesuffix("_low") for key in found[0] if key.endswith("_low")]
    assert len(keys) == 3
    for key in keys:
        value, low, high = np.array(
            [[n[key + end] for n in found] for end in ("", "_low", "_high")]
        )
        covered = np.mean((low <= value.mean()) & (value.mean() <= high))
        yield key, covered, np.mean(high - low) / (2 * 1.96 * value.std())


@pytest.mark.parametrize(("noise", "conditions"), [(0.3, None), (3, None), (0.3, 8)])
def test_intervals_against_brain_regions_cover_new_images_and_are_not_needlessly_wide(
    noise, conditions
):
    for key, covered, width in coverage(noise, conditions):
        assert covered >= 0.9, key
        assert width < 1.4, key


def test_image_effects_are_close_to_leaving_out_each_image():
    given = experiment(np.random.default_rng(0), 0.3)
    effects = searchlight(given, 1.5).arrays["searchlight/lab/IT/rho_map_image_effects"]
    model, brain = given.stimuli["lab"].features, given.images("lab").brain["IT"].values[0]

    def rho(kept):
        return stats.spearmanr(pdist(model[kept], "correlation"), squareform(brain[kept][:, kept]))[
            0
        ]

    losses = [rho(np.arange(40)) - rho(np.arange(40) != image) for image in range(40)]
    fit = stats.linregress(effects[:, 0], losses)
    assert fit.rvalue > 0.95
    assert fit.slope == pytest.approx(1, abs=0.15)
