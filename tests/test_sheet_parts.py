"""Sheets of several parts, such as two hemispheres, and units far outside a sheet."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from support import turned

import toposom
from toposom import InputError, Sheet
from toposom.metrics import layout, spatial
from toposom.plots.raster import nearest_units

QUICK = ["evaluation.permutations=19", "evaluation.bootstrap=20", "figures=false"]
LABELS = ["a"] * 10 + ["b"] * 10
GRID = Sheet.grid(12, 15).positions
SCATTERED = np.random.default_rng(0).random((300, 2)) * [12, 14]


def beside(first, second, gap):
    """The second sheet to the right of the first."""
    shift = first[:, 1].max() + gap - second[:, 1].min()
    return np.vstack([first, np.add(second, [0, shift])])


def smooth_map(positions, seed=0):
    noise = np.random.default_rng(seed).normal(0, 0.3, len(positions))
    return np.sin(positions @ [0.2, 0.4] + seed) + noise


def responses_on(positions):
    noise = np.random.default_rng(0).normal(size=(20, len(positions)))
    return noise + np.outer(np.arange(20) < 10, 2 * smooth_map(positions))


def spatial_numbers(values, positions):
    patterns = np.cos(np.outer(np.arange(1, 6), values))
    return [
        spatial.morans_i(values, positions),
        spatial.smoothness(values, positions),
        spatial.wasserstein(values, -values, positions),
        *spatial.correlation_by_distance(patterns, positions).mean,
    ]


def one_part_layouts():
    random = np.random.default_rng(0)
    sites = Sheet.grid(7, 7).positions.repeat(20, 0)
    from_center = np.hypot(*(GRID - GRID.mean(0)).T)
    for _ in range(5):
        for count in (2, 3, 5, 9, 30, 300):
            yield random.random((count, 2))
        yield random.normal(size=(300, 2))
        yield np.outer(random.random(40), [1, 2])
        yield random.random((15, 2)).repeat(30, 0) + random.normal(0, 0.03, (450, 2))
        yield GRID[random.random(len(GRID)) < 0.3]
    for jitter in (0, 0.01, 0.2):
        yield sites + random.normal(0, jitter, sites.shape)
    yield Sheet.grid(2, 2).positions.repeat(50, 0) + random.normal(0, 0.02, (200, 2))
    yield GRID[from_center > 4]
    yield GRID[~np.isin(GRID[:, 1], [7, 8])]


def test_sheets_without_a_clear_gap_are_one_part_and_are_not_refused():
    assert {len(Sheet.at(positions).parts) for positions in one_part_layouts()} == {1}


@pytest.mark.parametrize("half", [GRID, SCATTERED], ids=["grid", "scattered"])
@pytest.mark.parametrize("gap", [4, 5000])
def test_two_identical_hemispheres_give_the_spatial_numbers_of_one(half, gap):
    values = smooth_map(half)
    both = spatial_numbers(np.tile(values, 2), turned(beside(half, half, gap), 0.01))
    assert both == pytest.approx(spatial_numbers(values, half))


def test_unlike_parts_give_the_mean_and_a_part_without_values_is_left_out():
    left, right = smooth_map(GRID), smooth_map(SCATTERED, seed=1) + 5
    positions = beside(GRID, SCATTERED, 9)
    for measure in (spatial.morans_i, spatial.smoothness):
        alone = measure(left, GRID), measure(right, SCATTERED)
        assert measure(np.r_[left, right], positions) == pytest.approx(np.mean(alone))
        assert measure(np.r_[left, right * np.nan], positions) == pytest.approx(alone[0])
        assert np.isnan(measure(np.r_[left, right] * np.nan, positions))


@pytest.mark.parametrize("gap", [6, 600])
def test_separations_are_the_mean_of_each_hemispheres_energy_distances(gap):
    halves, regions, expected = (GRID, SCATTERED * [1, -1]), [], []
    for half in halves:
        masks = np.array([smooth_map(half, seed) > 0.7 for seed in range(3)])
        means = np.array([[cdist(half[a], half[b]).mean() for b in masks] for a in masks])
        pairs = combinations(range(3), 2)
        energies = [2 * means[a, b] - means[a, a] - means[b, b] for a, b in pairs]
        regions.append(masks)
        expected.append(energies / cdist(half, half).mean())
    found = layout.separations(np.hstack(regions), Sheet.at(beside(*halves, gap)))
    assert found == pytest.approx(np.mean(expected, 0))


def test_regions_shuffles_and_neighbors_stay_within_their_part():
    random = np.random.default_rng(0)
    order = random.permutation(3 * len(GRID))
    sheet = Sheet.at(beside(beside(GRID, GRID, 4), GRID, 4)[order])
    side = order // len(GRID)
    assert sorted(side[part.units].tolist() for part in sheet.parts) == [
        [number] * len(GRID) for number in range(3)
    ]
    chosen = layout.top_units(10 * side + random.random(sheet.units), 0.2, sheet)
    assert np.bincount(side[chosen]).tolist() == [36, 36, 36]
    shuffled = sheet.shuffled_units(random)
    assert sorted(shuffled) == list(range(sheet.units)) != shuffled.tolist()
    assert (side[shuffled] == side).all()
    assert not sheet.neighbor_sums(1.0 * (side == 1))[side != 1].any()
    windows = sheet.windows(99)
    assert all(
        set(side[windows[site]]) == {own} for site, own in zip(sheet.sites, side, strict=True)
    )


def test_the_overlap_is_the_mean_of_the_parts_whatever_their_sizes():
    sheet = Sheet.at(beside(GRID, SCATTERED, 9))
    in_grid, even = np.arange(sheet.units) < len(GRID), np.arange(sheet.units) % 2 == 0
    # The two regions are the same units in the grid, and share none in the other part.
    assert layout.overlaps(np.array([even, even == in_grid]), sheet).tolist() == [0.5]


def test_a_wide_gap_does_not_shrink_the_picture():
    near, far = (nearest_units(Sheet.at(beside(GRID, GRID, gap)), 64) for gap in (4, 5000))
    np.testing.assert_array_equal(far, near)
    assert set(far.ravel()) == {-1, *range(2 * len(GRID))}


@pytest.mark.parametrize("place", [(9999, 9999), (-999, -999), (5, -999), (1e37, 1e37), (40, 5)])
@pytest.mark.parametrize(
    "positions", [GRID, SCATTERED, beside(GRID, GRID, 50)], ids=["grid", "scattered", "two parts"]
)
def test_stray_units_are_refused_by_number(positions, place):
    positions = positions.copy()
    positions[[7, 90]] = place
    with pytest.raises(InputError, match=r"Unit\(s\) 7, 90 lie far outside"):
        Sheet.at(positions)


def test_many_units_at_a_code_for_missing_are_not_taken_for_a_part():
    for columns in ([0], [0, 1]):
        positions = SCATTERED.copy()
        positions[:60, columns] = -999
        with pytest.raises(InputError, match=r"Unit\(s\) 0, 1, .* and 52 more lie far outside"):
            Sheet.at(positions)


def test_the_command_numbers_a_stray_among_all_units(command, capsys):
    positions, responses = GRID.copy(), responses_on(GRID)
    positions[50], responses[:, :9] = 9999, np.nan
    names = [f"{label}/{row}.png" for row, label in enumerate(LABELS)]
    np.savez("sheet.npz", positions=positions, lab=responses, lab_files=names)
    assert command("evaluate", "responses=sheet.npz", *QUICK, "wandb.mode=disabled") == 1
    assert "Unit(s) 50 lie far outside" in capsys.readouterr().err


@pytest.mark.parametrize("positions", [GRID, SCATTERED], ids=["grid", "scattered"])
@pytest.mark.parametrize("place", [-999, -1e30, np.nan])
def test_the_positions_of_masked_units_change_no_number_and_no_picture(positions, place):
    responses, moved = responses_on(positions), positions.copy()
    responses[:, [3, 40]], moved[[3, 40]] = np.nan, place
    right, found = (
        toposom.evaluate(responses, places, labels=LABELS, overrides=QUICK)
        for places in (positions, moved)
    )
    assert found.metrics == right.metrics
    assert found.found.sheet.shape == right.found.sheet.shape
    np.testing.assert_array_equal(*(nearest_units(run.found.sheet, 32) for run in (found, right)))


def test_a_stored_run_with_a_stray_unit_still_opens():
    toposom.evaluate(responses_on(SCATTERED), SCATTERED, labels=LABELS, overrides=QUICK, folder="a")
    for path in (Path("a/maps.npz"), Path("a/halves.npz")):
        with np.load(path) as stored:
            arrays = dict(stored)
        arrays["sheet/positions"][5] = 9999
        np.savez(path, **arrays)
    sheet = toposom.open_run("a").found.sheet
    assert sheet.positions[5].tolist() == [9999, 9999]
    assert 5 in nearest_units(sheet, 64)
