"""A network with `pretrained=false`, as a control."""

from itertools import pairwise

import pytest
import timm
import torch
import torchvision
from torch.nn import functional

from toposom.backbones.factory import build_backbone
from toposom.backbones.saved import describe_backbone, restore_backbone
from toposom.backbones.spec import BackboneSpec
from toposom.experiment.config.presets import backbone_spec

NOISE = torch.rand(4, 3, 6, 6, generator=torch.Generator().manual_seed(0))


def untrained(library, name, size=64):
    return build_backbone(BackboneSpec(library, name, pretrained=False, image_size=size))


def block_outputs(backbone):
    images = functional.interpolate(NOISE, backbone.preprocessing.size)
    return backbone(images, [backbone.tap(name, "flatten") for name in backbone.blocks()])


def test_the_control_is_resnet18_without_the_zeros_in_its_branches():
    control = build_backbone(backbone_spec("untrained", ["backbone.image_size=64"]))
    torch.manual_seed(0)
    expected = timm.create_model("resnet18", zero_init_last=False)
    torch.testing.assert_close(control.network.state_dict(), expected.state_dict(), atol=0, rtol=0)


@pytest.mark.parametrize(
    ("library", "name", "size"),
    [
        ("timm", "resnet18", 64),  # The last batch normalization of a block starts at 0.
        ("timm", "resnet50_clip", 64),
        ("timm", "convnext_atto", 64),  # LayerScale starts at 1e-6.
        ("torchvision", "convnext_tiny", 64),
        ("timm", "vit_small_patch14_dinov2", 56),
        ("timm", "nf_resnet26", 64),  # A convolution's gain starts at 0.
        ("timm", "swinv2_tiny_window8_256", 64),  # A LayerNorm starts at 0.
    ],
)
def test_every_block_changes_its_input(library, name, size):
    *blocks, penultimate = block_outputs(untrained(library, name, size))
    changes = [(b - a).norm() / a.norm() for a, b in pairwise(blocks) if a.shape == b.shape]
    assert min(changes) > 0.005
    assert penultimate.std(0).norm() > 0.01 * penultimate.mean(0).norm()


def test_a_projection_that_starts_near_zero_mixes_the_tokens():
    backbone = untrained("timm", "gmlp_ti16_224")
    images = functional.interpolate(NOISE, 64)
    taps = [backbone.tap(name, "flatten") for name in ("blocks.0.mlp_channels.gate.proj", "head")]
    assert all(values.std(0).mean() > 0.01 for values in backbone(images, taps))


@pytest.mark.parametrize(
    ("library", "name"),
    [
        ("torchvision", "efficientnet_b0"),
        ("torchvision", "mobilenet_v3_small"),
        ("torchvision", "resnet101"),
        ("timm", "efficientnet_b0"),
    ],
)
def test_activations_neither_vanish_nor_explode(library, name):
    for values in block_outputs(untrained(library, name)):
        assert 1e-4 < values.std(0).mean() < 10
        assert values.norm(dim=1).max() < 10 * values.norm(dim=1).min()


def test_a_network_that_needs_no_change_keeps_its_librarys_weights():
    found = untrained("torchvision", "resnet18").network.state_dict()
    torch.manual_seed(0)
    torch.testing.assert_close(found, torchvision.models.resnet18().state_dict(), atol=0, rtol=0)


def test_weights_from_a_file_or_a_saved_map_keep_their_zeros():
    state = timm.create_model("test_resnet").state_dict()
    torch.save(state, "zeros.pth")
    spec = BackboneSpec("timm", "test_resnet", pretrained=False, image_size=32)
    earlier = build_backbone(spec, state)
    restored, _ = restore_backbone(describe_backbone(earlier, earlier.tap("penultimate")))
    from_file = build_backbone(BackboneSpec("timm", "test_resnet", False, weights="zeros.pth"))
    assert not state["layer1.0.bn2.weight"].any()
    for backbone in (restored, from_file):
        torch.testing.assert_close(backbone.network.state_dict(), state, atol=0, rtol=0)
