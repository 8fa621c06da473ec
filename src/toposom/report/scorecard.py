"""A run's motifs with their numbers and verdicts."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from toposom.errors import listed
from toposom.report.criteria import NOT_MEASURED
from toposom.report.motifs import MOTIFS, Motif
from toposom.report.verdicts import verdict
from toposom.results import Result, Results


@dataclass(frozen=True)
class Score:
    """A motif, measured on one set. Its key is the motif's, and names any further set."""

    key: str
    motif: Motif
    result: Result
    details: str
    verdict: str
    reason: str
    """The criterion that decided the verdict, with its number."""

    @property
    def name(self) -> str:
        named = self.motif.analysis == "overlap"
        return f"{self.motif.name} ({self.result.topic.set})" if named else self.motif.name

    @property
    def figure(self) -> str:
        return with_interval(self.result)


def scorecard(results: Results) -> list[Score]:
    """Each motif on the first set that measures it, and an overlap with each localizer."""
    scores = []
    for motif in MOTIFS:
        topics = motif.topics(results)
        for topic in topics if motif.analysis == "overlap" else topics[:1]:
            others = {words: results.row(topic, name) for words, name in motif.details.items()}
            details = ", ".join(f"{w} {number(r.value, r.measure)}" for w, r in others.items() if r)
            key = motif.key if topic is topics[0] else f"{motif.key}_{topic.set}"
            result = results.row(topic, motif.measure)
            assert result is not None
            decided = verdict(motif.judge, results, topic)
            scores.append(Score(key, motif, result, details, decided.word, decided.reason))
    return scores


def verdicts_of(results: Results) -> dict[str, str]:
    """By motif, as run.json keeps them."""
    found = {score.key: score.verdict for score in scorecard(results)}
    return {motif.key: NOT_MEASURED for motif in MOTIFS} | found


def what_intervals_cover(named: Iterable[tuple[str, Result]]) -> str:
    """A sentence on what the intervals of some results, each with its name, are over."""
    names = defaultdict(list)
    for name, result in named:
        if result.interval_over:
            names[result.interval_over].append(name)
    if not names:
        return ""
    usual, *others = sorted(names, key=lambda over: -len(names[over]))
    exceptions = "".join(f"; for {listed(names[over])}, over {over}" for over in others)
    return f"Intervals are over {usual}{exceptions}."


def number(value: float | None, measure: str = "") -> str:
    """Two decimals, or what a p-value needs."""
    if value is None or value != value:
        return "null"
    if "p" in measure.split("_"):
        return f"{value:.3f}" if value >= 0.0005 else f"{value:.0e}"
    return str(value) if isinstance(value, int) else f"{value:z.2f}"


def with_interval(result: Result, digits: int | None = None) -> str:
    """`digits` are significant ones, for a number whose scale is unknown."""

    def shown(value: float | None, measure: str = "") -> str:
        is_scaled = digits and isinstance(value, float) and abs(value) < 10**digits
        return f"{value:z.{digits}g}" if is_scaled else number(value, measure)

    bounds = result.interval
    interval = f" [{', '.join(map(shown, bounds))}]" if bounds and None not in bounds else ""
    return shown(result.value, result.measure) + interval
