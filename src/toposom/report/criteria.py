"""A verdict, and the criteria from which it follows."""

from collections.abc import Iterable
from dataclasses import dataclass

REPLICATES, FALLS_SHORT, FAILS = "replicates", "falls short", "fails"
UNDEFINED, NOT_MEASURED = "undefined", "not measured"


@dataclass(frozen=True)
class Verdict:
    """Whether a sheet shows a motif.

    Attributes:
        word: Such as `replicates`, `falls short` or `fails`.
        reason: The criterion that decided it, with its number.
    """

    word: str
    reason: str


@dataclass(frozen=True)
class Criterion:
    """One number against its threshold. As text it reads "Moran's I is 0.37, below 0.5".

    Attributes:
        label: The number's name, in words.
        is_met: Whether the value is on the right side of the threshold.
        source: Where the threshold comes from, such as "the worst hemisphere's", if it is measured.
    """

    label: str
    value: float
    threshold: float
    is_met: bool
    source: str = ""

    def __str__(self) -> str:
        value, threshold = self.value, self.threshold
        side = "above" if value > threshold else "below" if value < threshold else "equal to"
        # Enough decimals to tell the two apart, and for a small p to differ from zero.
        gaps = [gap for gap in (abs(value - threshold), abs(value)) if gap]
        decimals = next((n for n in (2, 3, 4) if all(gap >= 0.9 * 10**-n for gap in gaps)), 5)
        limit = f"{self.source} {threshold:z.{decimals}f}" if self.source else f"{threshold:.3g}"
        return f"{self.label} is {value:z.{decimals}f}, {side} {limit}"


def at_least(label: str, value: float, threshold: float, source: str = "") -> Criterion:
    return Criterion(label, value, threshold, value >= threshold, source)


def above(label: str, value: float, threshold: float, source: str = "") -> Criterion:
    return Criterion(label, value, threshold, value > threshold, source)


def at_most(label: str, value: float, threshold: float, source: str = "") -> Criterion:
    return Criterion(label, value, threshold, value <= threshold, source)


def decide(shape: Iterable[Criterion], strength: Iterable[Criterion]) -> Verdict:
    """The verdict of the first criterion that is not met.

    Args:
        shape: Without any one of these, the motif fails.
        strength: Without any one of these, it has the right shape but falls short.

    Returns:
        If all are met, the motif replicates, and the reason is the first criterion of strength.
    """
    for criterion in shape:
        if not criterion.is_met:
            return Verdict(FAILS, str(criterion))
    met = []
    for criterion in strength:
        if not criterion.is_met:
            return Verdict(FALLS_SHORT, str(criterion))
        met.append(criterion)
    return Verdict(REPLICATES, str(met[0]))
