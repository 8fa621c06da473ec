"""Several nodes, each of which is a process on this machine. They talk over the loopback."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
import torch
from support import ROOT, clustered, read_json, run_script

from toposom import fit_map

PIXELS = ("backbone=pixels", "backbone.image_size=8", "figures=false", "rule.epochs=3")
TWO_NODES = ("trainer.num_nodes=2", "trainer.accelerator=cpu")
SLOW = """
import time
from datetime import timedelta
import pytorch_lightning as pl
import torch.distributed as dist
from toposom.analyses.findings import Findings

class ShortTimeout(pl.Callback):
    def on_train_epoch_end(self, trainer, module):
        if trainer.current_epoch + 1 == trainer.max_epochs:
            shorten = getattr(dist, "set_timeout", None) or dist.distributed_c10d._set_pg_timeout
            shorten(timedelta(seconds=3))

def analysis(evidence):
    time.sleep(5)
    findings = Findings()
    findings.add("slow/done", 1)
    return findings
"""


def run_nodes(arguments, caches=("cache", "cache")):
    """Starts train.py once for each node, as Lightning's docs show, and waits for both."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
    shared = os.environ | address | {"WORLD_SIZE": "2", "PYTHONPATH": str(Path.cwd())}
    with ExitStack() as stack:
        nodes = []
        for rank, cache in enumerate(caches):
            node = subprocess.Popen(
                [sys.executable, ROOT / "train.py", *TWO_NODES, *arguments],
                env=shared | {"NODE_RANK": str(rank), "TOPOSOM_CACHE": cache},
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            stack.enter_context(node)
            stack.callback(node.kill)
            nodes.append(node)
        printed = [node.communicate(timeout=200) for node in nodes]
    return [
        subprocess.CompletedProcess(node.args, node.returncode, *output)
        for node, output in zip(nodes, printed, strict=True)
    ]


def test_two_nodes_with_node_rank_make_one_run(command, lab):
    settings = [*PIXELS, *lab.overrides()]
    first, second = run_nodes(settings)
    assert (first.returncode, second.returncode) == (0, 0), first.stderr + second.stderr
    assert ("Run folder" in first.stdout, "Run folder" in second.stdout) == (True, False)
    (run,) = Path("runs").iterdir()
    assert read_json(run / "run.json")["device"] == "cpu, in 2 processes"
    assert command("train", *settings, "hydra.run.dir=alone") == 0
    expected = read_json("alone/metrics.json")
    assert read_json(run / "metrics.json") == pytest.approx(expected, rel=1e-3, abs=1e-4)


def test_nodes_without_a_shared_cache_are_refused_in_one_line(lab):
    for node in run_nodes([*PIXELS, *lab.overrides()], caches=("here", "there")):
        assert node.returncode == 1
        assert "Traceback" not in node.stderr
        assert node.stderr.count("set TOPOSOM_CACHE to the same folder") == 1
    (run,) = Path("runs").iterdir()
    assert read_json(run / "run.json")["status"] == "failed"


def test_a_node_that_does_not_know_of_the_others_is_refused(command, lab, capsys, monkeypatch):
    monkeypatch.setattr("pytorch_lightning.Trainer.fit", lambda *_, **__: pytest.fail("It waits."))
    assert command("train", *PIXELS, *lab.overrides(), *TWO_NODES) == 1
    assert "set MASTER_ADDR, MASTER_PORT and NODE_RANK" in capsys.readouterr().err


def test_an_evaluation_may_last_longer_than_the_process_groups_timeout(lab):
    Path("slow.py").write_text(SLOW)
    slow = ["+analyses.slow._target_=slow.analysis", "+callbacks.short._target_=slow.ShortTimeout"]
    settings = [*PIXELS, *lab.overrides("training"), *slow, "hydra.run.dir=run"]
    environment = os.environ | {"PYTHONPATH": str(Path.cwd())}
    two = ["trainer.devices=2", "trainer.accelerator=cpu"]
    done = run_script("train.py", *settings, *two, env=environment)
    assert done.returncode == 0, done.stderr
    assert read_json("run/run.json")["status"] == "complete"
    assert read_json("run/metrics.json")["slow/done"] == 1


COPYING = """
import numpy as np, pytorch_lightning as pl, torch, toposom
from torch.utils._pytree import tree_map_only

class Copying(pl.strategies.DDPStrategy):
    def training_step(self, *arguments):
        return super().training_step(*tree_map_only(torch.Tensor, torch.clone, arguments))

module, data = toposom.SOMModule((3, 4)), toposom.FeatureData(np.load("features.npy"))
trainer = pl.Trainer(accelerator="cpu", devices=2, strategy=Copying(), max_epochs=4, logger=False)
trainer.fit(module, data)
features = trainer.optimizers[0].learner.features
found = {"rows": len(features), "is_copy": not features.is_set_to(data.features)}
torch.save(found | module.codebook.state_dict(), f"{trainer.global_rank}.pt")
trainer.strategy.barrier()
"""


def test_ddp_neither_copies_an_array_of_features_nor_gathers_it():
    """On a GPU, DDP copies each tensor of a batch to the device. A mock does so on the CPU."""
    np.save("features.npy", clustered())
    Path("copying.py").write_text(COPYING)
    done = run_script(Path("copying.py").absolute())
    assert done.returncode == 0, done.stderr
    for found in (torch.load(f"{rank}.pt") for rank in (0, 1)):
        assert (found["rows"], found["is_copy"]) == (300, False)
        torch.testing.assert_close(found["weight"], fit_map(clustered(), (3, 4), epochs=4).weight)
