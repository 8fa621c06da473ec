"""The commands and feature extraction."""

import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import timm
import torch
from measuring import ROOT, SHAPE, in_new_process, paper_sized, timed, train
from PIL import Image
from torch.utils.data import DataLoader

from toposom import fit_map
from toposom.backbones.factory import build_backbone
from toposom.config.presets import backbone_spec
from toposom.data.image_set import ImageSet
from toposom.data.sets import SetSpec, load_training_set
from toposom.features.extraction import Extractor, FeatureRequest
from toposom.run_folder import RunFolder

FROM_FEATURES = ("backbone=alexnet", "backbone.pretrained=false", "images=features", "stimuli=[]")


def _fit_map_seconds(path: Path, rule: str, epochs: int) -> float:
    return timed(partial(fit_map, np.load(path, mmap_mode="r"), SHAPE, rule, epochs=epochs))[0]


def through_train() -> Iterator[str]:
    """the fit inside train.py beside fit_map, each in a new process, the least of 3"""
    with TemporaryDirectory() as name:
        folder = Path(name)
        np.save(path := folder / "features.npy", paper_sized()[0].numpy())
        for rule, epochs in (("batch", 20), ("online", 4)):
            settings = [*FROM_FEATURES, f"images.path={path}", "map.shape=[20,20]", "analyses=[]"]
            settings += [f"rule={rule}", f"rule.epochs={epochs}"]
            plain, spent = [], []
            for run in (folder / f"{rule}{repeat}" for repeat in range(3)):
                plain.append(in_new_process(_fit_map_seconds, path, rule, epochs))
                train(folder, *settings, f"hydra.run.dir={run}")
                spent.append(RunFolder(run).record().seconds)
            fit, final = (min(each[part] for each in spent) for part in ("fit", "final_errors"))
            yield (
                f"{rule}: {fit / min(plain) - 1:+.0%} ({fit:.2f} s against {min(plain):.2f} s); "
                f"the errors on all images then take {final:.2f} s"
            )


def extraction() -> Iterator[str]:
    """ResNet-18 on 640 JPEG photos, with hashing, checking and writing the cache"""
    photos = load_training_set("photos", SetSpec(source="photos"))
    files = photos.files[:640]
    backbone = build_backbone(backbone_spec("resnet18"))
    tap = backbone.tap("penultimate")
    network = timm.create_model(backbone.spec.name, pretrained=True, num_classes=0).eval()
    transform = timm.data.create_transform(**timm.data.resolve_model_data_config(network))

    def own() -> np.ndarray:
        with TemporaryDirectory() as name, mock.patch.dict(os.environ, TOPOSOM_CACHE=name):
            request = FeatureRequest(ImageSet("photos", photos.root, files), (tap,), whole=False)
            Extractor(backbone).check([request])
            return np.array(Extractor(backbone).extract(request)[tap])

    def load(names: list[str]) -> torch.Tensor:
        return torch.stack([transform(Image.open(photos.root / n).convert("RGB")) for n in names])

    @torch.no_grad()
    def plain() -> np.ndarray:
        return torch.cat([network(x) for x in DataLoader(files, 32, collate_fn=load)]).numpy()

    ready = torch.rand(8, 3, 224, 224)
    peer, expected = timed(plain, repeats=2)
    seconds, found = timed(own, repeats=2)
    with torch.no_grad():
        bare, _ = timed(lambda: [backbone(ready, [tap]) for _ in range(len(files) // 8)], repeats=2)
    yield (
        f"{peer / seconds:.2f}× faster than a plain timm loop ({len(files) / seconds:.1f} against "
        f"{len(files) / peer:.1f} images/s); features differ by {abs(found - expected).max():.0e}"
    )
    yield f"{bare / seconds:.0%} of the bare forward pass's rate"


def second_run() -> Iterator[str]:
    """experiment=published on an empty cache, then on a full one, report included"""
    with TemporaryDirectory() as name:
        folder = Path(name)
        first, second = (
            train(folder, "experiment=published", f"hydra.run.dir={folder / run}") for run in "ab"
        )
        parts = RunFolder(folder / "b").record().seconds
    yield f"{second / first:.2f} of the first run's time ({second:.1f} s against {first:.1f} s)"
    slowest = sorted(parts, key=parts.get, reverse=True)[:5]
    yield ", ".join(f"{part} {parts[part]:.1f} s" for part in slowest)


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
