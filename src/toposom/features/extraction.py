"""Running a backbone over an image set, once."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import asdict, dataclass
from multiprocessing import current_process
from pathlib import Path

import psutil
import torch
from torch.utils.data import DataLoader, Dataset

from toposom.arrays import Array
from toposom.backbones.backbone import Backbone, Tap
from toposom.backbones.preprocessing import Preprocessing
from toposom.data.decoding import Color, read_image, require_readable
from toposom.data.image_set import ImageSet
from toposom.errors import InputError, require_choice, require_count
from toposom.features.cache import CHUNK, Entry, features_folder, lock_of, require_disk_space
from toposom.parallel import ALONE, Team
from toposom.progress import notice, progress

RECIPE_VERSION = 1
"""Raise it when a change to decoding or extraction changes features."""
PRECISIONS = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
CPU = torch.device("cpu")


@dataclass(frozen=True, eq=False)
class Request:
    images: ImageSet
    taps: tuple[Tap, ...]
    whole: bool
    """Stimuli are padded to a square; training photos take the backbone's own crop."""
    normalize: bool = True


@dataclass(frozen=True)
class Extractor:
    backbone: Backbone
    precision: str = "float32"
    batch_size: int | None = None
    workers: int | None = None

    def __post_init__(self) -> None:
        require_choice("features.precision", self.precision, PRECISIONS)
        if self.batch_size is not None:
            require_count("features.batch_size", self.batch_size)
        if self.workers is not None:
            require_count("features.workers", self.workers, least=0)

    def entry(self, request: Request, tap: Tap) -> Entry:
        spec, images = self.backbone.spec, request.images
        recipe = {
            "version": RECIPE_VERSION,
            "images": [images.digest, images.background, request.whole, request.normalize],
            "network": [spec.library, spec.name, self.backbone.digest, self.precision],
            "preprocessing": asdict(self.backbone.preprocessing),
            "layer": [tap.layer.name, tap.pool],
        }
        title = f"{images.name}: {spec.name} {tap.layer.name} ({tap.pool})"
        return Entry.of(recipe, (len(images), *tap.shape), title)

    def check(self, requests: Sequence[Request]) -> None:
        """Refuse, before any is extracted, requests that would fail on the way."""
        needed, unread = 0, []
        for request in requests:
            missing = {
                e: e.missing_chunks() for e in (self.entry(request, t) for t in request.taps)
            }
            needed += sum(e.size * len(chunks) // e.chunks for e, chunks in missing.items())
            paths = request.images.paths
            unread += [paths[i] for i in _images_of(set().union(*missing.values()), len(paths))]
        if needed:
            require_disk_space(needed)
            require_readable(list(dict.fromkeys(unread)))

    def extract(
        self, request: Request, device: torch.device = CPU, team: Team = ALONE
    ) -> dict[Tap, Array]:
        """Memory-mapped features for each tap. The backbone runs only on what the cache lacks."""
        entries = {tap: self.entry(request, tap) for tap in request.taps}
        features_folder().mkdir(parents=True, exist_ok=True)
        with ExitStack() as locks:
            missing = {}
            if team.leads:
                # In one order for all jobs, so that two cannot wait for each other.
                for folder in sorted({entry.folder for entry in entries.values()}):
                    locks.enter_context(lock_of(folder))
                missing = {tap: entry.missing_chunks() for tap, entry in entries.items()}
            missing = {tap: chunks for tap, chunks in team.leaders(missing).items() if chunks}
            if missing:
                self._fill(request, entries, missing, device, team)
        return {tap: entry.open() for tap, entry in entries.items()}

    def _fill(
        self,
        request: Request,
        entries: dict[Tap, Entry],
        missing: dict[Tap, set[int]],
        device: torch.device,
        team: Team,
    ) -> None:
        chunks = sorted(set().union(*missing.values()))
        total = len(_images_of(set(chunks), len(request.images)))
        name = request.images.name
        if team.leads:
            notice(f"Running {self.backbone.spec.name} on {total} images of {name}.")
        computed = self._run(request, list(missing), chunks[team.rank :: team.size], device)
        with progress(None, name, "image", total=total, disable=not team.leads) as bar:
            for _ in range(0, len(chunks), team.size):
                for chunk, features in filter(None, team.gather(next(computed, None))):
                    for tap, values in zip(missing, features, strict=True):
                        if team.leads and chunk in missing[tap]:
                            entries[tap].write_chunk(chunk, values)
                    bar.update(len(features[0]))
        team.gather("written")

    def _run(
        self, request: Request, taps: list[Tap], chunks: list[int], device: torch.device
    ) -> Iterator[tuple[int, list[Array]]]:
        size = self.batch_size or (8 if device.type == "cpu" else CHUNK)
        rows = [_images_of({chunk}, len(request.images)) for chunk in chunks]
        batches = [[part[i : i + size] for i in range(0, len(part), size)] for part in rows]
        images = request.images
        loader = DataLoader(
            _Pixels(images.paths, images.background, self.backbone.preprocessing, request.whole),
            batch_sampler=[batch for part in batches for batch in part],
            num_workers=_default_workers(device) if self.workers is None else self.workers,
            pin_memory=device.type == "cuda",
        )
        self.backbone.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        loaded = iter(loader)
        for chunk, part in zip(chunks, batches, strict=True):
            outputs = [self._features(next(loaded), taps, request.normalize, device) for _ in part]
            features = [torch.cat(column).float().cpu() for column in zip(*outputs, strict=True)]
            for tap, values in zip(taps, features, strict=True):
                if not values.sum(dtype=torch.float64).isfinite():
                    raise InputError(
                        f"Layer {tap.layer.name} gives NaN or infinite features for {images.name}. "
                        "Check the weights, or use features.precision=float32."
                    )
            yield chunk, [values.numpy() for values in features]

    @torch.no_grad()
    def _features(
        self, pixels: torch.Tensor, taps: list[Tap], normalize: bool, device: torch.device
    ) -> list[torch.Tensor]:
        images = pixels.to(device, non_blocking=True).div(255)
        reduced = self.precision != "float32"
        # cuDNN would otherwise convolve in TF32, and share cache entries with exact features.
        with (
            torch.backends.cudnn.flags(enabled=True, allow_tf32=False),
            torch.autocast(device.type, PRECISIONS[self.precision]) if reduced else nullcontext(),
        ):
            return self.backbone(images, taps, normalize)


@dataclass(frozen=True)
class _Pixels(Dataset[torch.Tensor]):
    paths: list[Path]
    background: Color
    preprocessing: Preprocessing
    whole: bool

    def __getitem__(self, index: int) -> torch.Tensor:
        image = read_image(self.paths[index], self.background)
        if self.whole:
            return self.preprocessing.stimulus(image, self.background)
        return self.preprocessing.photo(image)


def _images_of(chunks: set[int], count: int) -> list[int]:
    return [i for c in sorted(chunks) for i in range(c * CHUNK, min((c + 1) * CHUNK, count))]


def _default_workers(device: torch.device) -> int:
    """On a CPU the network needs the cores more than decoding does."""
    if current_process().daemon:
        return 0
    process = psutil.Process()
    cores = len(process.cpu_affinity()) if hasattr(process, "cpu_affinity") else os.cpu_count() or 1
    return min(8, cores // 8 if device.type == "cpu" else cores - 1)
