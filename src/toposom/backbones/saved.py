"""A backbone as a checkpoint records it, and the same backbone built again from that record."""

from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from toposom.backbones.backbone import Backbone, Tap
from toposom.backbones.factory import build_backbone
from toposom.backbones.spec import BackboneSpec
from toposom.errors import InputError


def describe_backbone(backbone: Backbone, tap: Tap) -> dict[str, Any]:
    """What a checkpoint needs to build the same backbone again, in plain values and tensors."""
    spec = replace(backbone.spec, preprocessing=asdict(backbone.preprocessing))
    if spec.weights is not None:
        spec = replace(spec, weights=str(Path(spec.weights).expanduser().absolute()))
    record = {
        "backbone": asdict(spec),
        "weights_digest": backbone.digest,
        "layer": tap.layer.name,
        "pool": tap.pool,
    }
    if spec.is_random:
        # A seed does not give the same weights on every machine and version of torch.
        record["backbone_state"] = {k: v.cpu() for k, v in backbone.network.state_dict().items()}
    return record


def restore_backbone(
    record: Mapping[str, Any], *, weights: str | Path | None = None
) -> tuple[Backbone, Tap]:
    """Undo `describe_backbone`. `weights` is the backbone's file, if it has moved."""
    try:
        spec, digest = BackboneSpec(**record["backbone"]), record["weights_digest"]
    except (KeyError, TypeError) as error:
        raise InputError(f"The checkpoint does not describe a backbone ({error}).") from error
    if weights is not None:
        backbone = build_backbone(replace(spec, weights=str(weights)))
    else:
        backbone = build_backbone(spec, record.get("backbone_state"))
    if backbone.digest != digest:
        raise InputError(
            f"The map was trained on other weights of {spec.name} (digest {digest[:12]}, "
            f"not {backbone.digest[:12]}). Set backbone.weights to the original file."
        )
    return backbone, backbone.tap(record["layer"], record["pool"])
