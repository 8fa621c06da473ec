"""Rows and columns of totals or means, as a spreadsheet adds them along a table's edge."""

import re
from collections.abc import Sequence

import numpy as np

from toposom.errors import InputError
from toposom.utils.arrays import Array

_SUMMARY_NAME = re.compile(
    r"(?i)((grand|group|row|col|column)[\W_]*)?"
    r"(totals?|sums?|means?|average|avg|all|median|sd|std|stdev|sem|min|max)\W*"
)
_NUMBERED_NAME = re.compile(r"(?i)^(?!unnamed|var\d|[vx]\d)\D*[a-z]\D*\d")
"""Such as sub-07, which names data. The names that pandas, MATLAB and R make up say nothing."""
TOLERANCE = 0.05
"""Of the spread among the other rows. It allows for numbers that were rounded."""


def data_rows(values: Array, names: Sequence[str], across: Sequence[str], what: str) -> list[int]:
    """The places of a table's rows that hold data. Transpose the table to ask about its columns.

    A row is left out if both its name and its numbers show it to be the sum or the mean of the
    others. If only one of the two does, the table is refused.

    Args:
        values: (rows, columns).
        names: Each row's name, or none.
        across: Each column's name, or none.
        what: "row" or "column", for messages.
    """
    places = list(range(len(values)))
    is_square = len(values) == len(values.T)
    if is_square and not np.diagonal(values).any():
        return places  # An RDM, even if one of its stimuli is the word "mean".
    named = [place for place, name in enumerate(names) if _SUMMARY_NAME.fullmatch(name)]
    others = [place for place in places if place not in named]
    # Where a row of totals meets a column of totals, the cell follows no one rule.
    compared = values[:, :-1] if is_square else values
    totals = [place for place in named if _summarizes(compared[place], compared[others])]
    kept = [place for place in places if place not in totals]
    if kept[-1] in named and names[kept[-1]] not in across:
        raise InputError(
            f"its {what} {names[kept[-1]]!r} seems to summarize the others. "
            f"Remove that {what}, or rename it if it holds data."
        )
    for end, place, rest in (("first", kept[0], kept[1:]), ("last", kept[-1], kept[:-1])):
        is_data = bool(names) and _NUMBERED_NAME.match(names[place])
        if not is_data and _summarizes(compared[place], compared[rest]):
            raise InputError(
                f"its {end} {what} of numbers is the sum or the mean of the others. Remove it."
            )
    return kept


def _summarizes(row: Array, others: Array) -> bool:
    """Whether a row is the sum or the mean of the others, in which blanks count for nothing."""
    used = np.isfinite(row) & np.isfinite(others).any(0)
    if len(others) < 2 or used.sum() < 3:
        return False
    row, others = row[used], np.ma.masked_invalid(others[:, used])
    sums, tolerance = others.sum(0), TOLERANCE * others.std(0).mean()
    # A mean may leave out blank cells, or the zeros of an RDM's diagonal.
    means = (sums / len(others), others.mean(0), sums / (len(others) - 1))
    is_sum = np.abs(row - sums).max() < tolerance * np.sqrt(len(others))
    return bool(is_sum or any(np.abs(row - mean).max() < tolerance for mean in means))
