"""`toposom compare`: a tidy table of many runs, and one page."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from toposom.metrics.inference import t_interval
from toposom.report.comparison_figures import illustrations, shared_contrasts
from toposom.report.figures import FigureFile, draw_figures
from toposom.report.motifs import MOTIFS, Motif
from toposom.report.pages import embedded, write_page
from toposom.report.run import Run
from toposom.report.scorecard import number
from toposom.report.study import Condition, Study
from toposom.report.verdicts import verdict
from toposom.results import Topic
from toposom.storage import write_bytes


@dataclass(frozen=True)
class Column:
    """One measure on one stimulus set."""

    title: str
    topic: Topic
    measure: str
    motif: Motif | None = None

    @property
    def key(self) -> str:
        return self.topic.key(self.measure)


@dataclass(frozen=True)
class Cell:
    mean: str = ""
    interval: str = ""
    verdict: str = ""
    count: str = ""
    """How many seeds have that verdict, if not all."""


def write_comparison(study: Study, folder: Path) -> list[FigureFile]:
    # The byte-order mark tells Excel that this is UTF-8.
    write_bytes(folder / "comparison.csv", _tidy(study).to_csv(index=False).encode("utf-8-sig"))
    figures, columns = draw_figures(illustrations(study), folder / "figures"), _columns(study)
    write_page(
        folder / "comparison.html",
        "comparison.html",
        study=study,
        columns=columns,
        rows=[(each, [_cell(each, column) for column in columns]) for each in study.conditions],
        untrained=[each for each in study.conditions if each.is_untrained],
        human=[_human(study.runs, column) for column in columns],
        figures=[vars(each) | embedded(each.path.read_bytes()) for each in figures],
        credits={s["name"]: s["credit"] for r in study.runs for s in r.record.sets if s["credit"]},
    )
    return figures


def summary_table(study: Study) -> pd.DataFrame:
    """Means over seeds."""
    columns = _columns(study)
    rows = [
        [each.label, str(len(each.runs)), *(_cell(each, column).mean for column in columns)]
        for each in study.conditions
    ]
    heading = ", ".join(study.factors) or "backbone"
    return pd.DataFrame(rows, columns=[heading, "seeds", *(column.title for column in columns)])


def _columns(study: Study) -> list[Column]:
    columns = []
    scores = [score for run in study.runs for score in run.scores]
    for motif in MOTIFS:
        topics = dict.fromkeys(score.result.topic for score in scores if score.motif is motif)
        for topic in topics:
            title = f"{motif.name} ({topic.set})" if len(topics) > 1 else motif.name
            columns.append(Column(title, topic, motif.measure, motif))
    taken = {column.topic for column in columns}
    columns += [
        Column(t.prefix, t, "dprime_heldout") for t in shared_contrasts(study) if t not in taken
    ]
    errors = {
        r.key: r for run in study.runs for r in run.found.rows if r.topic.analysis == "training"
    }
    return columns + [
        Column(r.measure.replace("_", " ").capitalize(), r.topic, r.measure)
        for r in errors.values()
    ]


def _cell(condition: Condition, column: Column) -> Cell:
    runs = [run for run in condition.runs if column.key in run.metrics]
    if not runs:
        return Cell()
    values = np.array([value for run in runs if (value := run.metrics[column.key]) is not None])
    if not len(values):
        return Cell("null")
    estimate = t_interval(values)
    interval = f"[{number(estimate.low)}, {number(estimate.high)}]" if len(values) > 1 else ""
    if len(values) < len(condition.runs):
        interval += f" from {len(values)} of {len(condition.runs)} seeds"
    if column.motif is None:
        return Cell(number(estimate.value), interval)
    verdicts = Counter(verdict(column.motif.judge, run.found, column.topic) for run in runs)
    commonest, count = verdicts.most_common(1)[0]
    share = f"in {count} of {len(runs)} seeds" if count < len(runs) else ""
    return Cell(number(estimate.value), interval, commonest, share)


def _human(runs: list[Run], column: Column) -> str:
    rows = (run.found.row(column.topic, column.motif.human) for run in runs if column.motif)
    return next((number(row.value) for row in rows if row), "")


def _tidy(study: Study) -> pd.DataFrame:
    rows = [
        (str(run.folder), *condition.values.values(), run.seed, row.topic.set, key, value)
        for condition in study.conditions
        for run in condition.runs
        for row in run.found.rows
        for key, value in row.numbers.items()
    ]
    names = ["run", *study.factors, "seed", "set", "metric", "value"]
    return pd.DataFrame(rows, columns=[_as_text(name) for name in names]).map(_as_text)


def _as_text(cell: object) -> object:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell
