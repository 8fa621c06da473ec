"""Finding, reading and strictly loading a network's weights, without running pickled code."""

import argparse
import hashlib
import pickle
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias
from urllib.parse import urlparse

import torch
from filelock import FileLock
from safetensors.torch import load_file
from torch import nn

from toposom.backbones.caffe import read_caffe_archive
from toposom.downloads import download
from toposom.errors import InputError, first_line, listed
from toposom.folders import cache_folder
from toposom.storage import file_digest, value_digest

State: TypeAlias = Mapping[str, torch.Tensor]

# Added to keys by DataParallel and torch.compile, at any depth.
_WRAPPERS = re.compile(r"(?<![^.])(?:module|_orig_mod)\.")
_CONTAINERS = ("state_dict", "model", "model_state_dict")


def downloaded_weights(url: str, sha256: str | None) -> Path:
    """The file at `url`, from the cache if it is there. `sha256` may be a prefix."""
    # Some publishers call every file "download", so each address gets a folder of its own.
    folder = cache_folder() / "weights" / value_digest(url)[:12]
    path = folder / (Path(urlparse(url).path).name or "weights")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        download(url, path, f"Save that file as {path}, or set backbone.weights to its path.")
        if sha256 and not file_digest(path).startswith(sha256):
            path.unlink()
            raise InputError(f"The file from {url} lacks the published SHA-256 {sha256}. Retry.")
    return path


def read_weights(path: Path) -> State:
    """Every tensor of the checkpoint's model, by dotted name."""
    if not path.is_file():
        raise InputError(f"There is no weights file {path}. Check backbone.weights.")
    if path.name.endswith((".tar.gz", ".tgz")):
        return read_caffe_archive(path)
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        # Training scripts often save their arguments; a Namespace holds data only.
        with torch.serialization.safe_globals([argparse.Namespace]):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is not a file of plain tensors, and pickled objects are never run. "
            "Download it again, or save it with torch.save(model.state_dict(), PATH)."
        ) from error
    except Exception as error:  # A damaged file fails in many ways inside these readers.
        raise InputError(
            f"{path} is damaged or holds no weights ({first_line(error)[:80]}). Replace it."
        ) from error
    if not isinstance(content, Mapping):
        raise InputError(f"{path} holds a {type(content).__name__}, not a state dict.")
    inner = (content[key] for key in _CONTAINERS if isinstance(content.get(key), Mapping))
    return _flattened(next(inner, content))


def load_weights(network: nn.Module, state: State, origin: object, prefix: str | None) -> None:
    """Every weight of the network comes from `state`, and `state` has none to spare."""
    own = network.state_dict()
    names = {_WRAPPERS.sub("", name): name for name in own}
    state = {_WRAPPERS.sub("", name): tensor for name, tensor in state.items()}
    # Files from before torch 0.4.1 lack this counter, which evaluation does not use.
    needed = {name for name in names if not name.endswith("num_batches_tracked")}
    if prefix is None:
        prefix = _find_prefix(needed, state, origin)
    prefix = _WRAPPERS.sub("", f"{prefix.rstrip('.')}.").lstrip(".")
    state = {name.removeprefix(prefix): t for name, t in state.items() if name.startswith(prefix)}
    faults = {
        "Missing": sorted(needed - set(state)),
        "Unexpected": sorted(set(state) - set(names)),
        "Of another shape": [
            f"{name} {tuple(state[name].shape)} for {tuple(own[names[name]].shape)}"
            for name in sorted(needed & set(state))
            if state[name].shape != own[names[name]].shape
        ],
    }
    if found := [f"{fault}: {listed(keys, 5)}." for fault, keys in faults.items() if keys]:
        raise InputError(
            f"{origin} does not fit this network. {' '.join(found)}\n"
            "Check the backbone's name. For another classifier set backbone.num_classes (0: none)."
        )
    network.load_state_dict(own | {names[name]: tensor for name, tensor in state.items()})


def weights_digest(network: nn.Module) -> str:
    digest = hashlib.sha256()
    for name, tensor in sorted(network.state_dict().items()):
        if not name.endswith("num_batches_tracked"):
            digest.update(f"{name}{tuple(tensor.shape)}".encode())
            digest.update(tensor.cpu().contiguous().numpy().data)
    return digest.hexdigest()


def _flattened(content: Mapping[Any, Any], prefix: str = "") -> dict[str, torch.Tensor]:
    tensors: dict[str, torch.Tensor] = {}
    for key, value in content.items():
        if isinstance(value, Mapping):
            tensors |= _flattened(value, f"{prefix}{key}.")
        elif isinstance(value, torch.Tensor):
            tensors[f"{prefix}{key}"] = value
    return tensors


def _find_prefix(needed: set[str], state: State, origin: object) -> str:
    """The start of the keys under which most of the network is found, such as `model.`."""
    starts = {name[: dot.end()] for name in state for dot in re.finditer(r"\.", name)}
    hits = {start: sum(start + name in state for name in needed) for start in ["", *sorted(starts)]}
    best = [start for start, count in hits.items() if count == max(hits.values())]
    if len(best) > 1 and needed and hits[best[0]] == len(needed):
        raise InputError(
            f"{origin} holds this network more than once, under {listed(map(repr, best))}. "
            "Choose one with backbone.weights_prefix."
        )
    return best[0]
