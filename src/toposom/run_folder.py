"""A run's folder, its full record. docs/file-formats.md describes the files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from toposom.arrays import Array
from toposom.errors import InputError
from toposom.folders import cache_folder
from toposom.storage import atomic_write, value_digest, write_json

FORMAT_VERSION = 1
RESULT_FILES = ("map.ckpt", "metrics.json")


@dataclass
class Record:
    """The content of run.json."""

    command: str
    name: str
    config: dict[str, Any]
    status: str = "unfinished"
    """Or `complete`, `partial` (results, but something failed) or `failed` (no results)."""
    started: str = ""
    choices: dict[str, str] = field(default_factory=dict)
    overrides: dict[str, str] = field(default_factory=dict)
    swept: dict[str, str] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    map_shape: list[int] | None = None
    sets: list[dict[str, Any]] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    undefined: dict[str, str] = field(default_factory=dict)
    figures: list[dict[str, str]] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    format_version: int = FORMAT_VERSION

    @property
    def has_results(self) -> bool:
        return self.status in ("complete", "partial")

    @property
    def identity(self) -> object:
        """All that decides the results."""
        return self.command, essentials(self.config), self.digests


def essentials(config: dict[str, Any]) -> dict[str, Any]:
    """A config without the settings that only say where and how fast a run goes."""
    kept = {key: value for key, value in config.items() if key not in ("trainer", "wandb")}
    features = {k: v for k, v in config["features"].items() if k not in ("batch_size", "workers")}
    return kept | {"features": features}


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def checkpoint(self) -> Path:
        return self.path / "map.ckpt"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def holds_results(self) -> bool:
        return any((self.path / name).exists() for name in RESULT_FILES)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other runs out. The lock is in the cache, so a refused run leaves no trace here."""
        lock = FileLock(cache_folder() / "runs" / f"{value_digest(str(self.path.resolve()))[:32]}")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another run is writing to {self.path}. Set hydra.run.dir.") from None
        try:
            yield
        finally:
            lock.release()

    def record(self) -> Record:
        content = self._json("run.json")
        if content.get("format_version", 0) > FORMAT_VERSION:
            raise InputError(f"{self.path} was written by a newer toposom. Upgrade to open it.")
        try:
            return Record(**{f.name: content[f.name] for f in fields(Record)})
        except KeyError as error:
            raise InputError(f"{self.path / 'run.json'} lacks the key {error}.") from error

    def metrics(self) -> dict[str, float | None]:
        return self._json("metrics.json")

    def arrays(self, suffix: str = "") -> dict[str, Array]:
        """Those whose keys end in `suffix`."""
        try:
            with (self.path / "maps.npz").open("rb") as file, np.load(file) as archive:
                return {key: archive[key] for key in archive if key.endswith(suffix)}
        except Exception as error:  # A damaged archive fails in many ways.
            raise InputError(f"Cannot read {self.path / 'maps.npz'}: {error}") from error

    def write_record(self, record: Record) -> None:
        write_json(self.path / "run.json", asdict(record))

    def write_results(self, metrics: dict[str, float | None], arrays: dict[str, Array]) -> None:
        with atomic_write(self.path / "maps.npz") as file:
            np.savez(file, allow_pickle=False, **arrays)
        write_json(self.path / "metrics.json", metrics)

    def _json(self, name: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.path / name).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot read {self.path / name}: {error}") from error
