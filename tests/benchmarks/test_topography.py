"""Models are tested for differences in their topography, and none of them wins."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from made_up_runs import page_text, table
from scipy.ndimage import gaussian_filter

import toposom
from toposom.cli import main

POSITIONS = toposom.Sheet.grid(16, 16).positions
LABELS = np.repeat(["faces", "houses"], 30)
MEASURES = ("Moran's I", "Smoothness", "Neighbor correlation", "Number of patches")


def responses(noise_seed):
    """Smooth noise, and four round patches that respond to faces."""
    noise = np.random.default_rng(noise_seed).normal(size=(60, 16, 16))
    sheets = gaussian_filter(noise, (0, 1, 1)) / 0.28
    centers = np.zeros((16, 16))
    centers[3::9, 3::9] = 1
    sheets[:30] += 50 * gaussian_filter(centers, 1.2)
    return sheets.reshape(60, -1)


def compared(models):
    for name, values in models.items():
        settings = ["analyses=[topography]", "figures=false"]
        toposom.evaluate(values, POSITIONS, labels=LABELS, overrides=settings, folder=f"all/{name}")
    main(["compare", "all"])
    rows = [row for row in table("differences") if not row["score"].endswith("houses")]
    return {row["score"].split(":")[0]: row for row in rows}


def test_a_sheet_differs_from_its_shuffled_units_and_neither_wins():
    shuffled = responses(0)[:, np.random.default_rng(1).permutation(256)]
    found = compared({"a_shuffled": shuffled, "b_smooth": responses(0)})
    assert set(found) == set(MEASURES)
    for name in MEASURES[:3]:
        assert (float(found[name]["A − B"]) < 0, float(found[name]["p"]) <= 0.05) == (True, True)
    assert {row["rank"] for row in table("ranking")} == {""}
    assert "without a winner" in page_text()
    assert "is better" not in page_text()


def test_two_sheets_of_one_kind_do_not_differ():
    found = compared({"a": responses(0), "b": responses(1)})
    assert all(float(found[name]["p"]) > 0.05 for name in MEASURES[:3])


def test_jax_is_never_imported_beside_running_analyses():
    """SciPy fails on a half-imported JAX. The stand-in says which thread imported it."""
    Path("jax.py").write_text(
        "import threading\nprint(threading.current_thread().name)\nraise ImportError"
    )
    np.save("responses.npy", responses(0))
    script = (
        "import numpy as np, toposom; toposom.evaluate(np.load('responses.npy'), "
        "toposom.Sheet.grid(16, 16).positions, labels=['a', 'b', 'c'] * 20)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, set(done.stdout.split())) == (0, {"MainThread"}), done.stderr
