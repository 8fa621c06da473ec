"""Making a frozen network's batch normalizations part of the convolutions before them."""

from collections import Counter, OrderedDict
from copy import deepcopy
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval


def has_batch_norm(network: nn.Module) -> bool:
    return any(map(_is_plain, network.modules()))


def foldable(network: nn.Module, images: torch.Tensor) -> dict[str, str]:
    """Each plain convolution, by name, with the normalization that takes its output next."""
    calls: list[tuple[str, nn.Module, Any, Any]] = []

    def note(name: str, module: nn.Module, inputs: Any, output: Any) -> None:
        calls.append((name, module, id(inputs[0]), id(output)))

    kinds = (nn.Conv2d, nn.BatchNorm2d)
    modules = [(name, each) for name, each in network.named_modules() if isinstance(each, kinds)]
    handles = [module.register_forward_hook(partial(note, name)) for name, module in modules]
    try:
        with torch.no_grad():
            network(images)
    finally:
        for handle in handles:
            handle.remove()
    counts = Counter(name for name, *_ in calls)
    return {
        first: second
        for (first, conv, _, output), (second, norm, taken, _) in pairwise(calls)
        if type(conv) is nn.Conv2d and _is_plain(norm) and output == taken
        if counts[first] == counts[second] == 1
    }


def fold(network: nn.Module, pairs: dict[str, str]) -> nn.Module:
    """Its layers keep their names and, but for those convolutions, their outputs."""
    copy = deepcopy(network)
    for first, second in pairs.items():
        conv, norm = (copy.get_submodule(name) for name in (first, second))
        copy.set_submodule(first, fuse_conv_bn_eval(conv, norm))  # type: ignore[type-var, arg-type]
        # timm's BatchNormAct2d ends in its activation, which is a layer too.
        copy.set_submodule(second, nn.Sequential(OrderedDict(norm.named_children())))
    return copy.eval()


def _is_plain(module: nn.Module) -> bool:
    is_known = type(module).__name__ in ("BatchNorm2d", "BatchNormAct2d")
    return is_known and getattr(module, "running_var", None) is not None
