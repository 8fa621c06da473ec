"""Whether the intervals from 30 fLoc images a category cover the scores from all 144."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import train

import toposom
from toposom.analyses.evidence import Evidence
from toposom.benchmarks.vtc import cortex
from toposom.data.sets import labelled_set
from toposom.experiment.config.presets import preset_sets
from toposom.features.sets import SetFeatures
from toposom.utils.folders import cache_folder

DRAWS, IMAGES = 100, 30
KEYS = ("cortex/layout_error", "cortex/layout_r", "cortex/geometry_rho")


def _draws(run) -> Iterator[dict[str, float]]:
    """The cortex scores of the run's map on random subsets of the images."""
    every, responses = run.found.sets["floc_full"], run.responses("floc_full")
    row_of = {file: row for row, file in enumerate(every.files)}
    kinds, spec = every.labels["label"], preset_sets(["floc"])["floc"]
    random = np.random.default_rng(1)
    for draw in range(DRAWS):
        of_kind = (np.array(every.files)[kinds == kind] for kind in np.unique(kinds))
        files = np.concatenate([random.choice(each, IMAGES, replace=False) for each in of_kind])
        images = labelled_set("floc", spec, files)
        shown = SetFeatures(images, responses[[row_of[file] for file in images.files]])
        evidence = Evidence({"floc": shown}, {"sheet": run.found.sheet}, seed=draw, permutations=19)
        yield cortex(evidence, "floc").numbers


def intervals() -> Iterator[str]:
    """for ResNet-18's blocks, how often intervals from 30 fLoc images cover the value from 144"""
    with TemporaryDirectory() as folder:
        settings = ["experiment=published", "stimuli=floc_full", "layer=all", "analyses=[cortex]"]
        train(cache_folder(), *settings, "figures=false", "logger=[]", f"hydra.run.dir={folder}")
        for path in sorted(Path(folder).glob("layer=layer*")):
            run = toposom.open_run(path)
            draws, shares = list(_draws(run)), []
            for key in KEYS:
                covers = [d[f"{key}_low"] <= run.metrics[key] <= d[f"{key}_high"] for d in draws]
                shares.append(f"{key} {np.mean(covers):.0%}")
            yield f"{run.record.config['layer']}: {', '.join(shares)}"
