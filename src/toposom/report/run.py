"""A finished run, for notebooks and for comparisons."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from toposom.arrays import Array
from toposom.errors import InputError, require_choice
from toposom.report.scorecard import Score, scorecard, verdicts_of
from toposom.results import Results
from toposom.run_folder import RunFolder
from toposom.run_record import RunRecord


@dataclass(frozen=True, eq=False, repr=False)
class Run:
    """What a run found. It needs neither the network, the images nor the cache.

    Attributes:
        record: The content of run.json.
        found: Its numbers, `arrays`, `sheet` and `sets`.
        folder: Where it is stored, if it is.
    """

    record: RunRecord
    found: Results
    folder: Path | None = None

    def __repr__(self) -> str:
        return (
            f"<Run {self.record.name}: {len(self.found.rows)} results on {list(self.found.sets)}>"
        )

    @property
    def seed(self) -> int:
        return self.record.config["seed"]

    @property
    def results(self) -> pd.DataFrame:
        """A row for each number: its analysis, set, contrast and measure, value and interval."""
        return self.found.table

    @property
    def metrics(self) -> dict[str, float | None]:
        """The same numbers by their metric keys."""
        return self.found.metrics

    @property
    def verdicts(self) -> dict[str, str]:
        """By motif, under the criteria of this version of toposom."""
        return verdicts_of(self.found)

    @cached_property
    def scores(self) -> list[Score]:
        return scorecard(self.found)

    def responses(self, name: str) -> Array:
        """(images, units) for a stimulus set, in the order of `labels`. Dead units are NaN."""
        require_choice("stimulus set", name, self.found.sets)
        if name not in self.found.responses:
            raise InputError(
                "This run stored no responses: it has no sheet, or it is of format 1. "
                "`evaluate.py checkpoint=RUN stimuli=...` makes a run that has them."
            )
        return self.found.responses[name]

    def labels(self, name: str) -> pd.DataFrame:
        """A row for each image of a stimulus set: its file, labels, properties and conditions."""
        require_choice("stimulus set", name, self.found.sets)
        images = self.found.sets[name]
        table = pd.DataFrame({**images.labels, **images.properties}, index=range(len(images)))
        divisions = {"category": images.categories} if images.categories else {}
        divisions |= {
            n: c.conditions for n, c in images.contrasts.items() if n not in images.categories
        }
        for column, masks in divisions.items():
            free = column if column not in table else f"{column} (condition)"
            table[free] = ""
            for condition, mask in masks.items():
                table.loc[mask, free] = condition
        table.insert(0, "file", list(images.files), allow_duplicates=True)
        return table


def open_run(folder: str | Path) -> Run:
    """Open the folder of a finished run, of this or any earlier release.

    Args:
        folder: The one that holds its run.json.
    """
    stored = RunFolder(Path(folder).expanduser())
    record = stored.record()
    if not record.has_results:
        raise InputError(record.ending)
    return Run(record, stored.results(), stored.path)
