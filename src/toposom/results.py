"""What a run finds. Figures, pages, verdicts and comparisons are all made from it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toposom.data.image_set import ImageSet
from toposom.sheet import Sheet
from toposom.utils.arrays import Array

if TYPE_CHECKING:
    import pandas as pd

IMAGES, SUBJECTS, IMAGES_AND_SUBJECTS = "images", "subjects", "images and subjects"
"""What an interval can be over."""


@dataclass(frozen=True)
class Topic:
    """What some numbers and arrays are about. Fields that do not apply are empty."""

    prefix: str
    """What their keys start with."""
    analysis: str = ""
    set: str = ""
    contrast: str = ""
    roi: str = ""
    layer: str = ""
    source: str = ""
    """Another set, whose images chose the units or drew the zones."""

    def key(self, name: str) -> str:
        return f"{self.prefix}/{name}" if self.prefix else name


@dataclass(frozen=True)
class Result:
    """One number. It is None where it is undefined."""

    topic: Topic
    measure: str
    value: float | None
    interval: tuple[float | None, float | None] | None = None
    """The 95% interval, for a measure that has one."""
    reason: str = ""
    """Why the value or its interval is None."""
    interval_over: str = ""
    """The samples whose variation the interval covers, such as `images and subjects`."""

    @property
    def key(self) -> str:
        return self.topic.key(self.measure)

    @property
    def numbers(self) -> dict[str, float | None]:
        """By metric key."""
        bounds = zip(("low", "high"), self.interval or (), strict=False)
        return {self.key: self.value} | {f"{self.key}_{end}": bound for end, bound in bounds}

    def as_row(self) -> dict[str, Any]:
        about = {name: text for name, text in vars(self.topic).items() if name != "prefix"}
        low, high = self.interval or (None, None)
        found = {"measure": self.measure, "value": self.value, "low": low, "high": high}
        return (
            about
            | found
            | {"key": self.key, "reason": self.reason, "interval_over": self.interval_over}
        )


@dataclass(frozen=True, eq=False)
class Results:
    """All numbers, maps, responses and labels of one sheet.

    Attributes:
        rows: The numbers.
        arrays: Maps and other arrays, by the keys of docs/file-formats.md.
        sheet: Where the units lie; None for a backbone that was evaluated without one.
        sets: The stimulus sets with their labels and contrasts, by name.
        responses: (images, all units) for each set.
    """

    rows: Sequence[Result]
    arrays: Mapping[str, Array] = field(default_factory=dict)
    sheet: Sheet | None = None
    sets: Mapping[str, ImageSet] = field(default_factory=dict)
    responses: Mapping[str, Array] = field(default_factory=dict)

    @cached_property
    def metrics(self) -> dict[str, float | None]:
        """The content of metrics.json."""
        return {key: value for row in self.rows for key, value in row.numbers.items()}

    @property
    def undefined(self) -> dict[str, str]:
        """Why each metric that is None has no value."""
        return {k: row.reason for row in self.rows for k, v in row.numbers.items() if v is None}

    @property
    def table(self) -> "pd.DataFrame":
        """A row for each number, with what it is about and its interval.

        A number that has two keys, as the first localizer's overlaps do, comes under the first.
        """
        import pandas as pd  # Slow to import, and a run needs none.

        columns = list(Result(Topic(""), "", None).as_row())
        rows = [row.as_row() for row in self.rows if row.topic not in self._repeats]
        table = pd.DataFrame(rows, columns=columns)
        return table.astype(dict.fromkeys(("value", "low", "high"), float))

    def topics(self, analysis: str, **fields: str) -> list[Topic]:
        """Those of an analysis whose fields have the given values, in the order of the run."""
        found = self._topics.get(analysis, {})
        return [t for t in found if all(getattr(t, k) == v for k, v in fields.items())]

    def row(self, topic: Topic, measure: str) -> Result | None:
        """Of any analysis that shares the topic's prefix."""
        return self._rows.get(topic.key(measure))

    def value(self, topic: Topic, measure: str) -> float | None:
        return self.metrics.get(topic.key(measure))

    def array(self, topic: Topic, name: str) -> Array:
        return self.arrays[topic.key(name)]

    @cached_property
    def _repeats(self) -> set[Topic]:
        """The topics that say the same as an earlier one, under another prefix."""
        firsts: dict[Topic, Topic] = {}
        overlaps = self.topics("overlap")
        return {t for t in overlaps if firsts.setdefault(replace(t, prefix=""), t) != t}

    @cached_property
    def _rows(self) -> dict[str, Result]:
        return {row.key: row for row in self.rows}

    @cached_property
    def _topics(self) -> dict[str, dict[Topic, None]]:
        found: dict[str, dict[Topic, None]] = {}
        for row in self.rows:
            found.setdefault(row.topic.analysis, {})[row.topic] = None
        return found
