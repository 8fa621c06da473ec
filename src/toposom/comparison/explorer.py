"""The comparison's explorer: every condition's sheet, aligned, by model and depth."""

from collections.abc import Sequence

from toposom.analyses.preference import leading_topics
from toposom.comparison.maps import shared_contrasts, symmetries, with_maps
from toposom.comparison.study import Condition, Model
from toposom.plots.canvas import largest
from toposom.report.explorer import MOST_CELLS, Json, ShownSheet, explorer

MOST_CONTRASTS, PIXELS = 40, 100


def explorer_of(models: Sequence[Model], best: Sequence[Condition]) -> Json | None:
    """Of each condition's first seed. Sheets are turned to match the first of the `best`."""
    placed = [(model, c) for model in models for c in with_maps(model.conditions)]
    conditions = [condition for _, condition in placed]
    if len(conditions) < 2 or not (shared := shared_contrasts(conditions, None)):
        return None
    sheets = [ShownSheet(condition.runs[0].found, PIXELS) for condition in conditions]
    room = max(1, 2 * MOST_CELLS // sum(len(sheet.live) for sheet in sheets))
    limits = {
        found: largest([largest(sheet.values(found.topic, found.name)) for sheet in sheets])
        for found in shared[: min(room, MOST_CONTRASTS)]
    }
    divisions = [
        topic
        for topic in leading_topics(sheets[0].results)
        if all(topic.key("lead") in sheet.results.arrays for sheet in sheets)
    ]
    first = [*with_maps(best), *conditions][0]
    turns = symmetries([*dict.fromkeys([first, *conditions])])
    described = []
    for (model, condition), sheet in zip(placed, sheets, strict=True):
        colorings = [*map(sheet.signed, limits, limits.values()), *map(sheet.preference, divisions)]
        depth = condition.runs[0].record.depth or 0
        place = {"model": model.label, "layer": condition.layer, "depth": depth}
        described.append(sheet.described(colorings, turns[condition]) | place)
    notes = [f"{len(limits)} of {len(shared):,} contrasts"] if len(limits) < len(shared) else []
    if any(sheet.is_thinned for sheet in sheets):
        notes.append("an even sample of a large sheet's units")
    return explorer(described, notes, conditions.index(first))
