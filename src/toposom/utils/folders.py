"""Where image sets and caches live."""

import os
from pathlib import Path

import platformdirs

from toposom.errors import InputError


def cache_folder(part: str = "") -> Path:
    """The cache, or its subfolder `part`. Refused if it cannot be written to."""
    root = _from_environment("TOPOSOM_CACHE") or platformdirs.user_cache_path("toposom")
    require_writable(root / part, "TOPOSOM_CACHE")
    return root / part


def set_folder(name: str) -> Path:
    """Where a named image set is, or else where it should be put."""
    own = platformdirs.user_data_path("toposom") / name
    chosen = _from_environment("TOPOSOM_DATA")
    if chosen is None:
        return own
    read_only = chosen.exists() and not os.access(chosen, os.W_OK)
    return own if read_only and not (chosen / name).exists() else chosen / name


def require_writable(folder: Path, variable: str) -> None:
    """Refuse a folder that cannot be made or written to, and name the variable that moves it."""
    # Unlike Path.exists, this does not raise inside a folder that may not be entered.
    nearest = next(filter(os.path.exists, (folder, *folder.parents)), folder)
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise InputError(f"Cannot write to {folder}. Set {variable} to a folder that you own.")


def _from_environment(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None
