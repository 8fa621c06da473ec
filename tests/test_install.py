"""The package as users install it, outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest
from support import ROOT, read_json

PRESET = """\
# @package stimuli.colors
root: {root}
contrasts:
  warmth: {{warm: red, cool: rest}}
"""


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture
def source(tmp_path):
    """A copy, since a build writes into its source."""
    copy = tmp_path / "source"
    for folder in ("src", "conf"):
        litter = shutil.ignore_patterns("__pycache__", "*.egg-info")
        shutil.copytree(ROOT / folder, copy / folder, ignore=litter)
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, copy)
    return copy


def install(requirement, target):
    """Returns the environment in which that copy comes first. Its dependencies are this one's."""
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", target, requirement)
    environment = os.environ | {"PYTHONPATH": str(target)}
    where = "import toposom.conf; print(toposom.__file__, toposom.conf.__file__)"
    assert run(sys.executable, "-c", where, env=environment).count(str(target)) == 2
    return environment


@pytest.mark.long
def test_the_wheel_runs_the_embedded_default(source, tmp_path):
    run(sys.executable, "-m", "build", "--wheel", "--outdir", "dist", source)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
    environment = install(wheel, tmp_path / "site")
    assert (tmp_path / "site/toposom/conf/registries/floc.txt").exists()
    run(tmp_path / "site/bin/toposom-train", "hydra.run.dir=run", env=environment)
    metrics = read_json("run/metrics.json")
    for motif in ("faces", "animacy"):
        assert metrics[f"emoji/{motif}/dprime_heldout_low"] > 0.8
        assert metrics[f"emoji/{motif}/morans_i"] > 0.5
    assert (tmp_path / "run/report.html").exists()


def test_a_git_install_takes_a_users_config_dir(source, tmp_path, lab):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
    for step in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        run("git", *step, cwd=source)
    environment = install(f"git+{source.as_uri()}", tmp_path / "site")
    (tmp_path / "mine/stimuli").mkdir(parents=True)
    (tmp_path / "mine/stimuli/colors.yaml").write_text(PRESET.format(root=lab.root / "stimuli"))
    settings = ["backbone=pixels", "images=folder", f"images.root={lab.root / 'training'}"]
    settings += ["map.units=12", "stimuli=colors", "analyses=selectivity", "hydra.run.dir=run"]
    run(tmp_path / "site/bin/toposom-train", "--config-dir", "mine", *settings, env=environment)
    assert read_json("run/metrics.json")["colors/warmth/dprime_max"] > 2
