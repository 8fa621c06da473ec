"""Run folders with a file that was cut off or lost, as by an interrupted copy."""

import shutil
from pathlib import Path

import pytest
from support import ROOT, TINY_NETWORK, read_json

from toposom.comparison.study import read_study

FILES = (
    "responses.npz",
    "maps.npz",
    "map.ckpt",
    "metrics.json",
    "results.json",
    "history.json",
    "report.html",
    "run.json",
)


def cut(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def overwrite_the_middle(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 200] = b"x" * 200
    path.write_bytes(content)


@pytest.fixture
def two_runs():
    """A whole run, and a copy of it that the test damages. The copy is found first."""
    for name in ("damaged", "whole"):
        shutil.copytree(ROOT / "tests/fixtures/run_v2", f"sweep/{name}")
    return Path("sweep/damaged")


@pytest.mark.parametrize(
    ("name", "harm"),
    [(name, cut) for name in FILES]
    + [(name, Path.unlink) for name in ("run.json", "responses.npz", "maps.npz", "metrics.json")],
)
def test_a_comparison_lists_a_damaged_run_and_leaves_it_out(two_runs, name, harm):
    harm(two_runs / name)
    study = read_study([Path("sweep")])
    assert [run.folder.name for run in study.runs] == ["whole"]
    assert name in study.problems[str(two_runs)]


def test_a_run_without_its_map_and_figures_can_still_be_compared(two_runs):
    shutil.rmtree(two_runs / "figures")
    for name in ("map.ckpt", "report.html"):
        (two_runs / name).unlink()
    assert read_study([two_runs]).problems == {}


def test_a_sweep_makes_its_damaged_runs_again(command, lab, capsys):
    harms = [
        ("responses.npz", cut),
        ("responses.npz", overwrite_the_middle),
        ("map.ckpt", Path.unlink),
        ("run.json", cut),
        ("run.json", Path.unlink),
    ]
    sweep = ["-m", "backbone=pixels", "backbone.image_size=8", *lab.overrides("selectivity")]
    sweep += ["figures=false", "rule.epochs=2", "seed=range(6)", "hydra.sweep.dir=sweep"]
    assert command("train", *sweep) == 0
    before = [read_json(f"sweep/seed={seed}/metrics.json") for seed in range(6)]
    for seed, (name, harm) in enumerate(harms):
        harm(Path(f"sweep/seed={seed}", name))
    capsys.readouterr()

    assert command("train", *sweep) == 0
    printed = capsys.readouterr()
    assert (printed.err.count("is made again"), printed.out.count("already complete")) == (5, 1)
    assert [read_json(f"sweep/seed={seed}/metrics.json") for seed in range(6)] == before
    study = read_study([Path("sweep")])
    assert study.problems == {}
    assert [run.responses("folder").shape for run in study.runs] == [(24, 24)] * 6


def test_a_job_of_all_layers_makes_a_run_without_its_record_again(command, lab):
    job = [*TINY_NETWORK, *lab.overrides("training"), "layer=all", "rule.epochs=2", "figures=false"]
    assert command("train", *job, "hydra.run.dir=job") == 0
    Path("job/layer=penultimate/run.json").unlink()
    assert command("train", *job, "hydra.run.dir=job") == 0
    assert read_json("job/layer=penultimate/run.json")["status"] == "complete"


def test_a_single_run_is_made_again_unless_its_record_is_lost(command, lab, capsys):
    job = ["backbone=pixels", "backbone.image_size=8", *lab.overrides("training")]
    assert command("train", *job, "hydra.run.dir=run") == 0
    figure = Path("run/figures/errors.png")
    whole = figure.read_bytes()
    assert command("train", *job, "hydra.run.dir=run") == 0
    assert "already complete" in capsys.readouterr().out
    cut(figure)
    assert command("train", *job, "hydra.run.dir=run") == 0
    assert figure.read_bytes() == whole

    # Nothing says whose results these are, so they must not be replaced.
    Path("run/run.json").unlink()
    assert command("train", *job, "hydra.run.dir=run") == 1
    assert "without a readable run.json" in capsys.readouterr().err
    assert not Path("run/run.json").exists()
