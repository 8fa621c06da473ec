"""Runs that look like seeds of one another, and are not."""

import html
import json
import os
import re
import shutil
import sys
from pathlib import Path

import numpy as np
from support import ROOT, read_json, run_script

import toposom
from toposom.cli import main


def first_format_run(seed, metrics, shape=(4, 6), stimuli=()):
    """The fixture's folder with other numbers, another shape or further sets."""
    folder = shutil.copytree(ROOT / "tests/fixtures/run_v1", Path("sweep", str(seed)))
    record = read_json(folder / "run.json") | {"map_shape": shape}
    record["config"]["seed"], record["config"]["map"]["shape"] = seed, None
    record["config"]["stimuli"] |= {name: {} for name in stimuli}
    record["config"]["analyses"]["overlap"] = {"zones": "folder", "localizers": ["floc", "cohen"]}
    (folder / "run.json").write_text(json.dumps(record))
    (folder / "metrics.json").write_text(json.dumps(read_json(folder / "metrics.json") | metrics))
    with np.load(folder / "maps.npz") as archive:
        maps = {k: v.reshape(shape) if v.shape == (4, 6) else v for k, v in archive.items()}
    np.savez(folder / "maps.npz", **maps)


def compared():
    main(["compare", "sweep"])
    page = Path("comparison/comparison.html").read_text(encoding="utf-8")
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def test_maps_that_came_out_in_different_shapes_are_not_averaged():
    first_format_run(0, {"folder/red/dprime_heldout": 20.0})
    first_format_run(1, {"folder/red/dprime_heldout": 60.0}, shape=(3, 8))
    text = compared()
    assert set(re.findall(r"\b[246]0\.00", text)) == {"20.00", "60.00"}
    assert "different shapes (4 × 6, 3 × 8)" in text


def test_each_localizers_overlap_has_its_own_column():
    for seed, name in enumerate(["floc", "cohen"]):
        keys = ["overlap/faces_in_animate/auc", f"overlap/{name}/faces_in_animate/auc"]
        first_format_run(seed, dict.fromkeys(keys, 0.7), stimuli=[name])
    text = compared()
    assert "Faces in animate zone (floc)" in text
    assert "Faces in animate zone (cohen)" in text


def test_an_edited_rule_resumes_no_fit_and_its_run_is_no_seed(command, lab, monkeypatch):
    small = ["backbone=pixels", "backbone.image_size=8", "figures=false"]
    settings = [*small, *lab.overrides("training"), "trainer.checkpoint_seconds=0"]
    assert command("train", *settings, "seed=0", "hydra.run.dir=sweep/0") == 0
    with monkeypatch.context() as patch:
        patch.setattr("toposom.runs.folder.RunFolder.write_results", lambda *given: sys.exit(9))
        assert command("train", *settings, "seed=1", "hydra.run.dir=stopped") == 9
    assert list(Path("cache/fits").rglob("*.ckpt"))

    copy = shutil.copytree(Path(toposom.__file__).parent, Path("edited/toposom"))
    if not (copy / "conf").exists():  # An editable install maps it in from the checkout.
        shutil.copytree(ROOT / "conf", copy / "conf")
    with (copy / "som/batch.py").open("a") as rule:
        rule.write("EDITED = True\n")
    edited = os.environ | {"PYTHONPATH": str(copy.parent.absolute())}
    done = run_script("train.py", *settings, "seed=1", "hydra.run.dir=sweep/1", env=edited)
    assert done.returncode == 0, done.stderr
    found = "Resuming" in done.stderr, "different revisions of the code" in compared()
    assert found == (False, True)
