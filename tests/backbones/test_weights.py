import argparse
import hashlib
import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pytest
import stand_ins
import torch
from hypothesis import given
from hypothesis import strategies as st
from safetensors.torch import save_file
from torchvision.models import SqueezeNet1_1_Weights

from toposom import InputError
from toposom.backbones.caffe import read_caffe_archive, read_caffemodel
from toposom.backbones.factory import build_backbone
from toposom.backbones.spec import BackboneSpec

SPEC = BackboneSpec("timm", "test_resnet", image_size=32)
OWN = build_backbone(replace(SPEC, pretrained=False, seed=7))
STATE = OWN.network.state_dict()
CAFFE = stand_ins.filled(stand_ins.layer("conv1", 4, 3, 2, 2) | stand_ins.layer("fc", 5, 6))


def prefixed(prefix):
    return {prefix + key: value for key, value in STATE.items()}


def load(content, **settings):
    torch.save(content, "own.pth")
    return build_backbone(replace(SPEC, weights="own.pth", **settings))


@pytest.mark.parametrize(
    "content",
    [
        STATE,
        {"state_dict": prefixed("module."), "epoch": 3},
        {"model": prefixed("_orig_mod."), "args": argparse.Namespace(rate=0.1)},
        {"state_dict": prefixed("model.backbone.") | {"loss.weight": torch.ones(3)}},
    ],
    ids=["bare", "DataParallel", "compiled", "Lightning"],
)
def test_a_users_checkpoint_in_any_container(content):
    assert load(content).digest == OWN.digest


def test_safetensors():
    save_file(STATE, "own.safetensors")
    assert build_backbone(replace(SPEC, weights="own.safetensors")).digest == OWN.digest


def test_two_copies_of_the_network_need_a_choice():
    both = {"student": {k: v * 2 for k, v in STATE.items()}, "teacher": STATE}
    with pytest.raises(InputError, match=r"'student\.', 'teacher\.'"):
        load(both)
    assert load(both, weights_prefix="teacher").digest == OWN.digest


def test_an_averaged_copy_beside_the_model_needs_a_choice():
    with pytest.raises(InputError, match="more than once"):
        load(STATE | {f"ema.{key}": value * 2 for key, value in STATE.items()})


def test_a_mismatch_names_the_keys():
    state = {key: value for key, value in STATE.items() if key != "bn1.bias"}
    state |= {"extra.weight": torch.ones(1), "fc.bias": torch.ones(7)}
    expected = r"Missing: bn1\.bias\. Unexpected: extra\.weight\. Of another shape: fc\.bias \(7,\)"
    with pytest.raises(InputError, match=expected):
        load(state)


def test_pickled_code_is_not_run():
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    with pytest.raises(InputError, match="never run"):
        load({"state_dict": STATE, "extra": Payload()})
    assert not Path("ran").exists()


def test_a_failed_download_says_where_to_put_the_file_and_that_works(server):
    spec = replace(SPEC, url=f"{server.url}/abc/download")
    with pytest.raises(InputError, match=f"{server.url}/abc/download") as refusal:
        build_backbone(spec)
    place = str(refusal.value).split("Save that file as ")[1].split(", or set")[0]
    torch.save(STATE, place)
    assert build_backbone(spec).digest == OWN.digest


def test_files_of_one_name_stay_apart_and_digests_are_checked(server):
    server.files["/a/download"] = stand_ins.saved(STATE)
    server.files["/b/download"] = stand_ins.saved(STATE | {"fc.bias": STATE["fc.bias"] + 1})
    a, b = (replace(SPEC, url=f"{server.url}/{name}/download") for name in "ab")
    assert build_backbone(a).digest == OWN.digest != build_backbone(b).digest
    with pytest.raises(InputError, match="SHA-256"):
        build_backbone(replace(a, sha256="0000000000"))


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_torchvisions_own_download_and_its_failure(server, monkeypatch, tmp_path):
    spec = BackboneSpec("torchvision", "squeezenet1_1", image_size=64)
    own = build_backbone(replace(spec, pretrained=False, seed=7))
    content = stand_ins.saved(own.network.state_dict())
    path = f"/squeezenet-{hashlib.sha256(content).hexdigest()[:8]}.pth"
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(SqueezeNet1_1_Weights.DEFAULT.value, "url", server.url + path)
    with pytest.raises(InputError, match=f"(?s){path}.*backbone.weights"):
        build_backbone(spec)
    server.files[path] = content
    assert build_backbone(spec).digest == own.digest


@pytest.mark.parametrize("old", [True, False])
def test_both_forms_of_caffemodel(old):
    torch.testing.assert_close(read_caffemodel(stand_ins.caffemodel(CAFFE, old)), CAFFE)


@given(place=st.floats(0, 1), flip=st.integers(0, 255))
def test_the_caffe_reader_refuses_cut_and_altered_archives(tmp_path_factory, place, flip):
    content = bytearray(stand_ins.caffe_archive(CAFFE, torch.ones(1, 3, 2, 2)))
    index = 10 + int(place * (len(content) - 11))  # Past gzip's header, which no checksum covers.
    content[index:] = bytes([content[index] ^ flip]) + content[index + 1 :] if flip else b""
    path = tmp_path_factory.mktemp("caffe") / "net.tar.gz"
    path.write_bytes(content)
    try:
        state = read_caffe_archive(path)
    except InputError as refusal:
        assert "not a whole Caffe archive" in str(refusal)
    else:  # A few bits of compressed data can change without changing what it says.
        assert flip
        torch.testing.assert_close(
            state, CAFFE | {"data.mean": torch.ones(1, 3, 2, 2)}, atol=0, rtol=0
        )


@given(st.integers(0, len(stand_ins.caffemodel(CAFFE, False)) - 1))
def test_a_cut_caffemodel_never_gives_all_layers(length):
    with suppress(InputError):
        assert set(read_caffemodel(stand_ins.caffemodel(CAFFE, False)[:length])) < set(CAFFE)
