"""Rendering many figures on two cores.

The second process is a new interpreter that imports only Matplotlib and this package. A fork would
be unsafe beside threads, and multiprocessing would run the user's script again.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from tempfile import TemporaryDirectory, TemporaryFile

import matplotlib
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

from toposom.plots.canvas import render

LEAST = 12
"""Fewer figures are done before a second process has started."""
Draw = Callable[[], Figure]
Rendered = Iterator[tuple[int, dict[str, bytes]]]


def render_all(draws: Sequence[Draw]) -> Rendered:
    """Each one's number with what `render` gives for it, in any order."""
    left = dict(enumerate(draws))
    offered = [(number, draw) for number, draw in reversed(left.items()) if _is_own(draw)]
    # Launchers that fill every core with jobs set this variable.
    has_core = (os.cpu_count() or 1) > 1 and os.environ.get("OMP_NUM_THREADS") != "1"
    if has_core and len(offered) >= LEAST:
        for number, files in _shared(draws, offered):
            del left[number]
            yield number, files
    # What failed in the second process is tried here, where its error can be seen.
    yield from ((number, render(draw)) for number, draw in left.items())


def _shared(draws: Sequence[Draw], offered: Sequence[tuple[int, Draw]]) -> Rendered:
    """This process works from the first figure, and the other from the last, until they meet."""
    style = {key: value for key, value in dict.items(matplotlib.rcParams) if key != "backend"}
    command = [sys.executable, "-P", "-m", __name__]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    environment |= {"MPLBACKEND": "agg", "OMP_NUM_THREADS": "1"}
    with TemporaryDirectory() as claims, TemporaryFile() as asked, TemporaryFile() as answer:
        pickle.dump((style, fontManager.ttflist, offered, claims), asked)
        asked.seek(0)
        with subprocess.Popen(
            command, stdin=asked, stdout=answer, stderr=subprocess.DEVNULL, env=environment
        ) as other:
            yield from _unclaimed(enumerate(draws), claims)
        answer.seek(0)
        yield from () if other.returncode else pickle.load(answer)


def _unclaimed(draws: Iterable[tuple[int, Draw]], claims: str) -> Rendered:
    for number, draw in draws:
        try:
            os.mkdir(f"{claims}/{number}")  # noqa: PTH102
        except FileExistsError:
            continue
        yield number, render(draw)


def _is_own(draw: Draw) -> bool:
    """Whether it is a `partial` of one of this package's functions."""
    return getattr(getattr(draw, "func", None), "__module__", "").startswith("toposom.plots.")


if __name__ == "__main__":
    style, fontManager.ttflist, offered, claims = pickle.load(sys.stdin.buffer)
    matplotlib.rcParams.update(style)
    pickle.dump(list(_unclaimed(offered, claims)), sys.stdout.buffer)
