import numpy as np
import pytest
import torch
from scipy import ndimage, stats
from sklearn.metrics import roc_auc_score
from support import clustered

from toposom import fit_map
from toposom.metrics import spatial
from toposom.metrics.alignment import SYMMETRIES, align
from toposom.metrics.overlap import fill_curve, overlap, roc_area
from toposom.metrics.selectivity import permutation_test


def grid(rows, cols):
    return np.argwhere(np.ones((rows, cols))).astype(float)


def smooth_field(shape, seed=0):
    return ndimage.gaussian_filter(
        np.random.default_rng(seed).normal(size=shape), 1.5, axes=(-2, -1)
    )


def test_roc_area_is_scikit_learns_with_ties_and_missing_units():
    random = np.random.default_rng(0)
    scores, zone = random.integers(9, size=200).astype(float), random.random(200) < 0.3
    scores[:20] = np.nan
    assert roc_area(scores, zone) == pytest.approx(roc_auc_score(zone[20:], scores[20:]))
    assert np.isnan(roc_area(scores, np.zeros(200, dtype=bool)))


def test_fill_curve_counts_the_zones_units():
    curve = fill_curve(np.array([1.0, 4, 3, 2]), np.array([True, True, False, False]))
    assert curve.tolist() == [0, 0.5, 0.5, 0.5, 1]


def test_only_permuting_labels_keeps_false_positives_at_five_percent():
    features = clustered(2200, 64)
    responses = fit_map(features[:2000], (12, 12))(torch.from_numpy(features[2000:])).flatten(1)
    zoning, localizer = responses[:100], responses[100:]
    animals = features[2000:2100, 0] > np.median(features[2000:2100, 0])
    random, found = np.random.default_rng(0), []
    for _ in range(300):
        category = random.permutation(100) < 20
        test = overlap((localizer, category, ~category), (zoning, animals, ~animals), 99, 2, random)
        selective = permutation_test(localizer, category, ~category, 99, random)
        found.append([test.p, selective.p_first, test.p_unit_shuffle])
    by_labels, by_maximum, by_units = np.mean(np.array(found) <= 0.05, axis=0)
    assert 0.02 <= by_labels <= 0.085
    assert 0.02 <= by_maximum <= 0.085
    assert by_units > 0.25


def test_overlap_finds_a_planted_patch_and_an_empty_zone_is_undefined():
    random = np.random.default_rng(0)
    first, zone = np.arange(60) < 30, np.arange(100) < 50
    zoning = random.normal(size=(60, 100)) + np.outer(first, np.where(zone, 2, -2))
    localizer = (random.normal(size=(60, 100)) + np.outer(first, zone), first, ~first)
    found = overlap(localizer, (zoning, first, ~first), 199, 50, random)
    assert found.auc.low > 0.9
    assert found.p == 1 / 200
    empty = overlap(localizer, (zoning - 99 * first[:, None], first, ~first), 20, 20, random)
    assert np.isnan([empty.auc.value, empty.p, empty.p_unit_shuffle]).all()


@pytest.mark.filterwarnings("ignore")
def test_morans_i_is_esdas():
    from esda import Moran
    from libpysal.weights import lat2W

    values = smooth_field((7, 11)).ravel()
    peer = Moran(values, lat2W(7, 11, rook=False), transformation="B", permutations=0)
    assert spatial.morans_i(values, grid(7, 11)) == pytest.approx(peer.I)
    assert np.isnan(spatial.morans_i(np.ones(77), grid(7, 11)))


def test_patches_are_scipys_connected_components():
    values = smooth_field((15, 22))
    labels, count = ndimage.label(values > 0.1, np.ones((3, 3)))
    places = [np.argwhere(labels == label) for label in range(1, count + 1)]
    found = spatial.patches(values.ravel(), grid(15, 22), 0.1)
    assert count > 2
    assert {(p.area, p.centroid) for p in found} == {(len(p), tuple(p.mean(0))) for p in places}
    assert spatial.patches(values.ravel(), grid(15, 22), 9) == []


def test_correlation_by_distance_is_a_loop_over_pairs():
    patterns, places = smooth_field((30, 5, 7)).reshape(30, -1), grid(5, 7)
    distances = np.rint(np.linalg.norm(places[:, None] - places, axis=2))
    profile = spatial.correlation_by_distance(patterns, places)
    expected = [np.corrcoef(patterns.T)[distances == d].mean() for d in range(1, 8)]
    np.testing.assert_allclose(profile.mean, expected)


def test_smoothness_of_a_ramp_and_of_noise():
    # On a line of 21 units, |Δ| is the distance: 1 at the nearest, and 10 at half the length.
    assert spatial.smoothness(np.arange(21.0), grid(1, 21)) == pytest.approx(0.9)
    assert spatial.smoothness(np.random.default_rng(0).normal(size=400), grid(20, 20)) < 0.1
    assert np.isnan(spatial.smoothness(np.ones(400), grid(20, 20)))


def test_wasserstein_is_scipys_and_survives_pooling():
    a, b = (smooth_field((5, 6), seed).ravel().clip(0) for seed in (0, 1))
    expected = stats.wasserstein_distance_nd(grid(5, 6), grid(5, 6), a, b)
    assert spatial.wasserstein(a, b, grid(5, 6)) == pytest.approx(expected)
    blob = np.zeros((100, 100))
    blob[10:30, 10:30] = 1
    moved = np.roll(blob, (30, 40), (0, 1))
    assert spatial.wasserstein(blob.ravel(), moved.ravel(), grid(100, 100)) == pytest.approx(
        50, 0.02
    )
    assert np.isnan(spatial.wasserstein(a, -b, grid(5, 6)))


@pytest.mark.parametrize("shape", [(8, 8), (6, 9)])
def test_alignment_undoes_each_of_eight_symmetries(shape):
    maps = smooth_field((3, *shape))
    assert len({symmetry(maps).tobytes() for symmetry in SYMMETRIES}) == 8
    for planted in SYMMETRIES:
        symmetry, agreement = align(planted(maps), maps)
        assert np.array_equal(symmetry(planted(maps)), maps)
        assert agreement == pytest.approx(1)
    assert np.isnan(align(maps[:, 1:], maps)[1])
