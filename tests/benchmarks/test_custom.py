"""A user's function as a benchmark, from its run to a comparison that lacks its code."""

import importlib
import re
import sys
from pathlib import Path

import numpy as np
import pytest
from made_up_runs import page_text, table
from matplotlib.figure import Figure
from support import ROOT, TINY_NETWORK, read_json, read_wandb

import toposom
from toposom import benchmarks
from toposom.cli import main

PAGE = (ROOT / "docs/benchmarks.md").read_text(encoding="utf-8")
SIMPLE, BUILT_IN = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)
SHEET = toposom.Sheet.grid(3, 4)
LABELS = np.repeat(["a", "b"], 20)


def histogram(responses, labels, sheet):
    """All responses."""
    figure = Figure()
    figure.add_subplot().hist(responses.ravel())
    return figure


@toposom.benchmark(
    label="difference",
    reference=(0.9, 1.1),
    verdict=lambda found: ("replicates", "it is above 0") if found.low > 0 else "fails",
    figure=histogram,
)
def contrast(responses, labels, sheet, factor: float = 1):
    assert responses.shape == (len(labels), len(sheet.positions))
    first = (labels["category"] == "a").to_numpy()
    return factor * (responses[first].mean() - responses[~first].mean())


@toposom.benchmark()
def raises(responses, labels, sheet):
    responses[:] = 0
    raise RuntimeError("my mistake")


@toposom.benchmark(verdict=lambda found: "replicates")
def undefined(responses, labels, sheet):
    return float("nan")


@toposom.benchmark(verdict=lambda found: 1 / 0)
def misjudged(responses, labels, sheet):
    return 1


@toposom.benchmark(figure=lambda responses, labels, sheet: 1 / 0)
def misdrawn(responses, labels, sheet):
    return 1


def planted(random, effect=1.0):
    """All units share each image's noise, so the contrast has a standard error of √(2/20)."""
    noise = random.normal(size=(40, 1)) + 0.01 * random.normal(size=(40, 12))
    return noise + effect * (LABELS == "a")[:, None]


def scored(responses, *functions, overrides=(), **options):
    named = [f"+analyses.{f.__name__}._target_={__name__}.{f.__name__}" for f in functions]
    given = ["analyses=[preference]", *named, *overrides]
    return toposom.evaluate(responses, SHEET.positions, labels=LABELS, overrides=given, **options)


def test_its_value_interval_verdict_reference_and_figure():
    responses = planted(np.random.default_rng(0), effect=2)
    responses[:, 5] = np.nan  # A dead unit.
    run = scored(responses, contrast, overrides=["+analyses.contrast.factor=2"], folder="run")
    by_image = np.nanmean(responses, 1)
    expected = 2 * (by_image[:20].mean() - by_image[20:].mean())
    error = 2 * np.sqrt((by_image[:20].var(ddof=1) + by_image[20:].var(ddof=1)) / 20)
    row = run.results.query("key == 'benchmarks/contrast'").squeeze()
    assert (row.value, row.interval_over) == (pytest.approx(expected), "images")
    assert row.high - row.value == pytest.approx(2.02 * error, rel=0.25)
    assert run.verdicts["contrast"] == toposom.open_run("run").verdicts["contrast"] == "replicates"
    page = Path("run/report.html").read_text(encoding="utf-8")
    assert all(text in page for text in ("it is above 0", "0.9 to 1.1", "All responses."))
    assert scored(planted(np.random.default_rng(0), 0), contrast).verdicts["contrast"] == "fails"


def test_a_wrong_argument_is_refused_before_the_run():
    with pytest.raises(toposom.InputError, match=r"analyses\.contrast.*factr"):
        scored(
            planted(np.random.default_rng(0)), contrast, overrides=["+analyses.contrast.factr=2"]
        )


@pytest.mark.parametrize("broken", [raises, misjudged, misdrawn])
def test_a_function_that_fails_costs_no_other_result(broken):
    responses = planted(np.random.default_rng(0))
    with pytest.raises(toposom.InputError, match=broken.__name__):
        scored(responses, broken, undefined, contrast, folder="run")
    run = toposom.open_run("run")
    assert (
        run.metrics["benchmarks/contrast"]
        == scored(responses, contrast).metrics["benchmarks/contrast"]
    )
    assert (run.metrics["benchmarks/undefined"], run.verdicts["undefined"]) == (None, "undefined")
    np.testing.assert_array_equal(run.responses("stimuli"), responses)
    assert "All responses." in Path("run/report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("effect", "differ"), [(1.0, False), (1.3, True)])
def test_models_are_tested_in_pairs_over_the_same_images(effect, differ):
    for number, (name, size) in enumerate({"first": 1.0, "second": effect}.items()):
        own = 0.05 * np.random.default_rng(number + 1).normal(size=(40, 1))
        responses = planted(np.random.default_rng(0), size) + own
        scored(responses, contrast, overrides=["figures=false"], folder=f"runs/{name}")
    main(["compare", "runs"])
    (pair,) = table("differences")
    assert (float(pair["p"]) <= 0.05) == differ


def test_the_manuals_function_is_ranked_over_depth_without_its_code(command, lab, monkeypatch):
    Path("my_wiring.py").write_text(SIMPLE)
    settings = [*TINY_NETWORK, *lab.overrides("training", wandb="offline"), "figures=false"]
    settings += ["+analyses.wiring._target_=my_wiring.wiring", "layer=layer1,penultimate"]
    with monkeypatch.context() as patch:
        patch.syspath_prepend(Path.cwd())
        assert command("train", "-m", *settings, "rule=batch,random", "hydra.sweep.dir=runs") == 0
    del sys.modules["my_wiring"]
    Path("my_wiring.py").unlink()
    run = next(Path("runs").glob("layer=*"))
    logged = {key: value for row in read_wandb(run)[2] for key, value in row.items()}
    assert logged["benchmarks/wiring"] == read_json(run / "metrics.json")["benchmarks/wiring"]

    main(["compare", "runs"])
    ranking = table("ranking")
    assert [(row["score"], row["model"]) for row in ranking] == [
        ("wiring", m) for m in ("batch", "random")
    ]
    assert ranking[0]["best layer"] in ("layer1", "penultimate")
    assert float(table("differences")[0]["p"]) <= 0.05
    assert "wiring: batch at" in page_text()
    drawn = Path("comparison/figures/scores.svg").read_text(encoding="utf-8")
    assert all(text in drawn for text in ("relative length, lower is better", "relative depth"))


@pytest.fixture
def added_to_toposom(tmp_path, monkeypatch):
    """The manual's two files, where the package and Hydra find them as they find their own."""
    Path("added").mkdir()
    Path("added/wiring.py").write_text(BUILT_IN)
    Path("conf/analyses").mkdir(parents=True)
    Path("conf/analyses/wiring.yaml").write_text(re.findall(r"```yaml\n(.*?)```", PAGE, re.S)[0])
    monkeypatch.setattr(benchmarks, "__path__", [*benchmarks.__path__, str(tmp_path / "added")])
    importlib.invalidate_caches()
    benchmarks.built_in.cache_clear()
    yield
    sys.modules.pop("toposom.benchmarks.wiring", None)
    benchmarks.built_in.cache_clear()


@pytest.mark.usefixtures("added_to_toposom")
def test_a_built_in_benchmark_takes_one_file_and_one_yaml_file(command, lab):
    settings = ["backbone=pixels", *lab.overrides("wiring"), "rule=batch,random", "figures=false"]
    assert command("train", "--config-dir=conf", "-m", *settings, "hydra.sweep.dir=runs") == 0
    assert read_json("runs/rule=batch+seed=0/metrics.json")["wiring/length_high"] < 1
    assert benchmarks.motif_names()["wiring"] == "Wiring"
    main(["report", "runs/rule=batch+seed=0"])
    assert "Wiring" in Path("runs/rule=batch+seed=0/report.html").read_text(encoding="utf-8")
    main(["compare", "runs"])
    assert "Wiring: batch scores lower than random" in page_text()
