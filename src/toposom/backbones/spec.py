"""Everything that identifies a backbone, in plain values that a checkpoint can hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class BackboneSpec:
    """The keys of a backbone's YAML, which docs/backbones.md describes."""

    library: str
    name: str
    pretrained: bool = True
    weights: str | None = None
    weights_prefix: str | None = None
    url: str | None = None
    sha256: str | None = None
    num_classes: int | None = None
    image_size: int | None = None
    preprocessing: Mapping[str, Any] = field(default_factory=dict)
    aliases: Mapping[str, str] = field(default_factory=dict)
    spatial_layers: Sequence[str] = ()
    seed: int = 0

    @property
    def is_random(self) -> bool:
        return not self.pretrained and self.weights is None
