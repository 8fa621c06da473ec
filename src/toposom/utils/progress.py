"""Progress bars and the logger, both on standard error."""

import logging
import sys
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Iterable[Any] | None, label: str, unit: str, **options: Any) -> tqdm:
    """A bar that appears once the work has lasted a second, and seldom redraws in a log file."""
    interval = 0.2 if sys.stderr.isatty() else 15
    return tqdm(items, desc=label, unit=unit, delay=1, leave=False, mininterval=interval, **options)


def map_in_threads(
    function: Callable[[Any], T],
    items: Sequence[Any],
    label: str,
    unit: str,
    threads: int | None = None,
) -> list[T]:
    """The result of `function` for each item, in order, with a progress bar."""
    with ThreadPoolExecutor(threads) as pool:
        return list(progress(pool.map(function, items), label, unit, total=len(items)))


class _AboveTheBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


log = logging.getLogger("toposom")
"""Its lines are shown by default, as Lightning's are. Raise its level to silence them."""
log.addHandler(_AboveTheBars())
log.propagate = False
if log.level == logging.NOTSET:
    log.setLevel(logging.INFO)
