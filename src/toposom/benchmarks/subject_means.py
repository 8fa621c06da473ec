"""Scores that are means over subjects, kept so that they can be halved without the brain data."""

import numpy as np

from toposom.analyses.findings import TopicFindings
from toposom.metrics.halves import HalfScores
from toposom.metrics.image_effects import mean_over_subjects
from toposom.results import IMAGES_AND_SUBJECTS, Results, Topic
from toposom.utils.arrays import Array


def add_subject_mean(
    about: TopicFindings,
    measure: str,
    values: Array,
    image_effects: Array,
    otherwise: str,
    largest: float = 1,
) -> None:
    """Adds the mean of the subjects' values, and keeps what a comparison needs to test it.

    Args:
        about: The topic.
        measure: The number's name.
        values: (subjects,).
        image_effects: (k, subjects).
        otherwise: The reason that is recorded if the mean is undefined.
        largest: The measure lies within ± this, and so does its interval.
    """
    estimate = mean_over_subjects(values, image_effects).within(-largest, largest)
    about.add(measure, estimate, otherwise, IMAGES_AND_SUBJECTS)
    about.keep(**{measure: values, f"{measure}_image_effects": image_effects.astype(np.float32)})


def subject_halves(results: Results, topic: Topic, measure: str) -> HalfScores | None:
    """The halves of what `add_subject_mean` kept. Without image effects, of the subjects alone."""
    values = results.arrays.get(topic.key(measure), np.empty(0))
    if values.ndim != 1 or len(values) < 2:
        return None
    return HalfScores.of_subjects(values, results.arrays.get(topic.key(f"{measure}_image_effects")))
