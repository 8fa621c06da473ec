"""Where image sets and caches live."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return _from_environment("TOPOSOM_CACHE") or platformdirs.user_cache_path("toposom")


def set_folder(name: str) -> Path:
    """Where a named image set is, or else where it should be put."""
    own = platformdirs.user_data_path("toposom") / name
    chosen = _from_environment("TOPOSOM_DATA")
    if chosen is None:
        return own
    read_only = chosen.exists() and not os.access(chosen, os.W_OK)
    return own if read_only and not (chosen / name).exists() else chosen / name


def _from_environment(variable: str) -> Path | None:
    value = os.environ.get(variable)
    return Path(value).expanduser().absolute() if value else None
