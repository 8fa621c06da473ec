"""Progress bars and the logger, both on standard error."""

import logging
import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, label: str, unit: str, **options: Any) -> tqdm:
    """A bar that appears once the work has lasted a second, and seldom redraws in a log file."""
    interval = 0.2 if sys.stderr.isatty() else 15
    return tqdm(items, desc=label, unit=unit, delay=1, leave=False, mininterval=interval, **options)


class _AboveTheBars(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tqdm.write(self.format(record), file=sys.stderr)


log = logging.getLogger("toposom")
"""Its lines are shown by default, as Lightning's are. Raise its level to silence them."""
log.addHandler(_AboveTheBars())
log.propagate = False
if log.level == logging.NOTSET:
    log.setLevel(logging.INFO)
