"""A weights file, against torchvision's own builder given the same file.

The files are mocks: random weights under the key names of the published ones.
"""

import re

import pytest
import torch
from torchvision import models
from torchvision.models import vision_transformer

from toposom.backbones.factory import build_backbone
from toposom.backbones.saved import describe_backbone, restore_backbone
from toposom.backbones.spec import BackboneSpec
from toposom.backbones.weights import weights_digest


def random_state(name, **options):
    torch.manual_seed(0)
    state = models.get_model(name, **options).state_dict()
    for tensor in state.values():
        if tensor.ndim > 1:
            torch.nn.init.kaiming_normal_(tensor)
    return state


def torchvisions_own(name, state, monkeypatch):
    monkeypatch.setattr(models.WeightsEnum, "get_state_dict", lambda *_, **__: dict(state))
    model, _, version = name.partition(".")
    return models.get_model(model, weights=version or "DEFAULT").eval()


def from_file(name, state, size=None):
    torch.save(state, "weights.pth")
    return build_backbone(BackboneSpec("torchvision", name, weights="weights.pth", image_size=size))


def assert_same_outputs(backbone, network):
    images = torch.rand(2, 3, backbone.preprocessing.size, backbone.preprocessing.size)
    (found,) = backbone(images, [backbone.tap("output")], normalize=False)
    expected = network(images)
    assert (found - expected).norm() < 1e-4 * expected.norm()
    assert (found[0] - found[1]).norm() > 1e-3 * expected.norm()


@pytest.mark.parametrize("with_heads", [True, False])
@pytest.mark.parametrize("name", ["googlenet", "inception_v3"])
def test_a_file_may_have_or_lack_the_auxiliary_heads(name, with_heads, monkeypatch):
    state = random_state(name, init_weights=False)
    network = torchvisions_own(name, state, monkeypatch)
    kept = {key: value for key, value in state.items() if with_heads or "aux" not in key.lower()}
    backbone = from_file(name, kept, 80)
    assert_same_outputs(backbone, network)
    if with_heads:  # So a map that was fitted with the download opens with the file.
        assert backbone.digest == weights_digest(network)


def test_a_saved_map_whose_digest_covers_googlenets_heads_opens():
    state = random_state("googlenet", init_weights=False)
    backbone = from_file("googlenet", state, 32)
    record = describe_backbone(backbone, backbone.tap("penultimate"))
    whole = models.googlenet(init_weights=False)
    whole.load_state_dict(state)
    record["weights_digest"] = weights_digest(whole)
    assert restore_backbone(record)[0].digest == record["weights_digest"]


def test_densenets_older_key_names(monkeypatch):
    state = {
        re.sub(r"(denselayer\d+\.(?:norm|conv))([12])", r"\1.\2", key): value
        for key, value in random_state("densenet121").items()
        if not key.endswith("num_batches_tracked")
    }
    assert "features.denseblock1.denselayer1.norm.1.weight" in state
    network = torchvisions_own("densenet121", state, monkeypatch)
    assert_same_outputs(from_file("densenet121", state, 32), network)


@pytest.mark.parametrize(
    ("version", "size", "older_names"),
    [("IMAGENET1K_SWAG_E2E_V1", 384, False), ("IMAGENET1K_V1", 224, True)],
)
def test_a_vit_has_its_versions_image_size_and_key_names(version, size, older_names, monkeypatch):
    whole = vision_transformer.VisionTransformer
    small = {"num_layers": 1, "hidden_dim": 24, "mlp_dim": 24}  # To keep the test fast.
    monkeypatch.setattr(vision_transformer, "VisionTransformer", lambda **o: whole(**o | small))
    state = random_state("vit_b_16", image_size=size)
    if older_names:
        state = {
            key.replace("mlp.0", "mlp.linear_1").replace("mlp.3", "mlp.linear_2"): value
            for key, value in state.items()
        }
    backbone = from_file(f"vit_b_16.{version}", state)
    assert backbone.preprocessing.size == size
    assert_same_outputs(backbone, torchvisions_own(f"vit_b_16.{version}", state, monkeypatch))
