import pytest
import torch
from PIL import Image

from toposom import InputError
from toposom.backbones.factory import build_backbone
from toposom.backbones.preprocessing import Preprocessing
from toposom.backbones.spec import BackboneSpec
from toposom.cli import main


def untrained(library, name, size=None):
    backbone = build_backbone(BackboneSpec(library, name, pretrained=False, image_size=size))
    return backbone, torch.rand(3, 3, backbone.preprocessing.size, backbone.preprocessing.size)


def read(backbone, images, layer, pool="mean"):
    tap = backbone.tap(layer, pool)
    # With a later layer as well, the modules that work in place do run.
    found, _ = backbone(images, [tap, backbone.tap("penultimate")], normalize=False)
    assert found.shape[1:] == tap.shape
    return found


def test_a_convolution_is_read_before_its_in_place_relu_and_pooled_as_asked():
    backbone, images = untrained("torchvision", "resnet18", 64)
    expected = backbone.network.bn1(backbone.network.conv1(images))
    assert expected.min() < 0
    pooled = {"grid": expected, "flatten": expected.flatten(1), "mean": expected.mean((2, 3))}
    for pool, values in (pooled | {"max": expected.amax((2, 3))}).items():
        torch.testing.assert_close(read(backbone, images, "bn1", pool), values)


def test_a_module_that_runs_twice_is_named_by_call():
    backbone, images = untrained("torchvision", "resnet18", 64)
    second, block = (read(backbone, images, name) for name in ("layer1.0.relu:2", "layer1.0"))
    assert torch.equal(second, block)
    assert not torch.equal(read(backbone, images, "layer1.0.relu:1"), block)
    with pytest.raises(InputError, match=r"layer1\.0\.relu:1"):
        backbone.tap("layer1.0.relu")


def test_tokens_become_a_grid_without_class_and_register_tokens():
    backbone, images = untrained("timm", "vit_small_patch14_reg4_dinov2", 56)
    ((grid, extra),) = backbone.network.forward_intermediates(
        images, [3], return_prefix_tokens=True, intermediates_only=True
    )
    torch.testing.assert_close(read(backbone, images, "blocks.3", "grid"), grid)
    torch.testing.assert_close(read(backbone, images, "blocks.3"), grid.mean((2, 3)))
    torch.testing.assert_close(read(backbone, images, "blocks.3", "cls"), extra[:, 0])


def test_channels_last_layers_become_channels_first():
    backbone, images = untrained("timm", "swin_tiny_patch4_window7_224")
    (expected,) = backbone.network.forward_intermediates(images, [1], intermediates_only=True)
    torch.testing.assert_close(read(backbone, images, "layers.1", "grid"), expected)


@pytest.mark.parametrize(
    ("library", "name", "head"),
    [
        ("torchvision", "vit_b_32", "heads.head"),
        ("torchvision", "mobilenet_v3_small", "classifier.3"),
        ("timm", "convnext_atto", "head.fc"),
        ("timm", "test_vit", "head"),
    ],
)
def test_penultimate_is_what_the_classifier_sees(library, name, head):
    backbone, images = untrained(library, name)
    backbone.train()
    classifier = backbone.network.get_submodule(head)
    classifier.weight.normal_()
    found = classifier(read(backbone, images, "penultimate"))
    torch.testing.assert_close(found, backbone.network(images), atol=1e-3, rtol=1e-3)
    assert not any(parameter.requires_grad for parameter in backbone.parameters())


def test_stimuli_are_padded_and_never_cropped():
    shown = Preprocessing(size=8).stimulus(Image.new("RGB", (8, 4), "red"), (0, 0, 255))
    assert shown[0, :, 0].tolist() == [0, 0, 255, 255, 255, 255, 0, 0]
    assert shown[2, :, 7].tolist() == [255, 255, 0, 0, 0, 0, 255, 255]


def test_the_layers_command_lists_names_shapes_and_aliases(capsys):
    main(["layers", "alexnet"])
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert "features.0 64 × 55 × 55 conv1" in lines
    assert "classifier.5 4096 relu7, penultimate" in lines
    with pytest.raises(SystemExit, match="Did you mean resnet18"):
        main(["layers", "resnet81"])
