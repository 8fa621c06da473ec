"""From the maps that a run stores to what the plots take."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

import numpy as np
from matplotlib.figure import Figure

from toposom.data.thumbnails import decoded, unpacked
from toposom.metrics.geometry import classical_mds
from toposom.plots.geometry import rdms_and_embeddings
from toposom.plots.maps import PreferenceMap
from toposom.plots.raster import picture
from toposom.plots.style import words
from toposom.results import Results, Topic
from toposom.utils.arrays import Array

MAX_PANELS = 12


def pictured(results: Results, stored: Array) -> Array:
    assert results.sheet is not None
    return picture(results.sheet, stored)


def map_of(results: Results, topic: Topic, name: str) -> Array:
    return pictured(results, results.array(topic, name))


def preference_map(
    results: Results, topic: Topic, title: str, names: Sequence[str]
) -> PreferenceMap:
    maps = (map_of(results, topic, name) for name in ("preferred", "lead"))
    return PreferenceMap(title, list(map(words, names)), *maps)


def conditions_of(results: Results, topic: Topic) -> list[str]:
    """A contrast's conditions in words. Without the labels, a preference map may name them."""
    images = results.sets.get(topic.set)
    if images and topic.contrast in images.contrasts:
        names = images.contrasts[topic.contrast].names
        if len(images.categories) == 2 and names[1] == f"not {topic.contrast}":
            names = sorted(images.categories, key=lambda name: name != topic.contrast)
    else:
        names = list(results.arrays.get(topic.key("conditions"), ("first", "second")))
    return [words(str(name)) for name in names]


def strongest(results: Results, topics: Sequence[Topic], most: int = MAX_PANELS) -> list[Topic]:
    """Those of the highest held-out d′, still in the run's order, so that all figures share it."""
    kept = set(sorted(topics, key=lambda t: -(results.value(t, "dprime_heldout") or 0))[:most])
    return [topic for topic in topics if topic in kept]


def omitted(shown: Sequence[Topic], every: Sequence[Topic]) -> str:
    """For a caption."""
    note = f" Of {len(every)} contrasts, these {len(shown)} have the highest held-out d′."
    return note if len(shown) < len(every) else ""


def rdm_figure(rdms: Mapping[str, Array], groups: Array, label: str) -> Callable[[], Figure]:
    embeddings = {title: classical_mds(rdm) for title, rdm in rdms.items()}
    return partial(rdms_and_embeddings, rdms, embeddings, groups, label)


def stored_pictures(results: Results, prefix: str) -> list[Array]:
    return [np.asarray(decoded(file)) for file in unpacked(results.arrays[f"{prefix}/webp"])]
