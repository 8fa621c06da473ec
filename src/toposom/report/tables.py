"""A run's numbers as tables, for its page, the terminal and W&B."""

from collections.abc import Mapping

import pandas as pd

from toposom.errors import listed
from toposom.report.scorecard import scorecard, with_interval
from toposom.results import Results, Topic
from toposom.run_record import RunRecord

PROPERTIES, ROI_CONTRAST = "Continuous properties", "Center bias between regions"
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
            "p of the bias": "center_bias_p",
            "highest ρ": "rho_max",
            "share significant": "significant_fraction",
            "whole layer ρ": "rho_layer",
            "undefined locations": "undefined_locations",
        },
    ),
    ROI_CONTRAST: (
        "roi_contrast",
        {"difference in center bias": "center_bias", "p": "center_bias_p"},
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
    rows = [(each.name, each.motif.label, each.figure, each.verdict) for each in scorecard(results)]
    return pd.DataFrame(rows, columns=["motif", "measure", "value [95% interval]", "verdict"])


def detail_tables(results: Results) -> dict[str, pd.DataFrame]:
    """By title, those that have rows."""
    tables = {title: _table(results, *layout) for title, layout in LAYOUTS.items()}
    tables["The sheet against human cortex"] = _cortex_table(results)
    return {title: table for title, table in tables.items() if len(table)}


def as_text(table: pd.DataFrame, most: int = 20) -> str:
    """With the columns flush left."""
    cells = pd.concat([table.columns.to_frame().T, table.head(most)]).astype(str)
    padded = cells.apply(lambda column: column.str.ljust(column.str.len().max()))
    lines = ["  ".join(row).rstrip() for row in padded.to_numpy()]
    return "\n".join(lines + ([f"... and {len(table) - most} more"] if len(table) > most else []))


def summary(results: Results) -> str:
    """What a run prints at its end."""
    motifs, details = motif_table(results), detail_tables(results)
    always = [details.pop(title) for title in (PROPERTIES, ROI_CONTRAST) if title in details]
    # The scorecard stands for the contrasts only where it covers most motifs.
    tables = [motifs] if len(motifs) > 3 else list(details.values())[:2]
    errors = (row for row in results.rows if row.topic.analysis == "training")
    fit = ", ".join(f"{row.measure.replace('_', ' ')} {row.value:.4g}" for row in errors)
    return "\n\n".join(filter(None, [*map(as_text, tables + always), fit]))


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
        "value": "",
        "human": "_ceiling",
        "worst human": "_ceiling_worst",
        "chance": "_chance",
        "p": "_p",
    }
    rows = [
        _cells(
            results,
            topic,
            topic.key(measure),
            {words: measure + end for words, end in endings.items()},
        )
        for topic in results.topics("cortex")
        for measure in CORTEX
        if results.row(topic, measure)
    ]
    return pd.DataFrame(rows).fillna("")


def _table(results: Results, analysis: str, columns: Mapping[str, str]) -> pd.DataFrame:
    rows = [_cells(results, topic, topic.prefix, columns) for topic in results.topics(analysis)]
    return pd.DataFrame(rows).fillna("")


def _cells(results: Results, topic: Topic, name: str, columns: Mapping[str, str]) -> dict[str, str]:
    found = {words: results.row(topic, measure) for words, measure in columns.items()}
    return {"": name} | {words: with_interval(row) for words, row in found.items() if row}
