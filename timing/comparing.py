"""`toposom compare` on a large study."""

import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import timed, train
from PIL import Image

from toposom.benchmarks import built_in
from toposom.runs.folder import RunFolder
from toposom.utils.folders import cache_folder

MODELS, LAYERS, SEEDS = 6, 20, 5
VARIANTS = 23


def make_study(original: RunFolder, folder: Path) -> None:
    """Copies of a run under other names, with noise in their numbers and responses."""
    record, found, random = original.record(), original.results(), np.random.default_rng(0)
    variants = [folder / "variants" / str(number) for number in range(VARIANTS)]
    for path in variants:
        responses = {
            name: (values + values.std() * random.normal(0, 0.3, values.shape)).astype("f4")
            for name, values in found.responses.items()
            if name in found.sets
        }
        rows = [replace(r, value=r.value and r.value * random.normal(1, 0.05)) for r in found.rows]
        variant = replace(found, rows=rows, responses=responses, settings=record.config["analyses"])
        scores = [score for analysis in built_in() for score in analysis.scores(variant)]
        halves = {score: score.halves and score.halves() for score in scores}
        RunFolder(path).write_results(replace(variant, scores=scores), halves)
    for model, depth, seed in product(range(MODELS), range(1, LAYERS + 1), range(SEEDS)):
        layer = f"blocks.{depth}" if depth < LAYERS else "penultimate"
        swept = {"backbone": f"network{model}", "layer": layer, "seed": str(seed)}
        run = RunFolder(folder / "study" / "_".join(swept.values()))
        config = record.config | {"layer": layer, "seed": seed}
        choices = record.choices | {"backbone": swept["backbone"]}
        run.write_record(
            replace(record, config=config, choices=choices, swept=swept, depth=depth / LAYERS)
        )
        for file in variants[random.integers(VARIANTS)].iterdir():
            os.link(file, run.path / file.name)


def comparing() -> Iterator[str]:
    """toposom compare on 600 made-up runs of experiment=published, beside one such run"""
    with TemporaryDirectory() as name:
        folder = Path(name)
        settings = "experiment=published", "figures=false", "wandb.mode=disabled"
        one = [train(cache_folder(), *settings, f"hydra.run.dir={folder / r}") for r in "ab"][1]
        make_study(RunFolder(folder / "b"), folder)
        command = [sys.executable, "-c", "from toposom.cli import main; main()", "compare", "study"]
        seconds, _ = timed(
            lambda: subprocess.run(command, cwd=folder, check=True, capture_output=True)
        )
        heights = []
        for path in folder.glob("comparison/figures/*.png"):
            with Image.open(path) as figure:
                heights.append(figure.height)
    yield f"{seconds / one:.1f} times one cached run ({seconds:.1f} s against {one:.1f} s)"
    yield f"the tallest of {len(heights)} figures has {max(heights)} pixels"
