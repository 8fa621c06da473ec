"""Hands findings to the run's folder and to W&B."""

import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from toposom.analyses.findings import Findings, Skipped
from toposom.arrays import Array
from toposom.errors import explained
from toposom.experiment.tracker import Tracker
from toposom.plots.canvas import render
from toposom.progress import notice, progress
from toposom.report.pages import write_report
from toposom.report.tables import motif_table
from toposom.run_folder import Record, RunFolder
from toposom.storage import write_bytes, write_json


class Recorder:
    def __init__(self, folder: RunFolder, record: Record, tracker: Tracker) -> None:
        self.folder, self.record, self.tracker = folder, record, tracker
        self._numbers: dict[str, float | None] = {}
        self._arrays: dict[str, Array] = {}
        self._history: dict[int, dict[str, float | None]] = {}

    @contextmanager
    def attempt(self, name: str) -> Iterator[None]:
        """A step that may be skipped or fail without stopping the others."""
        start = time.perf_counter()
        try:
            yield
        except Skipped as reason:
            if name not in self.record.skipped:
                notice(f"Skipped {name}: {reason}.")
            self.record.skipped[name] = str(reason)
        except Exception as error:
            self.record.failures[name] = explained(error)
            notice(f"{name} failed: {explained(error)}")
            write_bytes(self.folder.path / f"{name}.error.txt", traceback.format_exc().encode())
        self.add_time(name, start)

    def add_time(self, name: str, start: float) -> None:
        spent = self.record.seconds.get(name, 0) + time.perf_counter() - start
        self.record.seconds[name] = round(spent, 3)

    def add_progress(self, findings: Findings, epoch: int) -> None:
        """Findings about a map that is still being fitted."""
        self._history.setdefault(epoch, {}).update(findings.numbers)
        images = self._draw(findings, self.folder.path / "figures" / f"epoch_{epoch:03d}")
        self.tracker.log(findings.numbers, images, epoch)

    def add(self, findings: Findings, epoch: int | None) -> None:
        self._numbers |= findings.numbers
        self._arrays |= findings.arrays
        self.record.undefined |= findings.undefined
        images = self._draw(findings, self.folder.path / "figures")
        for plot, path in zip(findings.plots, images.values(), strict=True):
            file = path.relative_to(self.folder.path).as_posix()
            self.record.figures.append({"file": file, "title": plot.title, "caption": plot.caption})
        self.tracker.log(findings.numbers, images, epoch)

    def write_results(self) -> None:
        self.folder.write_results(self._numbers, self._arrays)
        if self._history:
            rows = [{"epoch": epoch} | numbers for epoch, numbers in self._history.items()]
            write_json(self.folder.path / "history.json", rows)
        with self.attempt("report"):
            write_report(self.folder, self.record)
            self.tracker.log_page(self.folder.report, motif_table(self._numbers))

    @staticmethod
    def _draw(findings: Findings, folder: Path) -> dict[str, Path]:
        images = {}
        for plot in progress(findings.plots, "Drawing", "figure"):
            stem = plot.name.replace("/", "_")
            for suffix, content in render(plot.draw).items():
                write_bytes(folder / f"{stem}.{suffix}", content)
            images[f"figures/{plot.name}"] = folder / f"{stem}.png"
        return images
