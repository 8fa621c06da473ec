"""Clusters and GPUs. SLURM is mocked by its variables and a stand-in `scontrol`."""

import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path
from unittest.mock import Mock

import hydra
import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins.environments import LightningEnvironment, SLURMEnvironment
from submitit.core.job_environment import SignalHandler
from submitit.core.utils import DelayedSubmission, JobPaths
from support import read_json, run_script
from torch.utils._python_dispatch import TorchDispatchMode

from toposom import InputError, fit_map
from toposom.experiment.trainer import Devices

PIXELS = ("backbone=pixels", "backbone.image_size=8", "figures=false")
SBATCH = {
    "SLURM_JOB_ID": "77",
    "SLURM_JOB_NAME": "job",
    "SLURM_NTASKS": "1",
    "SLURM_PROCID": "0",
    "SLURM_LOCALID": "0",
    "SLURM_NODEID": "0",
}
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")


@pytest.fixture
def slurm(monkeypatch):
    for name, value in SBATCH.items():
        monkeypatch.setenv(name, value)


@pytest.mark.usefixtures("slurm")
def test_a_stray_checkpoint_under_mocked_slurm_is_never_read(command, lab):
    settings = [*PIXELS, *lab.overrides("training")]
    assert command("train", *settings, "seed=1", "map.init_images=9", "hydra.run.dir=other") == 0
    assert command("train", *settings, "hydra.run.dir=clean") == 0
    Path("run").mkdir()
    for place in ("hpc_ckpt_1.ckpt", "run/hpc_ckpt_1.ckpt"):
        shutil.copy("other/map.ckpt", place)
    assert command("train", *settings, "hydra.run.dir=run") == 0
    assert (
        command("evaluate", "checkpoint=clean", *lab.stimuli("training"), "hydra.run.dir=again")
        == 0
    )
    found = [read_json(f"{name}/metrics.json") for name in ("run", "again", "clean", "other")]
    assert found[0] == found[1] == found[2] != found[3]


@pytest.mark.usefixtures("slurm")
def test_two_devices_in_one_task_of_mocked_slurm_are_two_processes(lab):
    settings = [*PIXELS, *lab.overrides("training"), "trainer.devices=2", "trainer.accelerator=cpu"]
    # Each Python process that starts leaves a file.
    Path("sitecustomize.py").write_text(
        "import os, sys\nif 'seed=0' in sys.orig_argv: open(f'{os.getpid()}.pid', 'w').close()"
    )
    path = os.pathsep.join([str(Path.cwd()), *sys.path])
    environment = os.environ | {"PYTHONPATH": path}
    done = run_script("train.py", *settings, "seed=0", "hydra.run.dir=run", env=environment)
    assert done.returncode == 0, done.stderr
    assert len(list(Path().glob("*.pid"))) == 2
    assert read_json("run/run.json")["device"] == "cpu, in 2 processes"


@pytest.mark.usefixtures("slurm")
def test_lightning_never_requeues_under_mocked_srun(monkeypatch):
    """If it did, SIGUSR1 would make it write an hpc_ckpt file."""
    monkeypatch.setenv("SLURM_NTASKS", "2")
    monkeypatch.setenv("SLURM_NTASKS_PER_NODE", "2")
    monkeypatch.setenv("SLURM_STEP_ID", "0")
    (environment,) = Devices("cpu", 2, 1, 5).cluster_plugins()
    assert isinstance(environment, SLURMEnvironment)
    assert not environment.auto_requeue


@pytest.mark.usefixtures("slurm")
def test_too_few_tasks_of_mocked_slurm_are_started_or_refused(monkeypatch):
    def plugins(devices, nodes=1):
        return Devices("cpu", devices, nodes, 5).cluster_plugins()

    monkeypatch.setenv("SLURM_NTASKS", "2")
    monkeypatch.setenv("SLURM_NTASKS_PER_NODE", "2")
    assert isinstance(plugins(2)[0], LightningEnvironment)  # sbatch alone starts one process.
    with pytest.raises(InputError, match="needs 4 processes"):
        plugins(2, nodes=2)
    monkeypatch.setenv("SLURM_STEP_ID", "0")
    with pytest.raises(InputError, match="srun started 2"):
        plugins(3)
    monkeypatch.delenv("SLURM_NTASKS_PER_NODE")
    with pytest.raises(InputError, match="--ntasks-per-node"):
        plugins(2)


@posix
def test_an_srun_on_the_path_fails_no_test(monkeypatch, tmp_path):
    """Lightning warns of it, and the tests turn warnings into errors."""
    Path("srun").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert shutil.which("srun") == str(tmp_path / "srun")
    assert pl.Trainer(accelerator="cpu", logger=False).world_size == 1


def test_a_mocked_gpu_that_is_visible_but_unusable(command, lab, monkeypatch, capsys):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    settings = [*PIXELS, *lab.overrides("training")]
    assert command("train", *settings, "hydra.run.dir=run") == 0
    printed = capsys.readouterr()
    assert "cannot use it" in printed.err
    assert "Device:   cpu" in printed.out
    assert read_json("run/run.json")["device"] == "cpu"
    assert command("train", *settings, "trainer.accelerator=cuda") == 1
    assert "0 usable CUDA" in capsys.readouterr().err


def test_winners_are_searched_in_full_float32_whatever_the_user_set():
    """In place of a GPU's numbers, it reads torch's setting during each product."""
    seen = set()

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            is_product = operation.overloadpacket.__name__.endswith(("mm", "mm_", "matmul"))
            if is_product and arguments[0].dtype == torch.float32:
                seen.add(torch.get_float32_matmul_precision())
            return operation(*arguments, **options or {})

    features = torch.rand(50, 8)
    torch.set_float32_matmul_precision("high")
    try:
        with Watch():
            codebook = fit_map(features, (3, 4))
            assert seen == {"highest"}
            codebook.winners(features)
        assert torch.get_float32_matmul_precision() == "high"
    finally:
        torch.set_float32_matmul_precision("highest")
    assert seen == {"highest"}


@posix
def test_a_preempted_job_waits_for_submitits_signal_and_is_requeued(lab, tmp_path):
    """The job is submitit's own entry point, under mocked SLURM."""
    Path("bin").mkdir()
    Path("bin/scontrol").write_text('#!/bin/sh\necho "$@" > requeued\n')
    Path("bin/scontrol").chmod(0o755)
    slow = [*PIXELS, *lab.overrides("training"), "rule=online", "rule.epochs=100000"]
    submit = (
        "import sys, pathlib, submitit.core.utils as u, submitit.core.submission as s\n"
        "def job():\n"
        "    from toposom.experiment.entry import train; train()\n"
        "delayed = u.DelayedSubmission(job); delayed.set_timeout(120, 3)\n"
        "delayed.dump(u.JobPaths('.', '77').submitted_pickle); s.process_job('.')"
    )
    environment = os.environ | SBATCH | {"PATH": f"{tmp_path / 'bin'}:{os.environ['PATH']}"}
    environment["SUBMITIT_EXECUTOR"] = "slurm"
    command = [sys.executable, "-c", submit, *slow, "trainer.checkpoint_seconds=0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as job:
        try:
            while job.poll() is None and not list(Path("cache/fits").rglob("*.ckpt")):
                time.sleep(0.1)
            job.send_signal(signal.SIGTERM)
            with pytest.raises(subprocess.TimeoutExpired):
                job.wait(1.5)
            job.send_signal(signal.SIGUSR2)
            job.wait(60)
        finally:
            job.kill()
    assert Path("requeued").read_text().split() == ["requeue", "77"]


def test_a_job_that_times_out_is_requeued():
    """submitit's own handler decides on the preset's launcher. The cluster is a mock."""
    with hydra.initialize_config_module("toposom.conf", version_base="1.3"):
        config = hydra.compose("train", ["hydra/launcher=slurm"], return_hydra_config=True)
    preset = config.hydra.launcher
    job = DelayedSubmission(hydra.utils.get_class(preset._target_)())
    job.set_timeout(0, preset.max_num_timeout)  # Its time is up at once.
    cluster = Mock(global_rank=0)
    with pytest.raises(SystemExit):
        SignalHandler(cluster, JobPaths(".", "77"), job).checkpoint_and_try_requeue(signal.SIGTERM)
    cluster._requeue.assert_called_once()


def test_extraction_starts_no_process(command, lab, monkeypatch):
    """A mock stands for macOS and Windows, where each new process takes seconds to spawn."""
    start = Mock(side_effect=OSError("A process was started."))
    monkeypatch.setattr("multiprocessing.process.BaseProcess.start", start)
    assert command("train", *PIXELS, *lab.overrides("training"), "features.workers=2") == 0
    start.assert_not_called()


def test_importing_changes_no_warning_filter_and_no_logger():
    check = (
        "import warnings, logging, pytorch_lightning, timm, pandas, matplotlib.figure\n"
        "import scipy.stats, pooch, hydra, pydantic, PIL.Image\n"
        "def state(): return list(warnings.filters), logging.getLogger('pytorch_lightning').level\n"
        "before = state(); import toposom.experiment.job, toposom.api; assert state() == before"
    )
    done = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
