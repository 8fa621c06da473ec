"""Whether a run's numbers show a motif. docs/methods.md gives the criteria and their reasons."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

from toposom.metrics.inference import ALPHA
from toposom.results import Results, Topic

LARGE_DPRIME = 0.8
CLUSTERED = 0.5
LEAST_ZONE = 0.10
LARGEST_PATCH = 0.20
MOST_GRADIENT = 0.8
NEAR_PAPER = 0.1
LEAST_LAYOUT_R = 0.5

REPLICATES, FALLS_SHORT, FAILS = "replicates", "falls short", "fails"
UNDEFINED, NOT_MEASURED = "undefined", "not measured"


class _Missing(Exception):
    """A criterion's number is null, or its analysis did not run."""


@dataclass(frozen=True)
class Numbers:
    """Those of one topic, by measure."""

    results: Results
    topic: Topic

    def __getitem__(self, measure: str) -> float:
        if (value := self.results.value(self.topic, measure)) is None:
            raise _Missing
        return value

    def of_contrast(self, name: str, contrast: str) -> "Numbers":
        for topic in self.results.topics("selectivity", set=name, contrast=contrast):
            return Numbers(self.results, topic)
        raise _Missing


Judge: TypeAlias = Callable[[Numbers], str]


def verdict(judge: Judge, results: Results, topic: Topic) -> str:
    try:
        return judge(Numbers(results, topic))
    except _Missing:
        return UNDEFINED


def patch(found: Numbers) -> str:
    if found["p"] > ALPHA or found["morans_i"] < CLUSTERED:
        return FAILS
    if found["patch_extent"] > LARGEST_PATCH or found["gradient_share"] > MOST_GRADIENT:
        return FAILS
    return REPLICATES if found["dprime_heldout"] >= LARGE_DPRIME else FALLS_SHORT


def zones(found: Numbers) -> str:
    if max(found["p"], found["p_reverse"]) > ALPHA or found["morans_i"] < CLUSTERED:
        return FAILS
    if found["zone_extent"] < LEAST_ZONE:
        return FAILS
    weaker = min(found["dprime_heldout"], -found["dprime_heldout_reverse"])
    return REPLICATES if weaker >= LARGE_DPRIME else FALLS_SHORT


def body_patch(found: Numbers) -> str:
    return {REPLICATES: "present", FALLS_SHORT: "weak", FAILS: "absent"}[patch(found)]


def texforms(paper: float, found: Numbers) -> str:
    if found["map_p"] > ALPHA:
        return FAILS
    strong = found["map_r"] >= paper - NEAR_PAPER and found["effect_originals"] >= LARGE_DPRIME
    return REPLICATES if strong else FALLS_SHORT


def overlap(paper: float, found: Numbers) -> str:
    """`paper` is the lower of its two AUCs."""
    category = found.of_contrast(found.topic.set, found.topic.contrast)
    zoning = found.of_contrast(found.topic.source, "animacy")
    if max(category["p"], zoning["p"], zoning["p_reverse"]) > ALPHA or found["auc_low"] <= 0.5:
        return FAILS
    return REPLICATES if found["auc"] >= paper - NEAR_PAPER else FALLS_SHORT


def tripartite(found: Numbers) -> str:
    if found["tripartite_index_high"] < found["human_tripartite_index_low"]:
        return "below human"
    return "tripartite" if found["tripartite_index_low"] > 0 else "unclear"


def human_geometry(found: Numbers) -> str:
    reaches = found["brain_rho_subjects_high"] >= found["human_rho_subjects"]
    return "at ceiling" if reaches else "below human"


def cortex_layout(found: Numbers) -> str:
    """Any smooth map beats shuffled positions, so the pattern of separations must fit too."""
    if found["layout_error_p"] > ALPHA or found["layout_r"] < LEAST_LAYOUT_R:
        return FAILS
    if found["layout_r_low"] <= 0:
        return FAILS
    near = found["layout_error"] <= found["layout_error_ceiling_worst"]
    alike = found["layout_r"] >= found["layout_r_ceiling_worst"]
    return REPLICATES if near and alike else FALLS_SHORT


def cortex_geometry(found: Numbers) -> str:
    if found["geometry_rho_p"] > ALPHA or found["geometry_rho_low"] <= 0:
        return FAILS
    reaches = found["geometry_rho_high"] >= found["geometry_rho_ceiling"]
    return REPLICATES if reaches else FALLS_SHORT
