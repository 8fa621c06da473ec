"""Whether a run's numbers show a motif. docs/methods.md gives the criteria and their reasons.

The criteria come from generators, so a number is needed only once all earlier criteria are met.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import chain
from typing import TypeAlias

from toposom.data.names import fold
from toposom.metrics.inference import ALPHA
from toposom.report.criteria import (
    FAILS,
    FALLS_SHORT,
    REPLICATES,
    UNDEFINED,
    Criterion,
    Verdict,
    above,
    at_least,
    at_most,
    decide,
)
from toposom.results import Results, Topic

LARGE_DPRIME = 0.8
CLUSTERED = 0.5
LEAST_ZONE = 0.10
LARGEST_PATCH = 0.20
MOST_GRADIENT = 0.8
NEAR_PAPER = 0.1
LEAST_LAYOUT_R = 0.5
Criteria: TypeAlias = Iterator[Criterion]


class _Missing(Exception):
    """A criterion's number is null, or its analysis did not run. The message says which."""


@dataclass(frozen=True)
class Numbers:
    """The numbers of one topic, by measure."""

    results: Results
    topic: Topic

    def __contains__(self, measure: str) -> bool:
        return self.topic.key(measure) in self.results.metrics

    def __getitem__(self, measure: str) -> float:
        key = self.topic.key(measure)
        if measure not in self:
            raise _Missing(f"the run did not measure {key}")
        if (value := self.results.metrics[key]) is None:
            raise _Missing(f"{key} is null: {self.results.undefined[key]}")
        return value

    def of_contrast(self, name: str, contrast: str) -> "Numbers":
        """The selectivity and topography of a contrast of the set `name`."""
        return Numbers(self.results, Topic(f"{name}/{contrast}", set=name, contrast=contrast))


Judge: TypeAlias = Callable[[Numbers], Verdict]


def verdict(judge: Judge, results: Results, topic: Topic) -> Verdict:
    """What `judge` makes of a topic's numbers. It is undefined if one that it needs is missing."""
    try:
        return judge(Numbers(results, topic))
    except _Missing as missing:
        return Verdict(UNDEFINED, str(missing))


def patch(found: Numbers) -> Verdict:
    decided = decide(_patch_shape(found), _patch_strength(found))
    if decided.word != REPLICATES:
        return decided
    if not (second := _second_localizer(found)):
        return replace(decided, reason=f"{decided.reason}; no second localizer to confirm it")
    confirmed = f"{second['dprime']:.2f} on {second.topic.set}"
    return replace(decided, reason=f"{decided.reason}, and {confirmed}")


def body_patch(found: Numbers) -> Verdict:
    """The paper found none, so there is nothing to replicate."""
    decided = patch(found)
    words = {REPLICATES: "present", FALLS_SHORT: "weak", FAILS: "absent"}
    return replace(decided, word=words[decided.word])


def zones(found: Numbers) -> Verdict:
    return decide(_zones_shape(found), _zones_strength(found))


def texforms(paper: float, found: Numbers) -> Verdict:
    """Any two maps of low-level features correlate, so the originals must show the zones."""

    def of_originals(criteria: Criteria) -> Criteria:
        return (replace(each, label=f"in the originals, {each.label}") for each in criteria)

    shape = [at_most("p", found["map_p"], ALPHA)]
    strength = [at_least("r", found["map_r"], paper - NEAR_PAPER)]
    return decide(
        chain(shape, of_originals(_zones_shape(found))),
        chain(strength, of_originals(_zones_strength(found))),
    )


def overlap(paper: float, found: Numbers) -> Verdict:
    """`paper` is the lower of its two AUCs."""
    category = found.of_contrast(found.topic.set, found.topic.contrast)
    animacy = found.of_contrast(found.topic.source, "animacy")
    shape = [
        at_most(f"p for {found.topic.contrast}", category["p"], ALPHA),
        at_most("p for animacy", max(animacy["p"], animacy["p_reverse"]), ALPHA),
        above("the lower end of the AUC's interval", found["auc_low"], 0.5),
    ]
    return decide(shape, [at_least("AUC", found["auc"], paper - NEAR_PAPER)])


def tripartite(found: Numbers) -> Verdict:
    reaches_people = at_least(
        "the interval's upper end",
        found["tripartite_index_high"],
        found["human_tripartite_index_low"],
        "the human interval's lower end,",
    )
    if not reaches_people.is_met:
        return Verdict("below human", str(reaches_people))
    positive = above("the interval's lower end", found["tripartite_index_low"], 0)
    return Verdict("tripartite" if positive.is_met else "unclear", str(positive))


def human_geometry(found: Numbers) -> Verdict:
    reaches = _as_good_as_a_person(found, "brain_rho_subjects", "human_rho_subjects")
    return Verdict("at ceiling" if reaches.is_met else "below human", str(reaches))


def cortex_layout(found: Numbers) -> Verdict:
    """Any smooth map beats shuffled positions, so the pattern of separations must fit too.

    A sheet's regions are its best units however poor those are, so they must also be selective.
    """

    def shape() -> Criteria:
        yield at_most("p against shuffled positions", found["layout_error_p"], ALPHA)
        yield at_least("r with the human separations", found["layout_r"], LEAST_LAYOUT_R)
        yield above("the lower end of r's interval", found["layout_r_low"], 0)

    def strength() -> Criteria:
        worst = "the worst hemisphere's"
        error, r = found["layout_error_ceiling_worst"], found["layout_r_ceiling_worst"]
        yield at_most("the error", found["layout_error"], error, worst)
        yield at_least("r with the human separations", found["layout_r"], r, worst)
        if "weakest_region_dprime" in found:  # Runs before format 3 did not measure it.
            weakest = found["weakest_region_dprime"]
            yield at_least("the weakest region's held-out d′", weakest, LARGE_DPRIME)

    return decide(shape(), strength())


def cortex_geometry(found: Numbers) -> Verdict:
    shape = [
        at_most("p", found["geometry_rho_p"], ALPHA),
        above("the interval's lower end", found["geometry_rho_low"], 0),
    ]
    return decide(shape, [_as_good_as_a_person(found, "geometry_rho", "geometry_rho_ceiling")])


def _patch_shape(found: Numbers) -> Criteria:
    yield at_most("p", found["p"], ALPHA)
    yield at_least("Moran's I", found["morans_i"], CLUSTERED)
    yield at_most("its share of the sheet", found["patch_extent"], LARGEST_PATCH)
    yield at_most("the share that a ramp explains", found["gradient_share"], MOST_GRADIENT)
    if second := _second_localizer(found):
        yield at_most(f"its best unit's p on {second.topic.set}", second["p"], ALPHA)


def _patch_strength(found: Numbers) -> Criteria:
    yield at_least("held-out d′", found["dprime_heldout"], LARGE_DPRIME)
    if "dprime_cluster" in found:  # Runs before format 3 did not measure it.
        yield at_least("d′ of the best cluster", found["dprime_cluster"], LARGE_DPRIME)
    if second := _second_localizer(found):
        yield at_least(f"its best unit's d′ on {second.topic.set}", second["dprime"], LARGE_DPRIME)


def _second_localizer(found: Numbers) -> Numbers | None:
    """The patch's best unit on the first other set that has its category, if there is one."""
    results, own, category = found.results, found.topic.set, fold(found.topic.contrast)
    tested = [t for t in results.topics("transfer", source=own) if fold(t.contrast) == category]
    for topic in tested:
        if "dprime" in Numbers(results, topic):  # Not so for a set with mostly the same images.
            return Numbers(results, topic)
    for topic in [] if tested else results.topics("selectivity"):
        if topic.set != own and fold(topic.contrast) == category:
            raise _Missing(f"the analysis transfer did not test it on {topic.set}")
    return None


def _zones_shape(found: Numbers) -> Criteria:
    yield at_most("the weaker zone's p", max(found["p"], found["p_reverse"]), ALPHA)
    yield at_least("Moran's I", found["morans_i"], CLUSTERED)
    yield at_least("the smaller zone's share of the sheet", found["zone_extent"], LEAST_ZONE)


def _zones_strength(found: Numbers) -> Criteria:
    weaker = min(found["dprime_heldout"], -found["dprime_heldout_reverse"])
    yield at_least("the weaker zone's held-out d′", weaker, LARGE_DPRIME)
    if "dprime_cluster" in found:  # Runs before format 3 did not measure it.
        weaker = min(found["dprime_cluster"], -found["dprime_cluster_reverse"])
        yield at_least("d′ of the weaker zone's best cluster", weaker, LARGE_DPRIME)


def _as_good_as_a_person(found: Numbers, measure: str, ceiling: str) -> Criterion:
    """By the value itself. Were it enough for the interval to reach people, noise would help."""
    if f"{ceiling}_worst" in found:
        return at_least("ρ", found[measure], found[f"{ceiling}_worst"], "the worst subject's")
    # Runs before format 3 stored only the subjects' mean.
    return at_least("ρ", found[measure], found[ceiling], "the subjects' mean of")
