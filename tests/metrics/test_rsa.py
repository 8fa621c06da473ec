import numpy as np
import pytest
import torch
from scipy import stats
from scipy.spatial.distance import pdist, squareform

from toposom import InputError, spatial_rsa
from toposom.metrics import rsa
from toposom.metrics.geometry import correlation_rdm
from toposom.metrics.ranks import average_ranks
from toposom.sheet import Sheet


def subjects(count, images, levels=None):
    values = np.random.default_rng(1).random((count, images * (images - 1) // 2))
    return np.stack([squareform(np.ceil(row * levels) if levels else row) for row in values])


def plain_rho(patterns, rdm):
    if (np.ptp(patterns, axis=1) == 0).any():
        return np.nan
    # Rounding lets equal distances tie.
    distances = pdist(patterns.astype(float), "correlation").round(12)
    return stats.spearmanr(distances, squareform(rdm))[0] if np.ptp(distances) else np.nan


def test_ranks_are_scipys():
    values = np.random.default_rng(0).integers(6, size=(4, 30)).astype(float)
    values[0] = np.random.default_rng(0).random(30)
    assert np.array_equal(average_ranks(torch.from_numpy(values)), stats.rankdata(values, axis=1))


def test_rho_is_a_scipy_loop_with_ties_and_constant_locations(monkeypatch):
    monkeypatch.setattr(rsa, "BLOCK_VALUES", 2000)
    random = np.random.default_rng(0)
    activations = random.normal(size=(20, 16, 3, 5)).clip(0).astype(np.float32)
    activations[5] = activations[6] = activations[7]
    activations[:, :, 0, 0] = np.eye(16)[random.integers(4, size=20)]
    activations[3, :, 1, 2] = 0.3
    activations[:, :, 2, 4] = activations[0, :, 2, 4]
    rdms = subjects(3, 20, levels=10)
    expected = [
        [[plain_rho(activations[:, :, y, x], rdm) for x in range(5)] for y in range(3)]
        for rdm in rdms
    ]
    assert np.argwhere(np.isnan(expected[0])).tolist() == [[1, 2], [2, 4]]
    np.testing.assert_allclose(spatial_rsa(activations, rdms), expected, atol=1e-7)


def test_searchlight_is_a_scipy_loop():
    responses, rdms = np.random.default_rng(0).normal(size=(12, 4, 6)), subjects(2, 12)
    rows, cols = np.indices((4, 6))
    found = rsa.searchlight_rsa(responses.reshape(12, -1), rdms, Sheet.grid(4, 6).windows(2))
    for row, col in np.ndindex(4, 6):
        window = responses[:, np.hypot(rows - row, cols - col) <= 2]
        assert found[1, 6 * row + col] == pytest.approx(plain_rho(window, rdms[1]))


@pytest.mark.filterwarnings("ignore")
def test_rdms_correlations_and_noise_ceilings_are_rsatoolboxs():
    import rsatoolbox

    random = np.random.default_rng(0)
    patterns = random.normal(size=(15, 40)) + random.normal(size=(7, 15, 40))
    datasets = [rsatoolbox.data.Dataset(each) for each in patterns]
    peer = rsatoolbox.rdm.calc_rdm(datasets, method="correlation")
    rdms = np.stack([correlation_rdm(each) for each in patterns])
    np.testing.assert_allclose(rdms, peer.get_matrices(), atol=1e-12)
    compared = rsatoolbox.rdm.compare(peer[0], peer, method="spearman")[0]
    np.testing.assert_allclose(rsa.rdm_correlation(rdms[0], rdms), compared)
    ceiling = rsatoolbox.inference.boot_noise_ceiling(peer, method="spearman")
    assert rsa.noise_ceiling(rdms) == pytest.approx(ceiling)


def test_center_is_within_half_the_half_width():
    maps = np.zeros((1, 8, 8))
    maps[0, 2:6, 3:5] = maps[0, 3:5, 2:6] = 1
    assert np.ravel(rsa.center_and_periphery(maps)).tolist() == [1, 0]


def test_a_wrong_count_is_refused():
    with pytest.raises(InputError, match="n = 9 images"):
        spatial_rsa(np.ones((9, 4, 2, 2)), subjects(2, 10))
