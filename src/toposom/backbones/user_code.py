"""A digest of what a user's module computes, so that an edit never meets stale features.

It joins two views, each of which sees what the other cannot: the code and settings that the module
reaches in the user's own files, and every layer's response to fixed images.
"""

import dis
import hashlib
import inspect
import site
import sys
import sysconfig
from collections.abc import Iterator
from functools import partial
from pathlib import PurePath
from types import BuiltinFunctionType, CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import torch
from torch import nn

from toposom.backbones.layers import run_listening
from toposom.utils.storage import value_digest

_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_PLAIN = (bool, int, float, complex, str, bytes, type(None))
_BOOKKEEPING = set(vars(nn.Module())) - {"_modules", "_forward_hooks", "_forward_pre_hooks"}


def code_digest(network: nn.Module, images: torch.Tensor) -> str:
    """Of a float32 `network` on the CPU, and (n, 3, size, size) float64 `images`."""
    code = list(_described(network, {}))
    try:
        # In float64 and rounded, the responses are alike on any machine.
        responses = _responses(network.double(), images)
    except RuntimeError:  # The module insists on float32.
        responses = _responses(network.float(), images.float())
    network.float()
    return value_digest([code, responses])


@torch.no_grad()
def _responses(network: nn.Module, images: torch.Tensor) -> list[str]:
    found = []

    def note(module: str, call: int, parts: dict[str, torch.Tensor]) -> None:
        for part, value in parts.items():
            values = value.flatten().double()
            pattern = torch.arange(len(values), dtype=torch.float64).sin()
            length = float(values.norm())
            angle = round(float(values @ pattern) / (length or 1), 6) + 0.0
            found.append(f"{module}{part} {tuple(value.shape)} {length:.6g} {angle}")

    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(0)
        run_listening(network, images.clone(), dict(network.named_modules()), note)
    return found


def _described(value: Any, seen: dict[int, tuple[int, Any]]) -> Iterator[str]:
    """`value` and all of the user's that it reaches, as text without addresses or line numbers."""
    if isinstance(value, (*_PLAIN, np.generic)):
        yield repr(value)
    elif isinstance(value, set | frozenset):
        yield from sorted(repr(each) for each in value if isinstance(each, _PLAIN))
    elif isinstance(value, torch.Tensor | np.ndarray):
        array = value.detach().cpu().double().numpy() if torch.is_tensor(value) else value
        yield hashlib.sha256(array.tobytes()).hexdigest() if array.dtype != object else "objects"
    elif id(value) in seen:
        yield f"#{seen[id(value)][0]}"
    else:
        if not isinstance(value, tuple):  # Whether equal tuples are one object is chance.
            seen[id(value)] = len(seen), value  # Kept alive, or its id could come again.
        named = isinstance(value, type | FunctionType | BuiltinFunctionType)
        yield value.__name__ if named else type(value).__name__
        for part in _parts(value):
            yield from _described(part, seen)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, nn.Module):
        own = {k: v for k, v in vars(value).items() if k not in _BOOKKEEPING}
        # Hooks are keyed by a count that runs through the whole process.
        hooks = [[*own.pop(key).values()] for key in ("_forward_hooks", "_forward_pre_hooks")]
        return [type(value), own, hooks]
    if isinstance(value, dict):
        return [*value.items()]
    if isinstance(value, list | tuple):
        return [*value]
    if isinstance(value, MethodType | staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_names, value.co_consts]
    if isinstance(value, FunctionType) and not _is_installed(value.__code__.co_filename):
        return _function_parts(value)
    if isinstance(value, type):
        return _class_parts(value) if _is_users(value.__module__) else []
    if _is_users(type(value).__module__):
        return [type(value), getattr(value, "__dict__", None)]
    # A library's decorator around the user's function.
    return [getattr(value, "__dict__", {}).get("__wrapped__")]


def _function_parts(function: FunctionType) -> list[Any]:
    codes = list(_nested(function.__code__))
    changing = _assigned(codes)
    names = sorted({name for code in codes for name in code.co_names} - changing)
    reached = [function.__globals__[name] for name in names if name in function.__globals__]
    for each in reached:  # It grows, as `helpers.scale` leads into the file `helpers`.
        if isinstance(each, ModuleType) and _is_users(each.__name__):
            inside = (vars(each)[name] for name in names if name in vars(each))
            reached += [new for new in inside if not any(new is old for old in reached)]
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    fixed = (cell for name, cell in cells.items() if name not in changing)
    reached += [cell.cell_contents for cell in fixed if cell != CellType()]
    defaults = [function.__defaults__, function.__kwdefaults__]
    return [function.__code__, *defaults, *filter(_is_constant, reached)]


def _class_parts(kind: type) -> list[Any]:
    methods = (inspect.unwrap(each) for each in vars(kind).values() if inspect.isfunction(each))
    changing = _assigned([method.__code__ for method in methods if inspect.isfunction(method)])
    members = [
        (name, each)
        for name, each in vars(kind).items()
        if name not in changing and _is_constant(each) and (callable(each) or name[:2] != "__")
    ]
    return [*kind.__bases__, *members]


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _assigned(codes: list[CodeType]) -> set[str]:
    """The names that the code itself changes, such as a count of its calls."""
    steps = (step for code in codes for step in dis.get_instructions(code))
    return {s.argval for s in steps if s.opname in ("STORE_GLOBAL", "STORE_ATTR", "STORE_DEREF")}


def _is_constant(value: object) -> bool:
    """A shared list or dict may be a log that grows. If it is a setting, the responses show it."""
    return not isinstance(value, list | dict | set | ModuleType)


def _is_users(module_name: str) -> bool:
    """A notebook's code has no file, and counts as hers."""
    package = module_name.split(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None)
    return not (_is_installed(file) if file else package in sys.stdlib_module_names)


def _is_installed(file: str) -> bool:
    """Packages of another environment count too, as when a cluster puts them on PYTHONPATH."""
    return file.startswith(_LIBRARIES) or "site-packages" in PurePath(file).parts
