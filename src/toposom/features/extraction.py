"""Running a backbone over an image set, once."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from functools import partial
from typing import Literal

import torch

from toposom.backbones.backbone import Backbone, Tap
from toposom.data.decoding import read_image, require_readable
from toposom.data.image_set import ImageSet
from toposom.errors import InputError
from toposom.features.cache import CHUNK, CachedArray, require_disk_space
from toposom.features.loading import loaded_batches
from toposom.utils.arrays import Array
from toposom.utils.cache_access import locked
from toposom.utils.parallel import ALONE, Processes
from toposom.utils.precision import exact_float32
from toposom.utils.products import FastLinear
from toposom.utils.progress import log, progress
from toposom.utils.schema import Count, Natural, schema

RECIPE_VERSION = 3
"""Raise it when a change to decoding or extraction changes features."""
Precision = Literal["float32", "bfloat16", "float16"]
CPU = torch.device("cpu")


@dataclass(frozen=True, eq=False)
class FeatureRequest:
    images: ImageSet
    taps: tuple[Tap, ...]
    whole: bool
    """Stimuli are padded to a square; training photos take the backbone's own crop."""
    normalize: bool = True


@schema
class Extractor:
    """Features of image sets, through the cache.

    Args:
        backbone: It is moved to the device that extracts.
        precision: Of the network's arithmetic. Features are stored as float32.
        batch_size: Images a pass; by default 16 on a CPU and 64 on a GPU.
        workers: Threads that decode images; by default from the cores.
    """

    backbone: Backbone
    precision: Precision = "float32"
    batch_size: Count | None = None
    workers: Natural | None = None

    def entry(self, request: FeatureRequest, tap: Tap) -> CachedArray:
        """The place in the cache, named by all that the features depend on."""
        spec, images = self.backbone.spec, request.images
        recipe = {
            "version": RECIPE_VERSION,
            "images": [images.digest, images.background, request.whole, request.normalize],
            "network": [spec.library, spec.name, self.backbone.digest, self.precision],
            "code": [self.backbone.code_digest, spec.quick_gelu],
            "preprocessing": asdict(self.backbone.preprocessing),
            "layer": [tap.layer.name, tap.layer.layout, tap.pool],
        }
        title = f"{images.name}: {spec.name} {tap.layer.name} ({tap.pool})"
        return CachedArray.of(recipe, (len(images), *tap.shape), title)

    def check(self, requests: Sequence[FeatureRequest]) -> None:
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
        self, request: FeatureRequest, device: torch.device = CPU, processes: Processes = ALONE
    ) -> dict[Tap, Array]:
        """Memory-mapped features for each tap. The backbone runs only on what the cache lacks."""
        entries = {tap: self.entry(request, tap) for tap in request.taps}
        with ExitStack() as locks:
            missing = {}
            # Whole entries need no lock, so a cache that cannot be written still serves.
            if processes.is_first and (
                short := {t: e for t, e in entries.items() if e.missing_chunks()}
            ):
                # In one order for all jobs, so that two cannot wait for each other.
                for folder in sorted({entry.folder for entry in short.values()}):
                    locks.enter_context(locked(folder))
                missing = {tap: entry.missing_chunks() for tap, entry in short.items()}
            missing = {
                tap: chunks for tap, chunks in processes.broadcast(missing).items() if chunks
            }
            if missing:
                self._fill(request, entries, missing, device, processes)
        return {tap: entry.open() for tap, entry in entries.items()}

    def pixels(self, request: FeatureRequest, index: int) -> torch.Tensor:
        """One image as the network gets it, in (3, size, size) bytes."""
        images, preprocessing = request.images, self.backbone.preprocessing
        image = read_image(images.paths[index], images.background)
        if request.whole:
            return preprocessing.stimulus(image, images.background)
        return preprocessing.photo(image)

    def _fill(
        self,
        request: FeatureRequest,
        entries: dict[Tap, CachedArray],
        missing: dict[Tap, set[int]],
        device: torch.device,
        processes: Processes,
    ) -> None:
        chunks = sorted(set().union(*missing.values()))
        total = len(_images_of(set(chunks), len(request.images)))
        name = request.images.name
        if processes.is_first:
            log.info(f"Running {self.backbone.spec.name} on {total} images of {name}.")
        computed = self._run(
            request, list(missing), chunks[processes.rank :: processes.size], device
        )
        with progress(None, name, "image", total=total, disable=not processes.is_first) as bar:
            for _ in range(0, len(chunks), processes.size):
                for chunk, features in filter(None, processes.gather(next(computed, None))):
                    for tap, values in zip(missing, features, strict=True):
                        if processes.is_first and chunk in missing[tap]:
                            entries[tap].write_chunk(chunk, values)
                    bar.update(len(features[0]))
        processes.gather("written")

    def _run(
        self, request: FeatureRequest, taps: list[Tap], chunks: list[int], device: torch.device
    ) -> Iterator[tuple[int, list[Array]]]:
        size = self.batch_size or (16 if device.type == "cpu" else CHUNK)
        rows = [_images_of({chunk}, len(request.images)) for chunk in chunks]
        images, pixels = request.images, partial(self.pixels, request)
        loaded = loaded_batches(pixels, rows, self.workers, device)
        backbone = self.backbone
        backbone.to(device, memory_format=backbone.memory_format)  # type: ignore[call-overload]
        for chunk, stack in zip(chunks, loaded, strict=True):
            outputs = [
                self._features(backbone, batch, taps, request.normalize)
                for batch in stack.split(size)
            ]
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
        self, backbone: Backbone, pixels: torch.Tensor, taps: list[Tap], normalize: bool
    ) -> list[torch.Tensor]:
        device = backbone.mean.device
        pixels = pixels.pin_memory() if device.type == "cuda" else pixels
        images = pixels.to(device, non_blocking=True).div(255)
        reduced = self.precision != "float32"
        dtype = getattr(torch, self.precision)
        with exact_float32(), torch.autocast(device.type, dtype) if reduced else FastLinear():
            return backbone(images, taps, normalize)


def _images_of(chunks: set[int], count: int) -> list[int]:
    return [i for c in sorted(chunks) for i in range(c * CHUNK, min((c + 1) * CHUNK, count))]
