"""The Makefile, with stand-ins for Pythons of other versions."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT

MAKE = shutil.which("make")
pytestmark = pytest.mark.skipif(MAKE is None or os.name != "posix", reason="needs make")


def script(path, line):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(f"#!/bin/sh\n{line}\n")
    Path(path).chmod(0o755)


def make_venv():
    command = [MAKE, "-f", ROOT / "Makefile", "venv"]
    return subprocess.run(
        command, env={"PATH": str(Path("bin").absolute())}, capture_output=True, text=True
    )


def test_only_a_supported_python_makes_or_keeps_the_environment():
    for unsupported in ("bin/python3", ".venv/bin/python"):
        script(unsupported, "exit 1")
    refused = make_venv()
    assert refused.returncode != 0
    assert "needs Python 3.11 to 3.13" in refused.stdout
    # Without pip, which only takes time.
    script(
        "bin/python3.12", f'[ "$1" = -m ] && set -- "$@" --without-pip; exec {sys.executable} "$@"'
    )
    assert make_venv().returncode == 0
    assert subprocess.run([".venv/bin/python", "-c", "pass"]).returncode == 0
