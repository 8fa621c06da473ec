"""What a job returns to a sweeper that searches, such as Optuna's."""

import sys
from pathlib import Path

import pytest

SEARCH = """
import math
import pytorch_lightning as pl
from hydra.experimental.callback import Callback
from toposom.analyses.findings import Findings

returned = []

def score(evidence, value: float):
    findings = Findings()
    findings.add("mine/score", value or math.nan, "it is zero")
    return findings

class Logs(pl.Callback):
    def __init__(self, value):
        self.value = value
    def on_train_epoch_end(self, trainer, module):
        module.log("mine/score", self.value or math.nan)

class Sweeper(Callback):
    def on_job_end(self, config, job_return, **others):
        returned.append(job_return.return_value)
"""


@pytest.mark.parametrize(("group", "target"), [("analyses", "score"), ("callbacks", "Logs")])
def test_a_null_objective_is_returned_as_none(command, lab, monkeypatch, capsys, group, target):
    """Optuna's sweeper counts None as one failed trial, and ends its search on NaN."""
    Path("search.py").write_text(SEARCH)
    monkeypatch.syspath_prepend(Path.cwd())
    monkeypatch.delitem(sys.modules, "search", raising=False)
    settings = ["backbone=pixels", "backbone.image_size=8", *lab.overrides("training")]
    settings += ["figures=false", "rule.epochs=2", "+hydra.callbacks.s._target_=search.Sweeper"]
    trials = [f"+{group}.mine._target_=search.{target}", f"+{group}.mine.value=0.0,2.0"]
    assert command("train", "-m", *settings, *trials, "optimized_metric=mine/score") == 0
    assert sys.modules.pop("search").returned == [None, 2]
    assert "mine/score is undefined in this run" in capsys.readouterr().err
