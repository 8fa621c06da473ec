"""Which numbers a comparison shows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import nan

from toposom.comparison.study import Study
from toposom.errors import require_choice
from toposom.report.motifs import MOTIFS, Motif
from toposom.report.run import Run
from toposom.report.tables import own_rows
from toposom.results import Result, Topic

LEADING = ("cortex_layout", "cortex_geometry", "human_geometry")
"""The motifs that are scored against people, the most telling first."""
MOST_RANKED_CONTRASTS = 8


@dataclass(frozen=True)
class Column:
    """One measure on one stimulus set. `label` is the measure in words."""

    title: str
    label: str
    topic: Topic
    measure: str
    motif: Motif | None = field(default=None, compare=False)

    @property
    def key(self) -> str:
        return self.topic.key(self.measure)

    @property
    def sign(self) -> int:
        """−1 where lower is better."""
        return -1 if self.measure.endswith("_error") else 1

    @property
    def is_against_people(self) -> bool:
        return bool(self.topic.roi or (self.motif and self.motif.key in LEADING))

    def row(self, run: Run) -> Result | None:
        """One key can stand for different sets, as an overlap's does for the first localizer."""
        row = run.found.row(self.topic, self.measure)
        return row if row and row.topic.set == self.topic.set else None

    def value(self, run: Run) -> float:
        """NaN where the run has none."""
        if (logged := run.record.logged.get(self.key)) is not None:
            return logged
        value = run.metrics.get(self.key) if self.row(run) or not self.topic.set else None
        return nan if value is None else value

    def human(self, runs: Sequence[Run]) -> tuple[float, float] | None:
        """The range of the same number in people, which may be a single value."""
        return next(filter(None, map(self._human, runs)), None)

    def _human(self, run: Run) -> tuple[float, float] | None:
        found, name, roi = run.found, self.topic.set, self.topic.roi
        ends: Sequence[float | None] = [None]
        if roi and self.measure in ("rho_map", "rho_layer", "rho_backbone"):
            for topic in found.topics("noise_ceiling", set=name, roi=roi):
                ends = [found.value(topic, f"noise_ceiling_{end}") for end in ("lower", "upper")]
        elif self.motif and (row := found.row(self.topic, self.motif.human)):
            each = self.topic.key(f"human_{self.measure}")
            ends = found.arrays[each].tolist() if each in found.arrays else row.interval or []
            ends = [*ends, row.value]
        known = [end for end in ends if end is not None]
        return (min(known), max(known)) if known else None


@dataclass(frozen=True)
class Columns:
    """A study's numbers, by kind.

    Attributes:
        contrasts: Held-out d′ of those that are no motif; `own_contrasts` are of a user's sets.
        own: What a user's analyses add.
        searchlight: The whole sheet against each brain region.
        spatial: Whole-layer ρ for each region. A topic stands for those of all layers.
    """

    motifs: list[Column]
    contrasts: list[Column]
    own_contrasts: list[Column]
    own: list[Column]
    fit: list[Column]
    searchlight: list[Column]
    spatial: list[Column]

    @property
    def ranked(self) -> list[Column]:
        """Those that compare with people come first."""
        leading = [c for key in LEADING for c in self.motifs if c.motif and c.motif.key == key]
        rest = [column for column in self.motifs if column not in leading]
        own = self.own_contrasts[:MOST_RANKED_CONTRASTS]
        return [*leading, *self.searchlight, *self.spatial, *own, *rest]

    @property
    def peaks(self) -> list[Column]:
        """The best place on the sheet for each brain region."""
        return [replace(c, label="highest local ρ", measure="rho_max") for c in self.searchlight]

    @property
    def summary(self) -> list[Column]:
        return [*self.motifs, *self.own_contrasts, *self.searchlight, *self.own, *self.fit]


def columns_of(study: Study) -> Columns:
    runs = [condition.runs[0] for condition in study.conditions]
    motifs = []
    for motif in sorted(MOTIFS, key=lambda each: each.key not in LEADING):
        scores = (s for run in study.runs for s in run.scores if s.motif is motif)
        topics = {score.result.topic.set: score.result.topic for score in scores}
        for name, topic in topics.items():
            title = f"{motif.name} ({name})" if len(topics) > 1 else motif.name
            motifs.append(Column(title, motif.label, topic, motif.measure, motif))

    def of(analysis: str) -> list[Topic]:
        return list(dict.fromkeys(t for run in runs for t in run.found.topics(analysis)))

    taken = {column.topic for column in motifs}
    contrasts = [
        Column(topic.prefix, "held-out d′", topic, "dprime_heldout")
        for topic in of("selectivity")
        if topic not in taken
    ]
    own_sets = {n for r in runs for n in r.found.sets if not _stimuli(r).get(n, {}).get("source")}
    regions = {(topic.set, topic.roi): topic for topic in of("spatial_rsa")}
    return Columns(
        motifs,
        contrasts,
        [column for column in contrasts if column.topic.set in own_sets or not motifs],
        [_plain(row) for row in {row.key: row for r in runs for row in own_rows(r.found)}.values()],
        [
            Column(measure.replace("_", " ").capitalize(), "", topic, measure)
            for topic in of("training")
            for measure in ("quantization_error", "topographic_error")
        ]
        + [
            Column(title, "", topic, measure)
            for topic in of("finetune")
            for title, measure in (("Top-1", "top1"), ("Relative error", "relative_error"))
        ],
        [Column(f"Sheet and {t.roi} ({t.set})", "ρ", t, "rho_map") for t in of("searchlight")],
        [
            Column(f"Whole layer and {t.roi} ({t.set})", "ρ", t, "rho_layer")
            for t in regions.values()
        ],
    )


def columns_for(key: str, study: Study, columns: Columns) -> list[Column]:
    """For any metric key, a column for each set that it stands for."""
    runs = study.runs
    require_choice("metric", key, {k: 0 for run in runs for k in run.record.logged | run.metrics})
    rows = {row.topic.set: row for run in runs if (row := run.found.row(Topic(""), key))}
    known = {(column.key, column.topic.set): column for column in columns.summary}
    found = [known.get((key, name)) or _plain(row, len(rows) > 1) for name, row in rows.items()]
    return found or [Column(key, "", Topic(""), key)]


def _plain(row: Result, names_set: bool = False) -> Column:
    title = f"{row.key} ({row.topic.set})" if names_set else row.key
    return Column(title, "", row.topic, row.measure)


def _stimuli(run: Run) -> dict:
    return run.record.config.get("stimuli") or {}
