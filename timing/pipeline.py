"""The commands and feature extraction."""

import shutil
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import ROOT, megabytes, release, timed, train

from toposom.data.sets import SetSpec, load_training_set

EXTRACTED = {"resnet18": 1300, "resnet50": 512, "dino_vits16": 384, "dinov2_vits14": 320}
"""How many photos each backbone gets, for about the same time."""
_numbers = count()


def _extraction(
    folder: Path, backbone: str, *overrides: str, code: Path = ROOT
) -> tuple[float, Path]:
    """The seconds that an empty cache adds to a run, and that cache."""
    photos, images = load_training_set("photos", SetSpec(source="photos")), folder / backbone
    if not images.exists():
        images.mkdir()
        for path in photos.paths[: EXTRACTED[backbone]]:
            shutil.copy(path, images)
    cache = folder / f"cache{next(_numbers)}"
    settings = [f"backbone={backbone}", "images=folder", f"images.root={images}", "stimuli=[]"]
    settings += ["analyses=[]", "wandb.mode=disabled", "rule.epochs=1", *overrides]
    runs = (f"hydra.run.dir={folder / str(next(_numbers))}" for _ in range(2))
    cold, warm = (train(cache, *settings, run, code=code) for run in runs)
    return cold - warm, cache


def extraction() -> Iterator[str]:
    """float32 features of JPEG photos through train.py, beside the release"""
    with TemporaryDirectory() as name:
        for backbone, images in EXTRACTED.items():
            (own, ours), (old, theirs) = (
                _extraction(Path(name), backbone, code=c) for c in (ROOT, release())
            )
            a, b = (np.fromfile(next(each.rglob("values.f32")), "f4") for each in (ours, theirs))
            yield (
                f"{backbone}: {old / own:.2f}× faster ({images / own:.0f} against "
                f"{images / old:.0f} images/s); features differ by {abs(a - b).max():.0e}"
            )


def all_blocks() -> Iterator[str]:
    """extraction for layer=all, beside the last layer alone"""
    with TemporaryDirectory() as name:
        for backbone in ("resnet18", "dino_vits16"):
            every, last = (
                _extraction(Path(name), backbone, f"layer={n}")[0] for n in ("all", "penultimate")
            )
            yield f"{backbone}: {every / last:.2f}× the time ({every:.1f} s against {last:.1f} s)"


def cached() -> Iterator[str]:
    """experiment=published on a full cache, with all statistics and W&B, beside the release"""
    found = []
    with TemporaryDirectory() as name:
        for code, undrawn in ((ROOT, ["figures=false"]), (release(), [])):
            folder = Path(name) / str(len(found))
            run = partial(train, folder / "cache", "experiment=published", code=code)
            _, *whole = (run(f"hydra.run.dir={folder / each}") for each in "abc")
            sweep = partial(
                train, folder / "cache", "-m", "experiment=published", *undrawn, code=code
            )
            one, five = (
                sweep(f"seed=range({n})", f"hydra.sweep.dir={folder / str(n)}") for n in (1, 5)
            )
            found.append((min(whole), (five - one) / 4, megabytes(folder / "5") / 5))
    (whole, more, disk), (old_whole, old_more, old_disk) = found
    yield f"with a report: {old_whole / whole:.2f}× faster ({whole:.1f} against {old_whole:.1f} s)"
    yield (
        f"one more map, with figures=false: {old_more / more:.1f}× faster "
        f"({more:.2f} s against {old_more:.1f} s), in {disk / old_disk:.2f} of the disk "
        f"({disk:.1f} MB against {old_disk:.0f} MB)"
    )


def startup() -> Iterator[str]:
    """answers that need no torch, beside importing it"""

    def seconds(*arguments: str) -> float:
        command = [sys.executable, *arguments]
        return timed(partial(subprocess.run, command, capture_output=True), repeats=3)[0]

    importing = seconds("-c", "import torch")
    for what, spent in {
        "toposom --help": seconds("-c", "from toposom.cli import main; main(['--help'])"),
        "a mistyped override": seconds(str(ROOT / "train.py"), "map.unts=4"),
    }.items():
        yield f"{what}: {spent / importing:.2f} of it ({spent:.2f} s against {importing:.2f} s)"
