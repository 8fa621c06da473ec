"""The three sentences that open a run's report."""

from collections.abc import Iterator, Sequence

from toposom.analyses.analysis import Sentence
from toposom.analyses.tables import with_interval
from toposom.benchmarks import built_in, own_rows
from toposom.errors import listed
from toposom.plots.style import words
from toposom.results import FAILS, FALLS_SHORT, REPLICATES, Results


def headline(results: Results) -> list[str]:
    """The three most telling that the results allow. The user's own questions come first."""
    found = [sentence for analysis in built_in() for sentence in analysis.sentences(results)]
    if rows := own_rows(results):
        numbers = (f"{row.key} = {with_interval(row, digits=3)}" for row in rows)
        found.append((20, f"Your own analyses give {listed(numbers, 3)}."))
    found += _motifs(results)
    if results.sets:
        count, names = sum(map(len, results.sets.values())), listed(map(words, results.sets))
        found.append((100, f"The run measured {count:,} images ({names})."))
    return [text for _, text in sorted(found, key=lambda sentence: sentence[0])[:3]]


def _motifs(results: Results) -> Iterator[Sentence]:
    def having(level: str) -> list[str]:
        judged = ((s.phrase, s.verdict) for s in results.scorecard if s.phrase and s.verdict)
        return [phrase for phrase, verdict in judged if level in (verdict.word, verdict.level)]

    found, weak, absent = map(having, (REPLICATES, FALLS_SHORT, FAILS))
    if found:
        yield 30, f"Like the ventral stream, this sheet has {_joined(found)}."
    lacks = [f"only weakly shows {_joined(weak)}"] if weak else []
    lacks += [f"does not show {_joined(absent, 'or')}"] if absent else []
    if lacks:
        yield 30, f"{'It' if found else 'This sheet'} {'; it '.join(lacks)}."


def _joined(phrases: Sequence[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(phrases[:-1]), phrases[-1]]))
