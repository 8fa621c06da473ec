"""Features with loud channels, outliers, or very unequal units."""

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.datasets import load_wine
from support import clustered

from toposom import InputError, fit_map
from toposom.som.codebook import Codebook


def with_a_loud_channel():
    features = clustered()
    features[:, 5] = np.random.default_rng(1).normal(3, 500, len(features))
    features[:, 7] = 0.25  # A dead channel.
    return features


@pytest.mark.parametrize("scale", ["capped", "standard"])
@pytest.mark.parametrize(
    ("rule", "settings"),
    [
        ("batch", {}),
        ("batch", {"polish": 2}),
        ("online", {"epochs": 2}),
        ("gradient", {"epochs": 2}),
        ("random", {}),
    ],
)
def test_a_scaled_map_is_the_map_of_features_that_were_scaled_by_hand(scale, rule, settings):
    features = with_a_loud_channel()
    live = np.arange(24) != 7
    deviations = features.std(0, dtype=float)[live]
    target = np.minimum(deviations, 4 * np.median(deviations)) if scale == "capped" else 1
    by_hand = features.copy()
    by_hand[:, live] *= (target / deviations).astype(np.float32)

    found = fit_map(features, (4, 5), rule, scale=scale, **settings)
    expected = fit_map(by_hand, (4, 5), rule, **settings)
    torch.testing.assert_close(found.weight, expected.weight, atol=1e-3, rtol=1e-3)
    np.testing.assert_allclose(found(features), expected(by_hand), atol=0.02, rtol=1e-3)
    assert (found.winners(features) == expected.winners(by_hand)).all()
    assert found.quantization_error(features) == pytest.approx(
        expected.quantization_error(by_hand), rel=1e-4
    )


def test_the_cap_leaves_even_channels_exactly_as_they_are():
    capped, plain = (fit_map(clustered(), (4, 5), scale=scale) for scale in ("capped", "none"))
    assert capped.scale is None
    assert torch.equal(capped.weight, plain.weight)
    assert fit_map(with_a_loud_channel(), (4, 5)).scale is None


def with_an_outlier(value):
    features = np.random.default_rng(0).random((300, 24), dtype=np.float32)
    features[17, 3] = value
    return features


@pytest.mark.parametrize("rule", ["batch", "online"])
def test_an_outlier_that_float32_cannot_bear_is_refused_by_its_feature(rule):
    with pytest.raises(InputError, match="Feature 3 has extreme values"):
        fit_map(with_an_outlier(1e6), (6, 6), rule)


@pytest.mark.parametrize(("value", "scale"), [(1e4, "none"), (1e6, "capped")])
def test_winners_are_the_nearest_units_beside_an_outlier(value, scale):
    features = with_an_outlier(value)
    codebook = fit_map(features, (6, 6), scale=scale)
    seen = codebook.scaled(torch.from_numpy(features))
    assert (codebook.winners(features) == cdist(seen, codebook.weight.detach()).argmin(1)).all()


def test_a_stored_map_far_from_its_mean_still_finds_the_nearest_units():
    features = with_an_outlier(1e6)
    weight, grid = torch.from_numpy(features[:36]), fit_map(clustered(), (6, 6)).grid
    codebook = Codebook(grid, weight, torch.from_numpy(features.mean(0)))
    distances = cdist(features, weight)
    assert (codebook.winners(features) == distances.argmin(1)).all()
    assert codebook.quantization_error(features) == pytest.approx(distances.min(1).mean())


@pytest.mark.parametrize("factor", [1e18, 1e-25])
def test_features_beyond_the_range_of_float32_squares_are_refused(factor):
    features = clustered() * np.float32(factor)
    with pytest.raises(InputError, match="Standardize them"):
        fit_map(features, (4, 5))
    standard = [fit_map(each, (4, 5), scale="standard").weight for each in (features, clustered())]
    torch.testing.assert_close(*standard, atol=1e-3, rtol=1e-3)


def test_ordinary_awkward_data_is_not_refused():
    random = np.random.default_rng(0)
    line = np.outer(random.random(5000), [1, 2])
    repeats = random.normal(size=(3, 8)).repeat(100, 0)
    for features in (line, repeats, clustered() + 1e4, random.integers(2, size=(200, 5))):
        assert fit_map(features, (3, 4)).weight.isfinite().all()


def test_the_sides_of_a_map_are_limited_and_the_user_is_told(capsys):
    assert fit_map(load_wine().data).grid.shape == (10, 40)
    assert "limited to a ratio of 4" in capsys.readouterr().err
    fit_map(load_wine().data, scale="standard"), fit_map(load_wine().data, (2, 200))
    assert "limited" not in capsys.readouterr().err
