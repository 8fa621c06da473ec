"""The same work through the commands, Python and a Trainer, on small and large inputs."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from subprocess import run
from tempfile import TemporaryDirectory

import numpy as np
import pytorch_lightning as pl
import timm
import torch
from measuring import ROOT, command, draw_features, timed

import toposom
from toposom.experiment.process import quiet_lightning

SIZES = {"small": (60, (10, 12)), "large": (4000, (45, 50))}
"""Stimuli in 6 categories, and the sheet's shape."""


def _timings(folder: Path, images: int, shape: tuple[int, int]) -> dict[str, float]:
    features, labels = draw_features(3000 + images, 0)[:, :768], np.arange(images) % 6
    training, shown = features[:3000], features[3000:]
    responses = toposom.fit_map(training, shape)(shown.numpy()).reshape(images, -1)
    names = [f"c{label}/{row}" for row, label in enumerate(labels)]
    positions = toposom.Sheet.grid(*shape).positions
    np.savez(saved := folder / "sheet.npz", positions=positions, own=responses, own_files=names)

    def in_a_trainer() -> None:
        stimuli = toposom.stimulus_set("own", features=shown, labels=[f"c{n}" for n in labels])
        quiet = {"enable_checkpointing": False, "enable_progress_bar": False, "logger": False}
        quiet["enable_model_summary"] = False
        trainer = pl.Trainer(callbacks=toposom.Evaluation(stimuli), accelerator="cpu", **quiet)
        trainer.fit(toposom.SOMModule(shape), toposom.FeatureData(training))

    scoring = f"responses={saved}", "figures=false", f"hydra.run.dir={folder / 'run'}"
    drawing = [sys.executable, "-c", "from toposom.cli import main; main()", "report", "run"]
    toposom.evaluate(saved)  # Its imports.
    return {
        "toposom.evaluate": timed(partial(toposom.evaluate, saved))[0],
        "a Trainer, with the fit": timed(in_a_trainer)[0],
        "evaluate.py": command("evaluate.py", folder, *scoring).seconds,
        "toposom report": timed(partial(run, drawing, cwd=folder, check=True, capture_output=True))[
            0
        ],
        "open_run and a plot": timed(lambda: toposom.open_run(folder / "run").plot("own/dprime"))[
            0
        ],
    }


def interfaces() -> Iterator[str]:
    """scoring and drawing a sheet through each interface, beside a bare import of Lightning"""
    quiet_lightning()
    bare = timed(partial(run, [sys.executable, "-c", "import pytorch_lightning"], cwd=ROOT), 2)[0]
    yield f"the import takes {bare:.1f} s"
    for size, (images, shape) in SIZES.items():
        with TemporaryDirectory() as name:
            found = _timings(Path(name), images, shape)
        times = (f"{how} {seconds / bare:.2f}× ({seconds:.1f} s)" for how, seconds in found.items())
        yield f"{size}, {images} images on {shape[0] * shape[1]} units: {', '.join(times)}"


def som_loss() -> Iterator[str]:
    """a training step of ResNet-18 on 32 images with maps on two layers, beside one without"""
    network, images = timm.create_model("resnet18"), torch.rand(32, 3, 224, 224)
    som = toposom.SOMLoss({"layer3": 256, "layer4": 512})

    def step(with_maps: bool) -> None:
        logits, loss = som.run(network, images, 0.5) if with_maps else (network(images), 0)
        (logits.logsumexp(1).mean() + loss).backward()

    own, plain = np.min([[timed(partial(step, m))[0] for m in (True, False)] for _ in range(5)], 0)
    yield f"{own / plain:.2f}× the time ({own:.2f} s against {plain:.2f} s)"
