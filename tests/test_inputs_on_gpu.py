"""Arrays that a user hands over on the GPU give what the same arrays give on the CPU."""

import numpy as np
import pytest
import torch

import toposom
from toposom import Sheet
from toposom.metrics import spatial

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")

QUICK = ["evaluation.permutations=19", "evaluation.bootstrap=20", "figures=false"]
GRID = Sheet.grid(8, 10).positions
CLASSES = np.repeat([0, 1], 10)
NAMES = [f"{label}/{row}.png" for row, label in enumerate(CLASSES)]
RESPONSES = np.random.default_rng(0).normal(size=(20, 80)) + np.outer(CLASSES, GRID[:, 0])


def on_gpu(values):
    return torch.tensor(values).cuda()


def metrics(responses, positions=None, labels=None):
    return toposom.evaluate(responses, positions, labels=labels, overrides=QUICK).metrics


@pytest.mark.parametrize("hold", [lambda tensor: tensor, list], ids=["tensors", "lists of tensors"])
def test_responses_positions_and_labels(hold):
    given = on_gpu(RESPONSES).requires_grad_(), on_gpu(GRID), on_gpu(CLASSES)
    assert metrics(*map(hold, given)) == metrics(RESPONSES, GRID, CLASSES)


def test_a_mapping_and_a_file_of_tensors():
    arrays = {"positions": on_gpu(GRID), "stimuli": on_gpu(RESPONSES), "stimuli_files": NAMES}
    torch.save(arrays, "sheet.pt")
    assert metrics(arrays) == metrics("sheet.pt") == metrics(RESPONSES, GRID, CLASSES)


def test_a_stimulus_set():
    stimuli = toposom.stimulus_set("lab", features=on_gpu(RESPONSES), labels=on_gpu(CLASSES))
    assert stimuli.images.categories["1"].tolist() == (CLASSES == 1).tolist()
    np.testing.assert_array_equal(stimuli.features, RESPONSES)


def test_spatial_statistics():
    values = RESPONSES[-1]
    for measure in (spatial.morans_i, spatial.smoothness):
        assert measure(on_gpu(values), on_gpu(GRID)) == measure(values, GRID)
