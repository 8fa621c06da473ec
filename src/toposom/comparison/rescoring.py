"""A run's scores again on halves of its images and subjects, from what its folder keeps."""

from collections.abc import Callable, Hashable, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np

from toposom.comparison.inference import SPLITS, Halved, halves
from toposom.data.brain.cortex import DOMAINS, category_masks
from toposom.metrics import layout
from toposom.metrics.categories import category_rdm, subject_rhos
from toposom.metrics.heldout import MIN_FOR_SPLITS, hedges
from toposom.metrics.moments import Discriminability
from toposom.metrics.overlap import roc_area
from toposom.metrics.preference import correlation, mean_difference
from toposom.report.run import Run
from toposom.results import Topic
from toposom.sheet import Sheet
from toposom.utils.arrays import Array

_SUBJECTS, _LOCALIZER, _ZONES, _SIGNS = 1, 100, 200, 300  # Streams of random halves.
_HUMAN = "human_shares", "human_separations", "hemisphere_subjects", "human_rdms"


class _TooFew(Exception):
    """A condition cannot be halved."""


class Rescoring:
    """Reads each of a run's sets once. `shared` keeps what other runs can use too."""

    def __init__(self, run: Run, shared: dict[Hashable, Any]) -> None:
        self.run, self.found, self.shared = run, run.found, shared
        self.responses = cache(lambda name: self.found.responses[name][:, self.sheet.live])
        self.prepared = cache(lambda name: Discriminability(self.responses(name)))
        self.dprimes = cache(self._dprimes)

    def __call__(self, topic: Topic, measure: str) -> Halved | None:
        """None if the run keeps too little for it."""
        on_images: dict[str, Callable[[Topic], Halved]] = {
            "layout_error": self._layout,
            "geometry_rho": self._geometry,
            "dprime_heldout": self._dprime,
            "map_r": self._texforms,
            "auc": self._overlap,
        }
        if measure in on_images:
            try:
                return on_images[measure](topic) if topic.set in self.found.responses else None
            except _TooFew:
                return None
        values = self.found.arrays.get(topic.key(measure), np.empty(0))
        if values.ndim != 1 or len(values) < 2:
            return None
        return self._of_subjects(topic, values, topic.key(f"{measure}_image_effects"))

    @cached_property
    def sheet(self) -> Sheet:
        sheet = self.found.sheet
        assert sheet is not None
        return _grid(sheet.shape) if sheet.shape and sheet.live.all() else sheet

    def _of_subjects(self, topic: Topic, values: Array, effects_key: str) -> Halved:
        """A mean over subjects. Its image effects, with random signs, stand for halved images."""
        people = halves(len(values), _SUBJECTS)
        if effects_key not in self.found.arrays:  # Runs before format 3 stored none.
            return self._halved(topic, people @ values, [], len(values))
        effects = self.found.arrays[effects_key]
        shifts = np.random.default_rng(_SIGNS).choice([-1, 1], (SPLITS, len(effects))) @ effects
        scores = np.stack([values + shifts, values - shifts], 1) @ people.mT
        basis = self.run.record.digests.get(f"stimuli.{topic.set}"), effects.shape
        return Halved(np.stack([scores] * 3), len(effects) - 1, len(values) - 1, basis)

    def _dprimes(self, name: str, contrast: str) -> Array:
        """(SPLITS × 2, units)."""
        weights = _image_halves(self._masks(name, contrast))
        return self.prepared(name).dprimes(*weights) * hedges(*weights.sum(-1))[:, None]

    def _dprime(self, topic: Topic) -> Halved:
        """The unit is chosen with the layer, and its d′ there is what chooses."""
        masks = self._masks(topic.set, topic.contrast)
        maps = self.dprimes(topic.set, topic.contrast).reshape(SPLITS, 2, -1)
        units = np.where(np.isnan(maps), -np.inf, maps).argmax(-1, keepdims=True)
        # The variance is that of another split's unit: choosing in this one would hide some.
        picks = units, units[:, ::-1], np.roll(units[:, [0, 0]], 1, 0)
        return self._halved(
            topic, np.array([np.take_along_axis(maps, u, -1) for u in picks]), masks
        )

    def _texforms(self, topic: Topic) -> Halved:
        """A texform falls in its original's half, since both have one place in their condition."""
        settings = self.run.record.config["analyses"].values()
        (copy, *_) = (
            each["contrasts"][topic.contrast]
            for each in settings
            if each["_target_"].endswith(".texforms") and each["stimuli"] == topic.set
        )
        sides = [self._masks(topic.set, name) for name in (topic.contrast, copy)]
        maps = (mean_difference(self.responses(topic.set), *_image_halves(m)) for m in sides)
        return self._halved(topic, correlation(*maps), [*sides[0], *sides[1]])

    def _overlap(self, topic: Topic) -> Halved:
        masks, zones = self._masks(topic.set, topic.contrast), self._masks(topic.source, "animacy")
        scores = self.dprimes(topic.set, topic.contrast)
        lead = mean_difference(self.responses(topic.source), *_image_halves(zones, _ZONES))
        zone = lead > 0 if topic.contrast == "faces" else lead < 0
        return self._halved(topic, roc_area(scores, zone), [*masks, *zones])

    def _layout(self, topic: Topic) -> Halved:
        cortex = self._cortex(topic)
        masks, shares = cortex["masks"], cortex["human_shares"].mean(0)
        contrasts = [self.found.sets[topic.set].contrast(name).pair for name in DOMAINS]
        weights = _image_halves(masks).sum(0)
        responses = self.responses(topic.set)
        regions = layout.selective_regions(responses, contrasts, shares, weights, self.sheet)
        found = layout.separations(regions, self.sheet).reshape(SPLITS, 2, 1, -1)
        people, person = np.unique(cortex["hemisphere_subjects"], return_inverse=True)
        panels = halves(len(people), _SUBJECTS)[..., person]
        means = panels @ cortex["human_separations"] / panels.sum(-1, keepdims=True)
        return self._halved(topic, layout.layout_error(found, means[:, None]), masks, len(people))

    def _geometry(self, topic: Topic) -> Halved:
        masks, human = self._cortex(topic)["masks"], self._cortex(topic)["human_rdms"]
        rdms = category_rdm(self.responses(topic.set), _image_halves(masks).swapaxes(0, 1))
        rhos = subject_rhos(rdms, human).reshape(SPLITS, 2, -1)
        return self._halved(topic, rhos @ halves(len(human), _SUBJECTS).mT, masks, len(human))

    def _masks(self, name: str, contrast: str) -> list[Array]:
        return self.found.sets[name].contrast(contrast).masks

    def _cortex(self, topic: Topic) -> dict[str, Any]:
        """The categories' masks and the human data, which most runs have in common."""
        digests = self.run.record.digests
        if (key := (digests.get("code"), digests.get(f"stimuli.{topic.set}"))) not in self.shared:
            masks = category_masks(self.found.sets[topic.set].labels)
            stored = {name: self.found.array(topic, name) for name in _HUMAN}
            self.shared[key] = stored | {"masks": list(masks.values())}
        return self.shared[key]

    def _halved(
        self, topic: Topic, scores: Array, masks: Sequence[Array], people: int = 0
    ) -> Halved:
        shaped = scores.reshape(-1, SPLITS, 2 if masks else 1, 2 if people else 1)
        digests = [self.run.record.digests.get(f"stimuli.{n}") for n in (topic.set, topic.source)]
        basis = *digests, b"".join(mask.tobytes() for mask in masks), people
        images = 2 * (min(int(mask.sum()) for mask in masks) - 1) if masks else 0
        return Halved(np.broadcast_to(shaped, (3, SPLITS, 2, 2)), images, max(people - 1, 0), basis)


def _image_halves(masks: Sequence[Array], stream: int = _LOCALIZER) -> Array:
    """(conditions, SPLITS × 2, images): whether each image of a condition is in each half."""
    weights = np.zeros((len(masks), SPLITS * 2, len(masks[0])))
    for place, mask in enumerate(masks):
        if (count := int(mask.sum())) < MIN_FOR_SPLITS:
            raise _TooFew
        weights[place][:, mask] = halves(count, stream + place).reshape(-1, count) > 0
    return weights


@cache
def _grid(shape: tuple[int, int]) -> Sheet:
    """One for all runs, so that its distances are worked out once."""
    return Sheet.grid(*shape)
