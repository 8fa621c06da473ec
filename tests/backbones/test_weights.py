import argparse
import hashlib
import http
import logging
import os
from collections import defaultdict, deque
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import stand_ins
import torch
from huggingface_hub import constants
from hypothesis import given
from hypothesis import strategies as st
from omegaconf import OmegaConf
from safetensors.torch import save_file
from torchvision.models import SqueezeNet1_1_Weights

from toposom import InputError
from toposom.backbones.caffe import read_caffe_archive, read_caffemodel
from toposom.backbones.factory import build_backbone
from toposom.backbones.spec import BackboneSpec

SPEC = BackboneSpec("timm", "test_resnet", image_size=32)
OWN = build_backbone(replace(SPEC, pretrained=False, seed=7))
STATE = OWN.network.state_dict()
DOUBLED = {key: value * 2 for key, value in STATE.items()}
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
    both = {"student": DOUBLED, "teacher": STATE}
    with pytest.raises(InputError, match=r"'student\.', 'teacher\.'"):
        load(both)
    assert load(both, weights_prefix="teacher").digest == OWN.digest


def test_an_averaged_copy_beside_the_model_needs_a_choice():
    both = STATE | {f"ema.{key}": value for key, value in DOUBLED.items()}
    with pytest.raises(InputError, match="more than once"):
        load(both)
    plain, averaged = (load({"state_dict": both}, weights_prefix=p).digest for p in ("", "ema"))
    assert plain == OWN.digest != averaged


def test_a_mismatch_names_the_keys():
    state = {key: value for key, value in STATE.items() if key != "bn1.bias"}
    state |= {"extra.weight": torch.ones(1), "fc.bias": torch.ones(7)}
    expected = r"Missing: bn1\.bias\. Unexpected: extra\.weight\. Of another shape: fc\.bias \(7,\)"
    with pytest.raises(InputError, match=expected):
        load(state)


@pytest.mark.parametrize(
    "options",
    [{}, {"_use_new_zipfile_serialization": False}, {"pickle_protocol": 4}],
    ids=["zip", "legacy", "protocol 4"],
)
def test_foreign_objects_are_passed_over_and_their_code_is_not_run(options):
    class Payload:
        def __reduce__(self):
            return os.mkdir, ("ran",)

    settings = {
        "config": OmegaConf.create({"rates": [0.1, 0.2], "nested": {"a": None}}),
        "args": argparse.Namespace(out=Path("runs"), device=torch.device("cpu")),
        "best": np.float64(0.7),
        "history": [np.arange(3), deque([1]), {1, 2}, http.HTTPStatus.OK, Payload()],
        np.int64(3): defaultdict(list, a=[1]),
    }
    state = prefixed("model.") | {"model.fc.bias": torch.nn.Parameter(STATE["fc.bias"])}
    torch.save({"hyper_parameters": settings, "state_dict": state}, "own.pth.tar", **options)
    assert build_backbone(replace(SPEC, weights="own.pth.tar")).digest == OWN.digest
    assert not Path("ran").exists()


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_a_whole_pickled_model_and_torchscript_are_refused(monkeypatch):
    with pytest.raises(InputError, match="never run"):
        load(OWN.network)
    torch.jit.script(torch.nn.Linear(2, 2)).save("script.pt")
    monkeypatch.setattr(torch.jit, "load", lambda *given, **named: Path("ran").touch())
    with pytest.raises(InputError, match="TorchScript"):
        build_backbone(replace(SPEC, weights="script.pt"))
    assert not Path("ran").exists()


def test_the_origin_names_the_copy_that_was_taken_and_each_can_be_reached():
    content = {"state_dict": DOUBLED, "state_dict_ema": STATE, "epoch": 3}
    for prefix in ("state_dict_ema", "ema"):
        averaged = load(content, weights_prefix=prefix)
        assert averaged.digest == OWN.digest
        assert averaged.origin == "own.pth, under 'state_dict_ema.' (it also holds 'state_dict.')"
    usual = load(content)
    assert usual.origin == "own.pth, under 'state_dict.' (it also holds 'state_dict_ema.')"
    assert usual.digest == load(content, weights_prefix="state_dict").digest != OWN.digest
    with pytest.raises(InputError, match=r"'teacher'.*'state_dict\.', 'state_dict_ema\.'"):
        load(content, weights_prefix="teacher")
    content["state_dict"] = {key: value for key, value in STATE.items() if key != "fc.bias"}
    with pytest.raises(InputError, match="Missing"):  # The other copy does not stand in.
        load(content)
    assert (load(STATE).origin, OWN.origin) == ("own.pth", "untrained, seed 7")


@pytest.mark.parametrize("library", ["timm", "torchvision"])
def test_mocos_projection_head_is_passed_over_only_if_there_is_to_be_no_classifier(library):
    spec = BackboneSpec(library, "resnet18", pretrained=False, num_classes=0, image_size=32)
    trunk = build_backbone(replace(spec, seed=1))
    head = stand_ins.filled(stand_ins.layer("fc.0", 512, 512) | stand_ins.layer("fc.2", 128, 512))
    query = {f"module.encoder_q.{k}": v for k, v in (trunk.network.state_dict() | head).items()}
    torch.save({"state_dict": query | {"module.queue": torch.ones(128, 9)}}, "moco.pth")
    assert build_backbone(replace(spec, weights="moco.pth")).digest == trunk.digest
    with pytest.raises(InputError, match=r"(?s)Missing: fc\.bias.*num_classes"):
        build_backbone(replace(spec, weights="moco.pth", num_classes=None))


def test_dinos_teacher_is_found_under_its_wrapper():
    head = {"head.mlp.0.weight": torch.ones(4, 4)}
    student = {f"module.backbone.{key}": value for key, value in DOUBLED.items()}
    content = {"student": student | head, "teacher": prefixed("backbone.") | head}
    assert load(content, weights_prefix="teacher").digest == OWN.digest
    assert load(content, weights_prefix="student").digest != OWN.digest
    del content["teacher"]["backbone.bn1.bias"]
    with pytest.raises(InputError, match=r"Missing: bn1\.bias"):
        load(content, weights_prefix="teacher")


def test_a_page_that_a_mock_server_gives_in_place_of_the_weights_is_not_kept(server):
    spec = replace(SPEC, url=f"{server.url}/download")
    server.files["/download"] = b"<!DOCTYPE html><html>Please sign in</html>"
    with pytest.raises(InputError) as refusal:
        build_backbone(spec)
    server.files["/download"] = stand_ins.saved(STATE)
    backbone = build_backbone(spec)
    refusal.match("did not give the weights")
    assert (backbone.digest, backbone.origin) == (OWN.digest, spec.url)


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_weights_from_a_mock_server_get_the_umasks_mode(server):
    server.files["/w.pth"] = stand_ins.saved(STATE)
    before = os.umask(0o002)
    try:
        build_backbone(replace(SPEC, url=f"{server.url}/w.pth"))
    finally:
        os.umask(before)
    assert {p.stat().st_mode & 0o777 for p in Path("cache").rglob("*") if p.is_file()} == {0o664}


def test_a_dropped_hub_download_names_its_cause_and_leaves_the_logger(server, monkeypatch):
    """The hub's own client, against a mock of the hub."""

    def describe(handler):
        handler.send_response(200)
        headers = {"ETag": '"abc"', "X-Repo-Commit": "0" * 40, "Content-Length": "2000"}
        for header in headers.items():
            handler.send_header(*header)
        handler.end_headers()

    monkeypatch.setattr(server.RequestHandlerClass, "do_HEAD", describe, raising=False)
    monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", server.url + "/weights")
    monkeypatch.setattr(constants, "ENDPOINT", server.url)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(Path("hub").absolute()))
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    server.files["/weights"], server.cut["/weights"] = b"x", 99
    logger = logging.getLogger("huggingface_hub")
    monkeypatch.setattr(logger, "level", logging.INFO)
    with pytest.raises(
        InputError, match=r"(?s)timm/test_resnet.*RemoteProtocolError: .*backbone\.weights"
    ):
        build_backbone(SPEC)
    assert "/weights" in server.requests
    assert logger.level == logging.INFO


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"maen": [0, 0, 0]}, "Unknown key backbone.preprocessing.maen. Did you mean mean"),
        ({"std": [1, 0, 1]}, "std.1 must be greater than 0"),
        ({"mean": [0.5, 0.5]}, "each of red, green and blue"),
        ({"interpolation": "cubic"}, "Did you mean bicubic"),
        ({"resize": 16}, "at least its size"),
    ],
)
def test_preprocessing_is_checked(settings, message):
    with pytest.raises(InputError, match=message):
        build_backbone(replace(SPEC, pretrained=False, preprocessing=settings))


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
