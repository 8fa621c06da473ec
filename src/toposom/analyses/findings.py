"""What an analysis returns."""

from dataclasses import dataclass, field
from math import isfinite

from toposom.arrays import Array
from toposom.metrics.inference import Estimate
from toposom.plots.canvas import Plot


class Skipped(Exception):
    """The run lacks what an analysis needs. The message says what, in one line."""


@dataclass
class Findings:
    numbers: dict[str, float | None] = field(default_factory=dict)
    undefined: dict[str, str] = field(default_factory=dict)
    """Why each number that is None has no value."""
    arrays: dict[str, Array] = field(default_factory=dict)
    plots: list[Plot] = field(default_factory=list)

    def add(self, key: str, value: float | Estimate, otherwise: str = "it is undefined") -> None:
        """An Estimate also adds KEY_low and KEY_high. `otherwise` is the reason for a NaN."""
        if isinstance(value, Estimate):
            self.add(key, value.value, otherwise)
            reason = (
                "too few resamples or subjects define it" if isfinite(value.value) else otherwise
            )
            self.add(f"{key}_low", value.low, reason)
            self.add(f"{key}_high", value.high, reason)
        elif isfinite(value):
            self.numbers[key] = value if isinstance(value, int) else float(value)
        else:
            self.numbers[key] = None
            self.undefined[key] = otherwise
