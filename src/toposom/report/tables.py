"""A run's numbers as tables, for its page, the terminal and W&B."""

from collections.abc import Mapping, Sequence

import pandas as pd

from toposom.errors import listed
from toposom.report.scorecard import scorecard, what_intervals_cover, with_interval
from toposom.results import IMAGES, Result, Results, Topic
from toposom.runs.record import RunRecord

PROPERTIES, ROI_CONTRAST = "Continuous properties", "Center bias between regions"
BUILT_IN = {
    *("preference", "selectivity", "properties", "transfer", "overlap", "texforms", "tripartite"),
    *("cortex", "geometry", "topography", "synthesis", "training", "finetune"),
    *("spatial_rsa", "noise_ceiling", "roi_contrast", "searchlight"),
}
"""The `analysis` of the rows that are not a user's own."""
BRIEF = {"held-out d′": "dprime_heldout", "p": "p", "Moran's I": "morans_i"}
CORTEX = (
    "layout_error",
    "layout_r",
    "face_body_overlap",
    "face_scene_overlap",
    "geometry_rho",
    "geometry_rho_backbone",
)
LAYOUTS = {
    "Contrasts": (
        "selectivity",
        {
            "held-out d′": "dprime_heldout",
            "p": "p",
            "highest d′": "dprime_max",
            "lowest d′": "dprime_min",
            "share of units": "fraction",
            "Moran's I": "morans_i",
            "zone extent": "zone_extent",
            "patch extent": "patch_extent",
        },
    ),
    PROPERTIES: (
        "properties",
        {
            "images": "rho_images",
            "held-out ρ, rising": "rho_heldout",
            "p, rising": "rho_p",
            "held-out ρ, falling": "rho_heldout_reverse",
            "p, falling": "rho_p_reverse",
            "Moran's I": "rho_morans_i",
        },
    ),
    "Spatial RSA": (
        "spatial_rsa",
        {
            "center bias": "center_bias",
            "p of the bias, over subjects": "center_bias_p",
            "highest ρ": "rho_max",
            "share significant": "significant_fraction",
            "whole layer ρ": "rho_layer",
            "undefined locations": "undefined_locations",
        },
    ),
    ROI_CONTRAST: (
        "roi_contrast",
        {"difference in center bias": "center_bias", "p, over subjects": "center_bias_p"},
    ),
    "Noise ceilings": (
        "noise_ceiling",
        {"lower": "noise_ceiling_lower", "upper": "noise_ceiling_upper"},
    ),
    "The sheet against brain regions": (
        "searchlight",
        {
            "whole map ρ": "rho_map",
            "backbone ρ": "rho_backbone",
            "highest searchlight ρ": "rho_max",
        },
    ),
}
"""By title, the analysis whose topics are the rows, and the measure of each column."""


def motif_table(results: Results) -> pd.DataFrame:
    rows = [(s.name, s.motif.label, s.figure, s.verdict, s.reason) for s in scorecard(results)]
    columns = ["motif", "measure", "value [95% interval]", "verdict", "because"]
    return pd.DataFrame(rows, columns=columns)


def interval_note(results: Results) -> str:
    """What the scorecard's intervals are over, and what they leave out."""
    note = what_intervals_cover((score.name, score.result) for score in scorecard(results))
    return note and f"{note} They hold for this one sheet, and another seed gives another."


def detail_tables(results: Results) -> dict[str, dict[str, pd.DataFrame]]:
    """By section of the report and by title, those that have rows."""
    tables = {title: _table(results, results.topics(a), c) for title, (a, c) in LAYOUTS.items()}
    sections = {
        "finetune": {"On held-out training images": _tuning_table(results)},
        "own": {"Your numbers": _own_table(results)},
        "preference": {"Shares of the sheet": _share_table(results, results.topics("preference"))},
        "selectivity": {title: tables.pop(title) for title in ("Contrasts", PROPERTIES)},
        "brain": {"The sheet against human cortex": _cortex_table(results), **tables},
    }
    return {k: {t: each for t, each in part.items() if len(each)} for k, part in sections.items()}


def own_rows(results: Results) -> list[Result]:
    """The numbers of a user's own analyses."""
    return [row for row in results.rows if row.topic.analysis not in BUILT_IN]


def own_contrasts(results: Results) -> list[Topic]:
    """Those that no motif stands for, but for a published set's categories. Strongest first."""
    scored = {score.result.topic for score in scorecard(results)}
    topics = [
        t
        for t in results.topics("selectivity")
        if t not in scored
        and not (results.sets[t.set].credit and t.contrast in results.sets[t.set].categories)
    ]
    return sorted(topics, key=lambda topic: -(results.value(topic, "dprime_heldout") or 0))


def as_text(table: pd.DataFrame, most: int = 20) -> str:
    """With the columns flush left."""
    cells = pd.concat([table.columns.to_frame().T, table.head(most)]).astype(str)
    padded = cells.apply(lambda column: column.str.ljust(column.str.len().max()))
    lines = ["  ".join(row).rstrip() for row in padded.to_numpy()]
    return "\n".join(lines + ([f"... and {len(table) - most} more"] if len(table) > most else []))


def summary(results: Results) -> str:
    """What a run prints at its end."""
    motifs, details = motif_table(results), detail_tables(results)
    # The scorecard stands for the brain data only where it covers most motifs.
    brain = list(details["brain"].items())
    shared = [t for t in results.topics("preference") if not results.sets[t.set].credit]
    card = "\n".join(filter(None, [as_text(motifs), interval_note(results)])) if len(motifs) else ""
    tables = [
        _table(results, own_contrasts(results), BRIEF),
        _share_table(results, shared),
        details["selectivity"].get(PROPERTIES, ()),
        *(
            each
            for n, (title, each) in enumerate(brain)
            if title == ROI_CONTRAST or (n < 2 and len(motifs) <= 3)
        ),
        *details["finetune"].values(),
        *details["own"].values(),
    ]
    errors = (row for row in results.rows if row.topic.analysis == "training")
    fit = ", ".join(f"{row.measure.replace('_', ' ')} {row.value:.4g}" for row in errors)
    return "\n\n".join(filter(None, [card, *(as_text(each) for each in tables if len(each)), fit]))


def layer_caveat(record: RunRecord) -> str:
    """Unless the run is one of several depths."""
    layer = record.config.get("layer")
    if not layer or "layer" in record.swept:
        return ""
    remedy = " layer=all tries every depth." if record.config.get("rule") else ""
    return f"The verdicts hold for layer {layer}; other layers can differ widely.{remedy}"


def introduction(record: RunRecord) -> str:
    """What a run understood of its inputs, which it prints before the long work."""
    facts = {"Model": record.model, "Weights": record.weights, "Device": record.device}
    lines = [f"{name + ':':9} {fact}" for name, fact in facts.items() if fact]
    for each in record.sets:
        role = "Training:" if each["role"] == "training" else "Stimuli:"
        lines.append(f"{role:9} {each['name']}, {each['count']} images")
        lines += [f"{'':11} {line}" for line in set_facts(each)]
    return "\n".join(lines)


def set_facts(described: Mapping) -> list[str]:
    """Of one of a record's `sets`."""
    facts = [
        f"{name}: {listed((f'{condition} {count}' for condition, count in counts.items()), 12)}"
        for name, counts in described.get("conditions", {}).items()
    ]
    if properties := described.get("properties"):
        facts.append(f"continuous properties: {listed(properties)}")
    if copies := described.get("copies"):
        pairs = (f"{copy} = {kept}" for copy, kept in copies.items())
        facts.append(f"{len(copies)} copies count once: {listed(pairs, 3)}")
    if shared := described.get("in_training"):
        facts.append(f"{len(shared)} are also training images: {listed(shared, 3)}")
    for roi, joined in described["brain_rows"].items():
        subjects, scans = (
            len(described.get("subjects", {}).get(roi, ())),
            described.get("scans", {}).get(roi, 0),
        )
        people = f"{subjects} subjects" + (f" from {scans} scans" if scans > subjects else "")
        facts.append(f"{roi}: {people + ', ' if subjects else ''}rows are {joined}")
    return facts


def _cortex_table(results: Results) -> pd.DataFrame:
    endings = {
        "human": "_ceiling",
        "worst human": "_ceiling_worst",
        "chance": "_chance",
        "p": "_p",
    }
    rows = [
        {"": row.key, "value": with_interval(row), "interval over": row.interval_over}
        | _cells(results, topic, row.key, {words: measure + end for words, end in endings.items()})
        for topic in results.topics("cortex")
        for measure in CORTEX
        if (row := results.row(topic, measure))
    ]
    return pd.DataFrame(rows).fillna("")


def _tuning_table(results: Results) -> pd.DataFrame:
    measures = {"top1": "top-1 accuracy", "relative_error": "relative error of the map"}
    endings = {"frozen": "_frozen", "fine-tuned": "", "change": "_change"}
    rows = [
        {"": words}
        | {
            k: with_interval(r, digits=3)
            for k, end in endings.items()
            if (r := results.row(t, m + end))
        }
        for t in results.topics("finetune")
        for m, words in measures.items()
        if results.value(t, m) is not None
    ]
    return pd.DataFrame(rows)


def _own_table(results: Results) -> pd.DataFrame:
    rows = [(r.topic.analysis, r.key, with_interval(r, digits=4)) for r in own_rows(results)]
    return pd.DataFrame(rows, columns=["analysis", "key", "value"])


def _share_table(results: Results, topics: Sequence[Topic]) -> pd.DataFrame:
    """For the preference maps of over two conditions, which have no d′."""
    shares: dict[str, list[str]] = {}
    wanted = set(topics)
    for row in results.rows:
        if row.measure.startswith("fraction_") and row.topic in wanted:
            share = f"{row.measure.removeprefix('fraction_')} {with_interval(row)}"
            shares.setdefault(row.topic.prefix, []).append(share)
    rows = [(name, listed(each, 10)) for name, each in shares.items()]
    return pd.DataFrame(rows, columns=["", "share of units that prefer"])


def _table(results: Results, topics: Sequence[Topic], columns: Mapping[str, str]) -> pd.DataFrame:
    rows = [_cells(results, topic, topic.prefix, columns) for topic in topics]
    return pd.DataFrame(rows).fillna("")


def _cells(results: Results, topic: Topic, name: str, columns: Mapping[str, str]) -> dict[str, str]:
    found = {words: results.row(topic, measure) for words, measure in columns.items()}
    return {"": name} | {_heading(w, row): with_interval(row) for w, row in found.items() if row}


def _heading(words: str, row: Result) -> str:
    """A column says what its intervals are over, if that is not only the images."""
    return words if row.interval_over in ("", IMAGES) else f"{words} [over {row.interval_over}]"
