"""`toposom compare`: what a study shows, in files and for the terminal."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from toposom.comparison import tables, wording
from toposom.comparison.columns import Column, Columns, columns_for, columns_of
from toposom.comparison.curves import Axis, axis_of, score_plot
from toposom.comparison.explorer import explorer_of
from toposom.comparison.export import export, rounded, write_csv
from toposom.comparison.fmri import spatial_plot, spatial_table
from toposom.comparison.maps import MOST_CONDITIONS, map_plots
from toposom.comparison.ranking import Ranking, rankings_of
from toposom.comparison.study import Condition, Model, Study
from toposom.plots.canvas import Plot
from toposom.report.figures import FigureFile, draw_figures
from toposom.report.pages import embedded, write_page
from toposom.report.scorecard import number
from toposom.report.tables import as_text

LEAD_PANELS = 6


@dataclass(frozen=True, eq=False)
class Comparison:
    """What was written. `text` is for the terminal."""

    text: str
    summary: pd.DataFrame
    figures: list[FigureFile]


def write_comparison(
    study: Study, folder: Path, metrics: Sequence[str] = (), x: str | None = None
) -> Comparison:
    """Writes the page, the tables and the figures.

    Args:
        study: From `read_study`.
        folder: Where.
        metrics: Keys of numbers for a figure of their own.
        x: That figure's setting.
    """
    columns = columns_of(study)
    asked = [column for key in metrics for column in columns_for(key, study, columns)]
    axis_of(study, study.models, x)  # A mistyped setting is refused before the long work.
    rankings = rankings_of(study, columns.ranked)
    models, best = _in_order(study, rankings)
    plots = _plots(study, models, columns, asked, x) | {"maps": map_plots(study.conditions, best)}
    figures = {part: draw_figures(each, folder / "figures") for part, each in plots.items()}
    summary = tables.summary_table(study, [*dict.fromkeys([*columns.summary, *asked])])
    write_csv(tables.tidy_table(study), folder / "comparison.csv")
    export(summary, folder / "summary")
    export(tables.ranking_table(rankings), folder / "ranking")
    export(tables.difference_table(rankings), folder / "differences")
    answer = wording.answer(study, [*columns.ranked, *columns.own, *columns.fit], rankings)
    cautions = list(wording.cautions(study, rankings))
    leading = wording.largest(rankings)[:2]
    write_page(
        folder / "comparison.html",
        "toposom.comparison",
        "comparison.html",
        explorer=explorer_of(models, best),
        study=study,
        answer=answer,
        cautions=cautions,
        figures={
            part: [vars(each) | embedded(each.path) for each in files]
            for part, files in figures.items()
        },
        leading=leading,
        rankings=rankings,
        shown_ranking=tables.shown_ranking,
        columns=columns,
        cell=tables.cell,
        human=lambda column: _human(study, column),
        spatial=spatial_table(models, columns.spatial),
        credits={s["name"]: s["credit"] for r in study.runs for s in r.record.sets if s["credit"]},
    )
    parts = ["\n".join(answer), *map(_ranking_text, leading)]
    if columns.summary and len(summary) <= MOST_CONDITIONS:
        parts += [_turned(summary[start : start + 4]) for start in range(0, len(summary), 4)]
    parts += ["\n".join([*cautions, *(f"{k}: {why}" for k, why in study.problems.items())])]
    drawn = [each for files in figures.values() for each in files]
    return Comparison("\n\n".join(filter(None, parts)), summary, drawn)


def _in_order(study: Study, rankings: Sequence[Ranking]) -> tuple[list[Model], list[Condition]]:
    """The models by the leading score, and the conditions of their best layers."""
    standings = [each for ranking in wording.largest(rankings)[:1] for each in ranking.standings]
    best = [c for each in standings for c in each.model.conditions if c.layer == each.layer]
    return [*dict.fromkeys([*(each.model for each in standings), *study.models])], best


def _plots(
    study: Study, models: list[Model], columns: Columns, asked: list[Column], x: str | None
) -> dict[str, list[Plot]]:
    """By part of the page."""
    axis = axis_of(study, models)
    scores = [c for c in [*columns.ranked, *columns.own] if c not in columns.spatial]
    if columns.motifs:
        scores = [column for column in scores if column not in columns.searchlight]
    spatial = spatial_plot(models, columns.spatial)
    lead = scores[:LEAD_PANELS] or ([] if spatial else columns.fit)
    rest = [column for column in columns.searchlight if column not in lead]
    searchlight = score_plot("searchlight", "The sheet against brain regions", rest, axis)
    chosen = []
    if asked or x:
        own = axis_of(study, models, x)
        chosen = score_plot("metric", _title("Chosen metrics", own), asked or lead, own)
    return {
        "lead": chosen + (score_plot("scores", _title("Scores", axis), lead, axis) or spatial),
        "more": score_plot("more_scores", _title("More scores", axis), scores[LEAD_PANELS:], axis),
        "fmri": searchlight + (spatial if lead else []),
    }


def _title(what: str, axis: Axis) -> str:
    return f"{what} by {axis.label.split(' (')[0] or 'model'}"


def _human(study: Study, column: Column) -> str:
    return " to ".join(dict.fromkeys(map(number, column.human(study.runs) or ())))


def _ranking_text(ranking: Ranking) -> str:
    return f"{ranking.column.title}\n{as_text(tables.shown_ranking(ranking), most=10)}"


def _turned(summary: pd.DataFrame) -> str:
    table = summary.map(rounded, digits=2).set_index(summary.columns[0]).T
    return as_text(table.reset_index(names="", allow_duplicates=True), most=40)
