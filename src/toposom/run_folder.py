"""A run's folder: reading and writing the files that docs/file-formats.md describes."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from toposom.archives import Archive, write_arrays
from toposom.arrays import Array
from toposom.data.image_set import ImageSet
from toposom.data.stored import stored_set, unstored_set
from toposom.errors import InputError, reading
from toposom.folders import cache_folder
from toposom.migration import rows_of_format_1
from toposom.results import Result, Results, Topic
from toposom.run_record import FORMAT_VERSION, RunRecord
from toposom.sheet import Sheet
from toposom.storage import value_digest, write_json

RESULT_FILES = ("map.ckpt", "metrics.json")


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
    def figures(self) -> Path:
        return self.path / "figures"

    @property
    def holds_results(self) -> bool:
        return any((self.path / name).exists() for name in RESULT_FILES)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps other runs out. The lock is in the cache, so a refused run leaves no trace here."""
        lock = FileLock(cache_folder("runs") / f"{value_digest(str(self.path.resolve()))[:32]}")
        try:
            lock.acquire(blocking=False)
        except Timeout:
            raise InputError(f"Another run is writing to {self.path}. Set hydra.run.dir.") from None
        try:
            yield
        finally:
            lock.release()

    def earlier_run(self, record: RunRecord) -> RunRecord | None:
        """The same run, if it has been here before. Another run's results are never replaced."""
        if not self.holds_results:
            return None
        with suppress(InputError):
            if (earlier := self.record()).identity == record.identity:
                return earlier
        raise InputError(
            f"{self.path} holds another run's results, or those of other code. "
            "Choose another folder (hydra.run.dir, or hydra.sweep.dir)."
        )

    def record(self) -> RunRecord:
        with reading(self.path / "run.json") as path:
            content = json.loads(path.read_bytes())
            if content["format_version"] > FORMAT_VERSION:
                raise InputError(f"{self.path} was written by a newer toposom. Upgrade to open it.")
            return RunRecord(
                **{f.name: content[f.name] for f in fields(RunRecord) if f.name in content}
            )

    def metrics(self) -> dict[str, float | None]:
        with reading(self.path / "metrics.json") as path:
            return dict(json.loads(path.read_bytes()))

    def arrays(self) -> Mapping[str, Array]:
        return Archive(self.path / "maps.npz")

    def results(self) -> Results:
        """Arrays and responses are read when they are asked for."""
        record, arrays = self.record(), self.arrays()
        sheet = Sheet.grid(*record.map_shape) if record.map_shape else None
        if record.format_version == 1:
            stimuli = (each for each in record.sets if each["role"] == "stimuli")
            sets = {
                s["name"]: ImageSet(s["name"], Path(), tuple(s["files"]), has_files=False)
                for s in stimuli
            }
            return Results(rows_of_format_1(self.metrics(), record), arrays, sheet, sets)
        with reading(self.path / "results.json") as path:
            content = json.loads(path.read_bytes())
            rows = [_unstored_row(**row) for row in content["rows"]]
            sets = {name: unstored_set(name, each) for name, each in content["sets"].items()}
        if "sheet/live" not in arrays:
            return Results(rows, arrays, None, sets)
        sheet = Sheet(
            arrays["sheet/positions"], arrays["sheet/live"], sheet.shape if sheet else None
        )
        return Results(rows, arrays, sheet, sets, Archive(self.path / "responses.npz"))

    def write_record(self, record: RunRecord) -> None:
        write_json(self.path / "run.json", asdict(record))

    def write_history(
        self, errors: Sequence[Mapping[str, float]], others: Mapping[int, Mapping[str, Any]]
    ) -> None:
        """The map's errors and any other numbers, both by epochs done."""
        rows = [
            {"epoch": done, **{f"som/{k}": v for k, v in each.items()}, **others.get(done, {})}
            for done, each in enumerate(errors)
        ]
        write_json(self.path / "history.json", rows)

    def write_results(self, results: Results) -> None:
        """metrics.json comes last, so a folder that has it has all."""
        arrays = dict(results.arrays)
        if sheet := results.sheet:
            arrays |= {"sheet/positions": sheet.positions, "sheet/live": sheet.live}
            files = {f"{name}_files": np.array(each.files) for name, each in results.sets.items()}
            exported = {"positions": sheet.positions, **files, **results.responses}
            write_arrays(self.path / "responses.npz", exported)
        write_arrays(self.path / "maps.npz", arrays)
        rows = [vars(row) | {"topic": vars(row.topic)} for row in results.rows]
        sets = {name: stored_set(images) for name, images in results.sets.items()}
        write_json(self.path / "results.json", {"rows": rows, "sets": sets}, indent=None)
        write_json(self.path / "metrics.json", results.metrics)


def _unstored_row(topic: dict[str, str], interval: Any, **others: Any) -> Result:
    return Result(Topic(**topic), interval=interval and tuple(interval), **others)
