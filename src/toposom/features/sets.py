"""An image set's features: at hand, or still to be extracted."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import torch

from toposom.backbones.backbone import Backbone, Tap
from toposom.data.image_set import ImageSet
from toposom.features.extraction import Extractor, FeatureRequest
from toposom.utils.arrays import Array
from toposom.utils.parallel import Processes


@dataclass(frozen=True, eq=False)
class SetFeatures:
    """An image set, and what a model made of it.

    Attributes:
        features: (images, features) at the sheet's layer.
        grids: (images, channels, height, width) by layer, for a set that has brain data.
        grid_keys: The grids' keys in the cache, if they came from there.
    """

    images: ImageSet
    features: Array | None = None
    grids: Mapping[str, Array] = field(default_factory=dict)
    grid_keys: Mapping[str, str] = field(default_factory=dict)

    def extract(self, device: torch.device, processes: Processes) -> "SetFeatures":
        return self


@dataclass(frozen=True, eq=False)
class PendingFeatures:
    """SetFeatures that the cache or the backbone will give.

    Attributes:
        tap: The sheet's layer, if there is a sheet.
        grid_taps: By the name that the results will give the layer.
        other_taps: Read in the same pass, for the runs that follow.
        whole: Stimuli are shown whole; training photos take the backbone's own crop.
    """

    images: ImageSet
    extractor: Extractor
    tap: Tap | None
    grid_taps: Mapping[str, Tap] = field(default_factory=dict)
    other_taps: tuple[Tap, ...] = ()
    whole: bool = True
    normalize: bool = True

    @property
    def request(self) -> FeatureRequest:
        taps = filter(None, (self.tap, *self.other_taps, *self.grid_taps.values()))
        return FeatureRequest(self.images, tuple(dict.fromkeys(taps)), self.whole, self.normalize)

    def through(self, backbone: Backbone) -> "PendingFeatures":
        """The same, from other weights of the same network."""
        return replace(self, extractor=replace(self.extractor, backbone=backbone))

    def extract(self, device: torch.device, processes: Processes) -> SetFeatures:
        found = self.extractor.extract(self.request, device, processes)
        return SetFeatures(
            self.images,
            found[self.tap] if self.tap else None,
            {name: found[tap] for name, tap in self.grid_taps.items()},
            {name: self.extractor.entry(self.request, t).key for name, t in self.grid_taps.items()},
        )
