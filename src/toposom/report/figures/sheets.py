"""From the maps that a run stores to what the plots take."""

from collections.abc import Sequence

from toposom.arrays import Array
from toposom.plots.maps import PreferenceMap
from toposom.plots.raster import picture
from toposom.results import Results, Topic

MAX_PANELS = 24


def pictured(results: Results, stored: Array) -> Array:
    assert results.sheet is not None
    return picture(results.sheet, stored)


def map_of(results: Results, topic: Topic, name: str) -> Array:
    return pictured(results, results.array(topic, name))


def preference_map(
    results: Results, topic: Topic, title: str, names: Sequence[str]
) -> PreferenceMap:
    return PreferenceMap(title, names, *(map_of(results, topic, n) for n in ("preferred", "lead")))


def shown(value: float | None, form: str = ".2f") -> str:
    return "null" if value is None else format(value, form)
