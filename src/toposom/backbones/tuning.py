"""Copies of a backbone: one whose `trainable` blocks learn, and a frozen one of what it learned."""

from collections.abc import Mapping

import torch

from toposom.backbones.backbone import Backbone, Tap
from toposom.backbones.factory import build_backbone
from toposom.backbones.probes import probe_images
from toposom.backbones.weights import tensors_of
from toposom.errors import InputError, listed, require_choice


def trainable_copy(frozen: Backbone) -> Backbone:
    """It still runs as in evaluation: without dropout, and with its batch statistics fixed."""
    backbone = _copy(frozen)
    modules = {
        name: submodule
        for name, submodule in backbone.network.named_modules()
        if [*submodule.parameters()]
    }
    for name in frozen.spec.trainable:
        require_choice("block in backbone.trainable:", name, sorted(modules, key=len)[1:])
        for parameter in modules[name].parameters():
            parameter.requires_grad_()
    backbone.origin, backbone.tuned_from = frozen.origin, frozen.digest
    return backbone.to(memory_format=backbone.memory_format)


def tuned_copy(trained: Backbone) -> Backbone:
    """Of a `trainable_copy`, with the digest of its present weights."""
    backbone = _copy(trained)
    backbone.origin = f"{trained.origin}, then fine-tuned in {listed(trained.spec.trainable)}"
    backbone.tuned_from = trained.tuned_from
    return backbone


@torch.enable_grad()
def require_reach(backbone: Backbone, taps: Mapping[str, Tap], task: Tap) -> None:
    """Refuses a map's layer that no trainable block leads to, and a block that leads nowhere."""
    images = probe_images(2, backbone.preprocessing.size).float()
    *found, outputs = backbone(images, [*taps.values(), task])
    if fixed := [
        name for name, features in zip(taps, found, strict=True) if not features.requires_grad
    ]:
        raise InputError(
            f"No block of backbone.trainable comes before layer {listed(fixed)}, so its map could "
            "train nothing. Choose a later layer, or earlier blocks."
        )
    torch.stack([output.sum() for output in (*found, outputs)]).sum().backward()
    for name in backbone.spec.trainable:
        if all(
            parameter.grad is None
            for parameter in backbone.network.get_submodule(name).parameters()
        ):
            raise InputError(f"No loss depends on {name}. Take it out of backbone.trainable.")
    backbone.zero_grad()


def _copy(backbone: Backbone) -> Backbone:
    module = backbone.network if backbone.spec.library == "module" else None
    state = {name: tensor.cpu() for name, tensor in tensors_of(backbone.network).items()}
    return build_backbone(backbone.spec, state, module)
