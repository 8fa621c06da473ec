"""From a BackboneSpec to a Backbone."""

import logging
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, TypeAlias

import torch
from torch import nn

from toposom.backbones.architectures import ARCHITECTURES
from toposom.backbones.backbone import Backbone
from toposom.backbones.preprocessing import Preprocessing
from toposom.backbones.spec import BackboneSpec
from toposom.backbones.weights import State, downloaded_weights, load_weights, read_weights
from toposom.errors import InputError, first_line, require_choice, require_count, require_flag

Built: TypeAlias = tuple[nn.Module, Preprocessing, nn.Module | None]
"""A network, its preprocessing and its classifier."""


def build_backbone(spec: BackboneSpec, state: State | None = None) -> Backbone:
    """`state` gives the weights directly, in place of those that `spec` points to."""
    builders = {"timm": _timm, "torchvision": _torchvision, "toposom": _own}
    require_choice("backbone library", spec.library, builders)
    require_flag("backbone.pretrained", spec.pretrained)
    require_count("backbone.seed", spec.seed, least=0)
    if spec.image_size is not None:
        require_count("backbone.image_size", spec.image_size)
    origin: object = "The checkpoint's backbone"
    if state is None and (path := _weights_file(spec)):
        origin, state = path, read_weights(path)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(spec.seed)
        build = builders[spec.library]
        network, preprocessing, classifier = build(spec, spec.pretrained and state is None)
    if state is not None:
        if spec.library == "timm" and spec.image_size:
            state = _with_fitted_positions(state, network)
        load_weights(network, state, origin, spec.weights_prefix)
    preprocessing = _adjusted(preprocessing, spec)
    try:
        return Backbone(spec, network, preprocessing, classifier)
    except (RuntimeError, AssertionError) as error:
        raise InputError(
            f"{spec.name} cannot take images of {preprocessing.size} pixels: {first_line(error)}"
        ) from error


def _weights_file(spec: BackboneSpec) -> Path | None:
    if spec.weights is not None:
        return Path(spec.weights).expanduser()
    return downloaded_weights(spec.url, spec.sha256) if spec.pretrained and spec.url else None


def _adjusted(preprocessing: Preprocessing, spec: BackboneSpec) -> Preprocessing:
    changes: dict[str, Any] = {}
    for key, value in spec.preprocessing.items():
        require_choice("preprocessing setting", key, (f.name for f in fields(Preprocessing)))
        changes[key] = tuple(value) if isinstance(value, list) else value
    preprocessing = replace(preprocessing, **changes)
    if spec.image_size is not None:
        resize = spec.image_size * preprocessing.resize // preprocessing.size
        preprocessing = replace(preprocessing, size=spec.image_size, resize=resize)
    require_flag("backbone.preprocessing.squash", preprocessing.squash)
    if preprocessing.resize < preprocessing.size and changes:
        raise InputError("backbone.preprocessing.resize must be at least its size.")
    return preprocessing


def _with_fitted_positions(state: State, network: Any) -> State:
    """A ViT's position embedding resampled for another image size, as timm does for its own."""
    from timm.layers import resample_abs_pos_embed

    if not hasattr(network, "no_embed_class"):
        return state
    extra = 0 if network.no_embed_class else network.num_prefix_tokens
    grid = list(network.patch_embed.grid_size)
    positions = (key for key in state if key.endswith("pos_embed") and state[key].ndim == 3)
    return {**state} | {k: resample_abs_pos_embed(state[k], grid, None, extra) for k in positions}


def _timm(spec: BackboneSpec, pretrained: bool) -> Built:
    import timm
    from huggingface_hub import try_to_load_from_cache

    # Only names in timm's registry: a hub or folder name would bring a config of its own.
    require_choice("timm model", spec.name.split(".")[0], timm.list_models())
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    try:
        published = timm.get_pretrained_cfg(spec.name, allow_unregistered=True)
    except RuntimeError as error:
        tags = timm.list_pretrained(f"{spec.name.split('.')[0]}.*")
        raise InputError(f"timm has no weights {spec.name}. It has {', '.join(tags)}.") from error
    if pretrained and not (published and published.has_weights):
        raise InputError(
            f"timm has no weights for {spec.name}. "
            "Set backbone.weights or backbone.pretrained=false."
        )
    options: dict[str, Any] = {} if pretrained else {"num_classes": spec.num_classes}
    if spec.image_size and published and published.fixed_input_size:
        options["img_size"] = spec.image_size
    if pretrained and published and published.hf_hub_id:
        # Weights that are here already need no word with the hub.
        cached = try_to_load_from_cache(published.hf_hub_id.rstrip("/"), "model.safetensors")
        if isinstance(cached, str):
            options["pretrained_cfg_overlay"] = {"file": cached}
    try:
        network = timm.create_model(spec.name, pretrained=pretrained, **options)
    except OSError as error:
        assert published is not None
        address = f"https://huggingface.co/{published.hf_hub_id}"
        raise _not_downloaded(address if published.hf_hub_id else published.url, error) from error
    config = timm.data.resolve_model_data_config(network)
    size = config["input_size"][-1]
    preprocessing = Preprocessing(
        size=size,
        resize=int(size / config["crop_pct"]),
        squash=config["crop_mode"] == "squash",
        interpolation=config["interpolation"],
        mean=tuple(config["mean"]),
        std=tuple(config["std"]),
    )
    head = network.get_classifier()  # type: ignore[operator]
    return network, preprocessing, head[0] if isinstance(head, tuple) else head


def _torchvision(spec: BackboneSpec, pretrained: bool) -> Built:
    from torchvision import models

    name, _, tag = spec.name.partition(".")
    require_choice("torchvision model", name, models.list_models(models))
    versions = models.get_model_weights(name).__members__
    require_choice(f"version of {name}", tag or "DEFAULT", versions)
    published = versions[tag or "DEFAULT"]
    options: dict[str, Any] = {"weights": published} if pretrained else {}
    if spec.num_classes and not pretrained:
        options["num_classes"] = spec.num_classes
    if name in ("googlenet", "inception_v3") and not pretrained:
        # torchvision turns this rescaling on only when it loads the weights itself.
        options |= {"transform_input": True, "init_weights": spec.is_random}
    try:
        network = models.get_model(name, **options)
    except (OSError, RuntimeError) as error:
        raise _not_downloaded(published.url, error) from error
    *_, head = (n for n, m in network.named_modules() if isinstance(m, nn.Linear | nn.Conv2d))
    if spec.num_classes == 0:
        network.set_submodule(head, nn.Identity())
    transform = published.transforms()
    preprocessing = Preprocessing(
        size=transform.crop_size[0],
        resize=transform.resize_size[0],
        interpolation=transform.interpolation.value,
        mean=tuple(transform.mean),
        std=tuple(transform.std),
    )
    return network, preprocessing, network.get_submodule(head)


def _own(spec: BackboneSpec, pretrained: bool) -> Built:
    require_choice("toposom network", spec.name, ARCHITECTURES)
    network = ARCHITECTURES[spec.name]()
    if pretrained and network.state_dict():
        raise InputError(f"{spec.name} needs backbone.url, backbone.weights or pretrained=false.")
    return network, Preprocessing(), None


def _not_downloaded(address: object, error: Exception) -> InputError:
    return InputError(
        f"Could not download the weights at {address} ({first_line(error)[:80]}).\n"
        "Save the weights file anywhere and set backbone.weights to its path."
    )
