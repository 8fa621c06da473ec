"""The three sentences that open a run's report."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from toposom.errors import listed
from toposom.metrics.inference import ALPHA
from toposom.plots.style import words
from toposom.report.criteria import FAILS, FALLS_SHORT, REPLICATES, UNDEFINED
from toposom.report.figures.sheets import conditions_of
from toposom.report.scorecard import Score, number, scorecard, with_interval
from toposom.report.tables import own_contrasts, own_rows
from toposom.results import Result, Results, Topic

PHRASES = {
    "animacy_zones": "animacy zones",
    "size_zones": "size zones",
    "face_patch": "a face patch",
    "scene_patch": "a scene patch",
    "body_patch": "a body patch",
    "texforms_animacy": "the same animacy map for texforms",
    "texforms_size": "the same size map for texforms",
    "faces_in_animate": "faces in the animate zone",
    "scenes_in_inanimate": "scenes in the inanimate zone",
}
AGAINST_PEOPLE = {
    REPLICATES: "is within the human range",
    "at ceiling": "is within the human range",
    FALLS_SHORT: "is similar but outside the human range",
    "below human": "is outside the human range",
    FAILS: "is not reliably similar",
}


def headline(results: Results) -> list[str]:
    """The three most telling that the results allow. The user's own questions come first."""
    scores = [s for s in scorecard(results) if s.key == s.motif.key and s.verdict != UNDEFINED]
    own = [t for t in own_contrasts(results) if not results.sets[t.set].credit]
    sentences = chain(
        _contrasts(results, own),
        _own_numbers(own_rows(results)),
        _motifs(scores),
        _people(scores),
        _contrasts(results, [] if own else results.topics("selectivity")),
        _properties(results),
        _brain(results),
        _smoothness(results),
        _fit(results),
        _scope(results),
    )
    return list(islice(sentences, 3))


def _motifs(scores: Sequence[Score]) -> Iterator[str]:
    def having(*verdicts: str) -> list[str]:
        return [PHRASES[s.key] for s in scores if s.key in PHRASES and s.verdict in verdicts]

    found, weak, absent = (
        having(REPLICATES, "present"),
        having(FALLS_SHORT, "weak"),
        having(FAILS, "absent"),
    )
    if found:
        yield f"Like the ventral stream, this sheet has {_joined(found)}."
    lacks = [f"only weakly shows {_joined(weak)}"] if weak else []
    lacks += [f"does not show {_joined(absent, 'or')}"] if absent else []
    if lacks:
        yield f"{'It' if found else 'This sheet'} {'; it '.join(lacks)}."


def _people(scores: Sequence[Score]) -> Iterator[str]:
    by_key = {score.key: score for score in scores}
    aspects = {
        "layout": by_key.get("cortex_layout"),
        "geometry": by_key.get("cortex_geometry") or by_key.get("human_geometry"),
    }
    if said := {name: AGAINST_PEOPLE[score.verdict] for name, score in aspects.items() if score}:
        clauses = [f"its {name} {verdict}" for name, verdict in said.items()]
        if len(said) > len(set(said.values())):
            clauses[1] = "so is its geometry" if "not" not in clauses[1] else "nor is its geometry"
        yield f"Compared with human cortex, {', and '.join(clauses)}."


def _contrasts(results: Results, topics: Sequence[Topic]) -> Iterator[str]:
    """A contrast counts at a false discovery rate of 5% among those of `topics`."""
    if not (sides := [side for topic in topics for side in _sides(results, topic)]):
        return
    ps = np.sort([side.p for side in sides])
    threshold = ps[ps <= ALPHA * np.arange(1, len(ps) + 1) / len(ps)].max(initial=0)
    if found := [side for side in sides if side.p <= threshold]:
        best = max(found, key=lambda side: side.dprime or 0)
        count = f" in {len({side.topic for side in found}):,} of {len(topics):,} contrasts,"
        effect = "" if best.dprime is None else f"held-out d′ {number(best.dprime)}, "
        yield (
            f"Units are selective{f'{count} most of all' if topics[1:] else ''} for {best.name} "
            f"in {words(best.topic.set)} ({effect}p {number(best.p, 'p')})."
        )
    else:
        names = listed((words(topic.contrast) for topic in topics), 4)
        lowest = f"the lowest p of {len(ps):,} is {number(ps[0], 'p')}"
        yield f"No unit is reliably selective for {names} ({lowest})."


class _Side(NamedTuple):
    topic: Topic
    name: str
    p: float
    dprime: float | None


def _sides(results: Results, topic: Topic) -> Iterator[_Side]:
    """A contrast's first condition, and its second unless that is only the rest."""
    first, second = conditions_of(results, topic)
    sides = [("", 1, f"{first} over {second}"), ("_reverse", -1, f"{second} over {first}")]
    is_category = topic.contrast in results.sets[topic.set].categories
    for end, sign, name in [("", 1, first)] if is_category else sides:
        p, dprime = (results.value(topic, measure + end) for measure in ("p", "dprime_heldout"))
        if p is not None:
            yield _Side(topic, name, p, dprime and sign * dprime)


def _own_numbers(rows: Sequence[Result]) -> Iterator[str]:
    if rows:
        numbers = (f"{row.key} = {with_interval(row, digits=3)}" for row in rows)
        yield f"Your own analyses give {listed(numbers, 3)}."


def _properties(results: Results) -> Iterator[str]:
    found = [
        (abs(rho), f"{words(topic.contrast)} (held-out ρ {number(rho)}, p {number(p, 'p')})")
        for topic in results.topics("properties")
        for end in ("", "_reverse")
        if (rho := results.value(topic, f"rho_heldout{end}")) is not None
        and (p := results.value(topic, f"rho_p{end}")) is not None
        and p <= ALPHA / 2  # Either direction would do.
    ]
    if found:
        yield f"The property that units follow most closely is {max(found)[1]}."


def _brain(results: Results) -> Iterator[str]:
    for analysis, measure in (("searchlight", "rho_map"), ("spatial_rsa", "rho_layer")):
        rows = (results.row(topic, measure) for topic in results.topics(analysis))
        if known := [row for row in rows if row and row.value is not None]:
            best = max(known, key=lambda row: row.value or 0)
            what = f"layer {best.topic.layer}" if best.topic.layer else "the whole sheet"
            where = f"{words(best.topic.roi)} on {words(best.topic.set)}"
            pair = f"{what} with {where}: ρ {with_interval(best)}"
            yield f"The highest correlation with a brain region is that of {pair}."


def _smoothness(results: Results) -> Iterator[str]:
    for topic in results.topics("topography", contrast="")[:1]:
        if (r := results.value(topic, "neighbor_r")) is not None:
            yield f"Neighboring units' responses to {words(topic.set)} correlate at r {number(r)}."


def _fit(results: Results) -> Iterator[str]:
    if (error := results.metrics.get("som/topographic_error")) is not None:
        yield f"For {1 - error:.0%} of the training images, the two best units are neighbors."


def _scope(results: Results) -> Iterator[str]:
    if results.sets:
        count, names = sum(map(len, results.sets.values())), listed(map(words, results.sets))
        yield f"The run measured {count:,} images ({names})."


def _joined(phrases: Sequence[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
