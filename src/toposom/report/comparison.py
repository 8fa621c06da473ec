"""`toposom compare`: a tidy table of many runs, and one page."""

import csv
import io
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from toposom.metrics.inference import t_interval
from toposom.plots.canvas import render
from toposom.report.comparison_figures import illustrations, shared_contrasts
from toposom.report.pages import embedded, write_page
from toposom.report.scorecard import MOTIFS, Motif, number
from toposom.report.study import Condition, Run, Study
from toposom.report.tables import Table
from toposom.storage import write_bytes


@dataclass(frozen=True)
class Column:
    title: str
    key: str
    motif: Motif | None = None


@dataclass(frozen=True)
class Cell:
    mean: str = ""
    interval: str = ""
    verdict: str = ""
    count: str = ""
    """How many seeds have that verdict, if not all."""


def write_comparison(study: Study, folder: Path) -> list[Path]:
    """Returns the PNG files of its figures."""
    write_bytes(folder / "comparison.csv", _tidy_csv(study))
    figures, files = [], []
    for each in illustrations(study):
        rendered = render(each.draw)
        for suffix, content in rendered.items():
            write_bytes(folder / "figures" / f"{each.name}.{suffix}", content)
        files.append(folder / "figures" / f"{each.name}.png")
        figures.append({"title": each.title, "caption": each.caption} | embedded(rendered["png"]))
    columns = _columns(study)
    runs = _runs(study)
    write_page(
        folder / "comparison.html",
        "comparison.html",
        study=study,
        columns=columns,
        rows=[(each, [_cell(each, column) for column in columns]) for each in study.conditions],
        untrained=[each for each in study.conditions if each.runs[0].is_untrained],
        human=[_human(runs, column) for column in columns],
        figures=figures,
        credits={s["name"]: s["credit"] for run in runs for s in run.record.sets if s["credit"]},
    )
    return files


def summary_table(study: Study) -> Table:
    columns = _columns(study)
    rows = [
        [each.label, str(len(each.runs)), *(_cell(each, column).mean for column in columns)]
        for each in study.conditions
    ]
    heading = ", ".join(study.factors) or "backbone"
    return Table("Means over seeds", [heading, "seeds", *(c.title for c in columns)], rows)


def _runs(study: Study) -> list[Run]:
    return [run for condition in study.conditions for run in condition.runs]


def _columns(study: Study) -> list[Column]:
    """One key a column, so that no column mixes stimulus sets."""
    known = {key: value for run in _runs(study) for key, value in run.metrics.items()}
    columns = [Column(motif.name, key, motif) for motif in MOTIFS if (key := motif.key_in(known))]
    others = (Column(name, f"{name}/dprime_heldout") for name in shared_contrasts(study))
    columns += [other for other in others if other.key not in {c.key for c in columns}]
    errors = [key for key in known if key.startswith("som/")]
    return columns + [Column(key[4:].replace("_", " ").capitalize(), key) for key in errors]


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
    verdicts = Counter(column.motif.verdict(run.metrics, column.key) for run in runs)
    verdict, count = verdicts.most_common(1)[0]
    return Cell(
        number(estimate.value), interval, verdict, f"{count}/{len(runs)}" * (count < len(runs))
    )


def _human(runs: list[Run], column: Column) -> str:
    key = column.motif.human_key if column.motif else None
    return next((number(run.metrics[key]) for run in runs if key and key in run.metrics), "")


def _tidy_csv(study: Study) -> bytes:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow(map(_as_text, ["run", *study.factors, "seed", "metric", "value"]))
    for condition in study.conditions:
        for run in condition.runs:
            labels = [_as_text(each) for each in (str(run.folder.path), *condition.values.values())]
            table.writerows([*labels, run.seed, _as_text(k), v] for k, v in run.metrics.items())
    # The byte-order mark tells Excel that this is UTF-8.
    return text.getvalue().encode("utf-8-sig")


def _as_text(cell: str) -> str:
    """Spreadsheets run a cell that starts like a formula, unless an apostrophe comes first."""
    return f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) else cell
