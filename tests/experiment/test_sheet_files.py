"""A sheet's responses and positions in the files that people save them in."""

import pickle
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch
from made_up_rdms import save_v73
from scipy.io import loadmat, savemat
from support import read_json

import toposom
from toposom import InputError

QUICK = ["evaluation.permutations=19", "evaluation.bootstrap=20", "figures=false"]
RANDOM = np.random.default_rng(0)
POSITIONS = RANDOM.random((60, 2))
RESPONSES = RANDOM.normal(size=(20, 60)) + np.outer(np.arange(20) < 10, 4 * POSITIONS[:, 0])
# The names differ in length, so a char matrix pads some.
NAMES = [f"{'faces' if row < 10 else 'cars'}/{row}.png" for row in range(20)]
SHEET = {"positions": POSITIONS, "lab": RESPONSES, "lab_files": NAMES}
WITH_CELLS = SHEET | {"lab_files": np.array(NAMES, dtype=object)}
TENSORS = SHEET | {"positions": torch.tensor(POSITIONS), "lab": torch.tensor(RESPONSES)}
SETTINGS = {"settings": {"rate": np.array(0.1)}}


class LeavesAFile:
    """Unpickling this makes a file, which shows that code has run."""

    def __reduce__(self):
        return Path.touch, (Path("code_has_run"),)


def save_with_a_string_array(path):
    save_v73(path, SHEET | {"lab_files": np.zeros(6)})
    with h5py.File(path, "r+") as file:
        file["lab_files"].attrs["MATLAB_object_decode"] = 3


def metrics(responses, positions=None):
    return toposom.evaluate(responses, positions, overrides=QUICK).metrics


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("cells.mat", lambda path: savemat(path, WITH_CELLS | SETTINGS)),
        ("chars.mat", lambda path: savemat(path, SHEET)),
        ("struct.mat", lambda path: savemat(path, {"sheet": WITH_CELLS})),
        ("cells_v73.mat", lambda path: save_v73(path, WITH_CELLS | SETTINGS)),
        ("tensors.pt", lambda path: torch.save(TENSORS | SETTINGS, path)),
        ("arrays.pth", lambda path: torch.save(SHEET | {"lab_files": np.array(NAMES)}, path)),
        ("extra.npz", lambda path: np.savez(path, **SHEET, **SETTINGS, other=LeavesAFile())),
    ],
)
def test_each_container_gives_the_same_numbers(name, save):
    save(name)
    assert metrics(name) == metrics(SHEET)
    assert not Path("code_has_run").exists()


def test_what_the_libraries_load_gives_the_same_numbers():
    right = metrics(SHEET)
    for variables in (WITH_CELLS | SETTINGS, SHEET, {"sheet": WITH_CELLS}):
        savemat("sheet.mat", variables)
        assert metrics(loadmat("sheet.mat")) == right
    np.savez("extra.npz", **SHEET, **SETTINGS)
    with np.load("extra.npz") as archive:
        assert metrics(archive) == right


def test_positions_may_have_a_file_of_their_own(command):
    right = metrics(SHEET)
    np.savez("responses.npz", lab=RESPONSES, lab_files=NAMES)
    np.savez("places.npz", coordinates=POSITIONS, **SETTINGS)
    savemat("places.mat", {"positions": POSITIONS})
    torch.save(torch.tensor(POSITIONS), "places.pt")
    for name in ("places.npz", "places.mat", "places.pt"):
        assert metrics("responses.npz", name) == right
    given = ["responses=responses.npz", "positions=places.mat", "wandb.mode=disabled"]
    assert command("evaluate", *given, *QUICK, "hydra.run.dir=run") == 0
    assert read_json("run/metrics.json") == right


@pytest.mark.parametrize(
    ("name", "save", "message"),
    [
        ("x.npz", lambda path: np.savez(path, **WITH_CELLS), "lab_files in x.npz holds Python"),
        ("x.npy", lambda path: np.save(path, LeavesAFile()), "holds Python objects"),
        ("x.pt", lambda path: torch.save(TENSORS | {"x": LeavesAFile()}, path), "plain data"),
        ("x.pkl", lambda path: path.write_bytes(pickle.dumps(LeavesAFile())), "not an NPZ"),
        ("x.csv", lambda path: np.savetxt(path, POSITIONS), "not an NPZ, NPY, MAT or PT file"),
        ("x.mat", lambda path: None, "Cannot read x.mat.*No such file"),
        ("x.mat", save_with_a_string_array, "lab_files in x.mat is a MATLAB string array"),
        (
            "x.mat",
            lambda path: savemat(path, SHEET | {"lab": RESPONSES.reshape(20, 6, 10)}),
            r"Reshape it to \(images, units\)",
        ),
    ],
)
def test_a_refusal_gives_the_cause_and_runs_no_code(name, save, message):
    save(Path(name))
    with pytest.raises(InputError, match=message) as refusal:
        metrics(name)
    assert not any(
        word in str(refusal.value) for word in ("unsafe", "allow_pickle", "weights_only")
    )
    assert not Path("code_has_run").exists()


def test_reading_a_pytorch_file_leaves_torchs_allowed_classes_as_they_were():
    torch.save(TENSORS, "sheet.pt")
    with torch.serialization.safe_globals([np.ndarray]):
        before = set(torch.serialization.get_safe_globals())
        metrics("sheet.pt")
        assert set(torch.serialization.get_safe_globals()) == before
