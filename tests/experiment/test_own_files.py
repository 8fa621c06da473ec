"""A lab's own files, from the command line to what a run prints and stores."""

import errno
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from support import TINY_NETWORK, read_json

from toposom.backbones.factory import build_backbone
from toposom.backbones.spec import BackboneSpec

PIXELS = ("backbone=pixels", "backbone.image_size=8", "figures=false")


@pytest.fixture
def train(command, lab):
    """Trains on a copy of the lab's stimuli in `own`, and returns the run's numbers."""
    shutil.copytree(lab.root / "stimuli", "own")

    def run(*settings, analyses="training", network=PIXELS, into="run"):
        given = [*network, *lab.overrides(analyses), "stimuli.folder.root=own", *settings]
        assert command("train", *given, f"hydra.run.dir={into}") == 0
        return read_json(f"{into}/metrics.json")

    return run


def test_copied_stimuli_change_no_number(train):
    analyses = "selectivity,preference,topography,geometry"
    once = train(analyses=analyses, into="once")
    for path in list(Path("own").glob("*/*_[0-3].png")):
        shutil.copy(path, path.with_stem(f"{path.stem} (1)"))
    assert train(analyses=analyses, into="twice") == once


def test_a_run_names_the_stimuli_that_it_was_trained_on(train, lab, capsys):
    shutil.copy(lab.root / "training/7.png", "own/red/seen.png")
    train(analyses="selectivity")
    assert "red/seen.png" in capsys.readouterr().out


def test_a_run_prints_its_number_of_subjects(train, capsys):
    np.savez("own/IT.npz", rdms=np.load("own/V4.npy"), participant=list("AAABBB"))
    train("+stimuli.folder.brain.IT=IT.npz", analyses="searchlight")
    assert "IT: 2 subjects from 6 scans" in capsys.readouterr().out


def test_a_run_says_which_copy_of_the_weights_it_took(train, capsys):
    state = build_backbone(BackboneSpec("timm", "test_resnet", False)).network.state_dict()
    torch.save({"state_dict": state, "state_dict_ema": state}, "own.pth")
    train("backbone.weights=own.pth", "figures=false", network=TINY_NETWORK)
    assert "under 'state_dict.' (it also holds 'state_dict_ema.')" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["faces", "Faces"])
def test_a_folder_of_faces_is_on_the_scorecard(train, name):
    Path("own/red").rename(f"own/{name}")
    key = f"folder/{name}/dprime_heldout"
    value = train(analyses="selectivity,topography", network=PIXELS[:2])[key]
    rows = Path("run/report.html").read_text(encoding="utf-8").split("<tr")
    assert any("Face patch" in row and f"{value:.2f}" in row for row in rows)


def test_features_straight_from_a_pooling_layer(command, lab):
    features = np.random.default_rng(0).random((40, 192), np.float32)
    for name, values in {"flat": features, "pooled": features[..., None, None]}.items():
        np.save(name, values)
        given = [*PIXELS, *lab.stimuli("training"), "images=features", f"images.path={name}.npy"]
        assert command("train", *given, "map.shape=[3,4]", f"hydra.run.dir={name}") == 0
    assert read_json("pooled/metrics.json") == read_json("flat/metrics.json")


@pytest.mark.parametrize("folder", ["cache", "cache/runs"])
def test_a_read_only_cache_is_named_with_its_variable(command, lab, monkeypatch, capsys, folder):
    """The file system is a mock, since no permission binds root."""
    closed = Path(folder).absolute()
    closed.mkdir(parents=True)
    make, allowed = os.mkdir, os.access

    def refusing(path, *rest, **options):
        if Path(path).is_relative_to(closed):
            raise PermissionError(errno.EACCES, "Permission denied", str(path))
        make(path, *rest, **options)

    def access(path, mode, **options):
        return allowed(path, mode, **options) and not Path(path).is_relative_to(closed)

    monkeypatch.setattr(os, "mkdir", refusing)
    monkeypatch.setattr(os, "access", access)
    assert command("train", *PIXELS, *lab.overrides("training")) == 1
    assert "TOPOSOM_CACHE" in capsys.readouterr().err
