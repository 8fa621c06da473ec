"""Masked arrays, tensors and pandas' objects, wherever arrays come in."""

import numpy as np
import pandas as pd
import pytest
import torch
from support import clustered

import toposom
from toposom import InputError, Sheet
from toposom.metrics import alignment, layout, overlap, preference, selectivity, spatial
from toposom.metrics.selectivity import dprime

QUICK = ["evaluation.permutations=19", "evaluation.bootstrap=20", "figures=false"]
GRID = Sheet.grid(8, 10).positions
CLASSES = np.repeat([0, 1], 10)
NAMES = [f"{label}/{row}.png" for row, label in enumerate(CLASSES)]
RESPONSES = np.random.default_rng(0).integers(30, size=(20, 80))
RESPONSES[:10] += 6 * GRID[:, 0].astype(int)
BAD_UNITS = np.arange(80) % 7 == 3
MASK = np.broadcast_to(BAD_UNITS, RESPONSES.shape)


def metrics(responses, positions=GRID, labels=CLASSES):
    return toposom.evaluate(responses, positions, labels=labels, overrides=QUICK).metrics


def with_one_masked(values, place):
    masked = np.ma.array(values)
    masked[place] = np.ma.masked
    return masked


@pytest.mark.parametrize(
    "given",
    [
        np.ma.array(RESPONSES.astype(float), mask=MASK),
        np.ma.array(RESPONSES, mask=MASK),
        list(np.ma.array(RESPONSES, mask=MASK)),
        pd.DataFrame(RESPONSES).astype("Float64").mask(MASK),
    ],
    ids=["floats", "integers", "list of rows", "pandas"],
)
def test_masked_units_are_masked(given):
    right = metrics(np.where(MASK, np.nan, RESPONSES))
    assert right["stimuli/0/morans_i"] != metrics(RESPONSES)["stimuli/0/morans_i"]
    assert metrics(given) == right
    assert metrics({"stimuli": given, "stimuli_files": NAMES}, labels=None) == right


def test_an_array_that_masks_nothing_is_a_plain_one():
    assert metrics(*map(np.ma.array, (RESPONSES, GRID, CLASSES))) == metrics(RESPONSES)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics(with_one_masked(RESPONSES, (2, 5))), r"Unit\(s\) 5 have NaN"),
        (lambda: metrics(RESPONSES, with_one_masked(GRID, 5)), "5 have no finite position"),
        (lambda: Sheet.at(with_one_masked(GRID, 5)), "5 have no finite position"),
        (lambda: metrics(RESPONSES, labels=with_one_masked(CLASSES, 5)), "5 have no label"),
        (lambda: metrics(RESPONSES, labels=with_one_masked([*"ab" * 10], 5)), "5 have no label"),
        (
            lambda: metrics({"a": RESPONSES, "a_files": with_one_masked(NAMES, 5)}, labels=None),
            "5 of a in responses have no name",
        ),
        (lambda: toposom.fit_map(with_one_masked(clustered(), (5, 2)), (3, 4)), r"row\(s\) 5"),
        (
            lambda: toposom.stimulus_set(
                "lab", features=with_one_masked(RESPONSES, (5, 2)), labels=CLASSES
            ),
            r"row\(s\) 5",
        ),
        (
            lambda: toposom.spatial_rsa(
                RESPONSES.reshape(20, 20, 2, 2),
                with_one_masked(np.random.default_rng(0).random((1, 20, 20)), (0, 2, 5)),
            ),
            "RDMs have NaN",
        ),
    ],
)
def test_a_masked_entry_that_is_needed_is_refused(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_metrics_leave_out_masked_values():
    found = dprime(np.ma.array(RESPONSES, mask=MASK), CLASSES == 0, CLASSES == 1)
    assert np.isnan(found).tolist() == BAD_UNITS.tolist()
    masked = np.ma.array(np.where(BAD_UNITS, 99, found), mask=BAD_UNITS)
    for measure in (spatial.morans_i, spatial.smoothness):
        assert measure(masked, GRID) == measure(found, GRID)
    assert spatial.patches(masked, GRID, 1) == spatial.patches(found, GRID, 1)
    assert spatial.wasserstein(masked, 2 - masked, GRID) == spatial.wasserstein(
        found, 2 - found, GRID
    )
    assert layout.top_units(masked, 0.2).tolist() == layout.top_units(found, 0.2).tolist()

    activations = with_one_masked(RESPONSES.reshape(20, 20, 2, 2), np.s_[:, :, 0, 1])
    rho = toposom.spatial_rsa(activations, np.random.default_rng(0).random((1, 20, 20)))
    assert np.isnan(rho[0]).tolist() == [[False, True], [False, False]]


@pytest.mark.parametrize(
    "measure",
    [
        lambda values: overlap.roc_area(values, GRID[:, 1] > 4),
        lambda values: alignment.agreement(values.reshape(1, 8, 10), GRID[:, 1].reshape(1, 8, 10)),
        lambda values: preference.correlation(values, GRID[:, 1]),
        selectivity.nonuniformity,
    ],
    ids=["roc_area", "agreement", "correlation", "nonuniformity"],
)
def test_a_masked_value_of_a_map_counts_as_nan(measure):
    values = GRID[:, 1] + np.random.default_rng(0).normal(0, 2, 80)
    found = measure(np.ma.array(np.where(BAD_UNITS, 99, values), mask=BAD_UNITS))
    np.testing.assert_array_equal(found, measure(np.where(BAD_UNITS, np.nan, values)))


@pytest.mark.parametrize(
    "labels",
    [
        torch.tensor(CLASSES),
        list(torch.tensor(CLASSES)),
        torch.tensor(CLASSES)[:, None],
        pd.Series(CLASSES, index=range(50, 70), dtype="category"),
        pd.DataFrame({"class": CLASSES}, dtype="Int64")["class"],
        pd.DataFrame({"class": CLASSES}),
        CLASSES.astype(bytes),
    ],
    ids=["tensor", "tensors", "column", "categories", "nullable", "table", "bytes"],
)
def test_labels_are_their_values_whatever_holds_them(labels):
    stimuli = toposom.stimulus_set("lab", features=RESPONSES, labels=labels)
    found = {name: mask.tolist() for name, mask in stimuli.images.categories.items()}
    assert found == {"0": (CLASSES == 0).tolist(), "1": (CLASSES == 1).tolist()}


def test_one_hot_labels_are_refused():
    with pytest.raises(InputError, match=r"one for each of the 20 rows\. There are 40"):
        metrics(RESPONSES, labels=np.eye(2)[CLASSES])


def test_tensors_that_require_grad_give_the_same_numbers():
    responses, positions, labels = (
        torch.tensor(values, dtype=torch.float64, requires_grad=True)
        for values in (RESPONSES, GRID, CLASSES)
    )
    right = metrics(RESPONSES.astype(float), labels=CLASSES.astype(float))
    assert metrics(responses, positions, labels) == right
    assert metrics(list(responses), list(positions), list(labels)) == right
    assert Sheet.at(positions).shape == (8, 10)
