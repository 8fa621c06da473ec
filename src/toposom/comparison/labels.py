"""Short names for models, from the settings in which they differ."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile
from pathlib import PurePath

from toposom.errors import InputError, listed, require_choice

ABSENT = "–"
LONGEST = 36
_MEANINGLESS_ALONE = re.compile(r"[-+\d.e]+|true|false|\[.*\]")


def short_values(values: Sequence[str], names: Mapping[str, str]) -> dict[str, str]:
    """For each value, the user's name for it, or as little of it as tells it from the others."""
    short = {value: value for value in values}
    paths = {v: re.split(r"[/\\]", v) for v in short if re.search(r"[/\\]", v)}
    if paths:
        start, end = (_in_common([p[::way] for p in paths.values()]) for way in (1, -1))
        for value, parts in paths.items():
            short[value] = "/".join(parts[start : len(parts) - end] or parts[-1:])
        suffix = PurePath(next(iter(paths))).suffix
        if suffix[1:].isalpha():
            short |= {value: short[value].removesuffix(suffix) for value in paths}
    side = LONGEST // 2
    cut = {v: s if len(s) <= LONGEST else f"{s[:side]}…{s[-side:]}" for v, s in short.items()}
    if len(set(cut.values())) < len(cut):
        cut = {value: f"{text} #{place}" for place, (value, text) in enumerate(cut.items(), 1)}
    return {value: names.get(value, names.get(text, text)) for value, text in cut.items()}


def labels_of(rows: Sequence[Mapping[str, str]], names: Mapping[str, str]) -> list[str]:
    """For each row of settings, a label of those that tell the rows apart."""
    labels: list[tuple[str, ...]] = [() for _ in rows]
    told = labels
    for key in rows[0]:
        short = short_values([row[key] for row in rows], names)
        parts = [_part(key, short[row[key]], set(names.values())) for row in rows]
        further = [(*cells, row[key]) for cells, row in zip(told, rows, strict=True)]
        longer = [(*label, part) for label, part in zip(labels, parts, strict=True)]
        if len(set(further)) > len(set(told)):
            labels, told = longer, further
    texts = [", ".join(filter(None, label)) or "default" for label in labels]
    return [names.get(text, text) for text in texts]


def renamed(rows: Sequence[Mapping[str, str]], alone: str, names: Mapping[str, str]) -> list[str]:
    """As `labels_of`, with the user's `names` checked. A single row is called `alone`."""
    if len(rows) == 1:
        for old in names:
            require_choice("model for --label:", old, [alone])
        return [names.get(alone, alone)]
    known = labels_of(rows, {})
    for key in rows[0]:
        short = short_values([row[key] for row in rows], {})
        known += [*short.values(), *short]
    for old in names:
        require_choice("model or value for --label:", old, dict.fromkeys(known))
    labels = labels_of(rows, names)
    if twice := {label for label in labels if labels.count(label) > 1}:
        raise InputError(f"Two models would be called {listed(twice)}. Give --label other names.")
    return labels


def _in_common(paths: Sequence[Sequence[str]]) -> int:
    """How many first parts they share."""
    return len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*paths, strict=False))))


def _part(key: str, value: str, given: set[str]) -> str:
    if value == ABSENT or value in given:
        return value.removeprefix(ABSENT)
    if key.endswith((".digest", ".version")):
        return f"{key.rpartition('.')[0]} {value}"
    if _MEANINGLESS_ALONE.fullmatch(value):
        return f"{key.removeprefix('rule.').removeprefix('map.')}={value}"
    return value
