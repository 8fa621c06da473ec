"""Brain data over conditions, and the contrast between two regions."""

from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from toposom import InputError
from toposom.analyses.evidence import Evidence
from toposom.benchmarks.rsa import searchlight, spatial_rsa
from toposom.data.brain.region import Region
from toposom.data.image_set import ImageSet
from toposom.features.sets import SetFeatures
from toposom.sheet import Sheet

RANDOM = np.random.default_rng(0)
LABELS = RANDOM.permutation(np.arange(45) % 11)
"""Conditions differ in size, and the images of the last are in no RDM."""
CONDITIONS = {f"c{n}": n == LABELS for n in RANDOM.permutation(10)}
SIGNALS = RANDOM.normal(size=(2, 11, 12))
CENTER = np.pad(np.ones((2, 2)), ((1, 1), (2, 2)))
GRID = RANDOM.normal(size=(45, 12, 4, 6)) + sum(
    signal[LABELS][..., None, None] * place
    for signal, place in zip(SIGNALS, (CENTER, 1 - CENTER), strict=True)
)


def region(signal, conditions=CONDITIONS):
    rows = signal[LABELS] if conditions is None else signal[[int(name[1:]) for name in conditions]]
    noisy = rows + 0.5 * RANDOM.normal(size=(7, *rows.shape))
    rdms = np.array([squareform(pdist(each, "correlation")) for each in noisy])
    return Region(rdms, subjects=tuple(f"S{n}" for n in range(7)), conditions=conditions)


BRAIN = {
    "fusiform": region(SIGNALS[0]),
    "by_image": region(SIGNALS[0], None),
    "PHC": region(SIGNALS[1]),
    "reversed": region(SIGNALS[1], dict(reversed(CONDITIONS.items()))),
}


def evidence(**changes):
    images = ImageSet("lab", Path(), ("",) * 45, brain=BRAIN | changes)
    shown = SetFeatures(images, GRID[:, 0].reshape(45, 24), {"conv": GRID})
    return Evidence({"lab": shown}, {"sheet": Sheet.grid(4, 6)})


def plain_rho(patterns, brain):
    if brain.conditions:
        patterns = [patterns[mask].mean(0) for mask in brain.conditions.values()]
    rdm = pdist(patterns, "correlation")
    return [stats.spearmanr(rdm, squareform(each))[0] for each in brain.values]


def test_activations_are_averaged_within_conditions():
    layers, sheet = spatial_rsa(evidence()).arrays, searchlight(evidence(), 1.5).arrays
    for roi, brain in BRAIN.items():
        whole = plain_rho(GRID.reshape(45, -1), brain)
        assert layers[f"spatial_rsa/lab/{roi}/conv/rho_layer"] == pytest.approx(whole, abs=1e-6)
        for row, col in [(0, 0), (1, 4), (3, 2)]:
            found = layers[f"spatial_rsa/lab/{roi}/conv/rho"][:, row, col]
            assert found == pytest.approx(plain_rho(GRID[..., row, col], brain), abs=1e-6)
            window = GRID[:, 0, max(0, row - 1) : row + 2, max(0, col - 1) : col + 2]
            found = sheet[f"searchlight/lab/{roi}/rho"][:, row, col]
            assert found == pytest.approx(plain_rho(window.reshape(45, -1), brain), abs=1e-6)


@pytest.mark.parametrize(("first", "differs"), [("fusiform", True), ("reversed", False)])
def test_the_contrast_is_paired_by_the_subjects_names(first, differs):
    order = [3, 0, 6, 1, 5, 2, 4]
    moved = replace(
        BRAIN["PHC"], values=BRAIN["PHC"].values[order], subjects=tuple(f"s-0{n}" for n in order)
    )
    found = spatial_rsa(evidence(PHC=moved), {"lab": (first, "PHC")}).numbers
    biases = spatial_rsa(evidence()).arrays
    a, b = (biases[f"spatial_rsa/lab/{roi}/conv/center_bias"] for roi in (first, "PHC"))
    key = f"spatial_rsa/lab/{first}_minus_PHC/conv/center_bias"
    interval = found[f"{key}_low"], found[f"{key}_high"]
    low, high = stats.ttest_rel(a, b).confidence_interval()
    assert np.mean(interval) == pytest.approx((low + high) / 2)
    assert np.ptp(interval) > high - low  # That one leaves out the images.
    in_order = spatial_rsa(evidence(), {"lab": (first, "PHC")}).numbers
    assert interval == pytest.approx((in_order[f"{key}_low"], in_order[f"{key}_high"]))
    sums = np.abs(np.array(list(product([1, -1], repeat=7))) @ (a - b))
    assert found[f"{key}_p"] == pytest.approx(np.mean(sums >= sums[0] - 1e-12))
    assert (found[f"{key}_p"] <= 0.05 and interval[0] > 0) == differs


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ({"lab": ("fusiform", "other")}, "only one of them has the subjects S6, S9"),
        ({"lab": ("fusiforn", "PHC")}, "Did you mean fusiform"),
        ({"lab": ("PHC", "PHC")}, "second ROI"),
        ({"labs": ("fusiform", "PHC")}, "Did you mean lab"),
    ],
)
def test_a_pair_that_does_not_fit_is_refused(pairs, message):
    other = replace(BRAIN["PHC"], subjects=(*BRAIN["PHC"].subjects[:6], "S9"))
    with pytest.raises(InputError, match=message):
        spatial_rsa(evidence(other=other), pairs)
