"""Progress bars and one-line notices, both on standard error."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, label: str, unit: str, **options: Any) -> tqdm:
    """A bar that appears once the work has lasted a second, and seldom redraws in a log file."""
    interval = 0.2 if sys.stderr.isatty() else 15
    return tqdm(items, desc=label, unit=unit, delay=1, leave=False, mininterval=interval, **options)


def notice(message: str) -> None:
    tqdm.write(message, file=sys.stderr)
