"""Sheets that look right by one measure and are not, and the reasons that verdicts give."""

import html
import shutil
from pathlib import Path

import numpy as np
import pytest
from support import read_json

import toposom

SHEET = toposom.Sheet.grid(20, 20)
FROM_CENTER = np.hypot(*(SHEET.positions - 9.5).T)
PATCH, LEFT = FROM_CENTER < 3, SHEET.positions[:, 1] < 10
QUICK = ["evaluation.permutations=99", "evaluation.bootstrap=20", "figures=false"]


def shown(name, *, count=30, **patterns):
    """The arrays of a set in which each category has its pattern over the units, plus noise."""
    means = np.repeat([pattern + np.zeros(400) for pattern in patterns.values()], count, 0)
    noise = np.random.default_rng(list(name.encode())).normal(size=means.shape)
    files = [f"{category}/{number}.png" for category in patterns for number in range(count)]
    return {name: means + noise, f"{name}_files": files}


def scored(arrays, analyses="selectivity,topography,transfer", overrides=(), **options):
    overrides = [*QUICK, f"analyses=[{analyses}]", *overrides]
    return toposom.evaluate(arrays, SHEET.positions, overrides=overrides, **options)


def face_patch(arrays, **options):
    (score,) = (each for each in scored(arrays, **options).scores if each.key == "face_patch")
    return score.verdict


def test_a_patch_must_hold_on_a_second_localizer():
    first = shown("first", faces=3 * PATCH, other=0)
    words = [
        face_patch(first | shown("second", count=300, Faces=lead * PATCH, other=0)).word
        for lead in (3, 0.4, 0)
    ]
    assert words == ["replicates", "falls short", "fails"]


def test_a_patch_says_which_localizers_it_rests_on():
    first, second = (shown(name, faces=3 * PATCH, other=0) for name in ("first", "second"))
    assert "no second localizer" in face_patch(first).reason
    assert face_patch(first | second).reason.endswith("on second")
    untested = face_patch(first | second, analyses="selectivity,topography")
    assert (untested.word, "transfer" in untested.reason) == ("undefined", True)


def test_a_set_with_mostly_the_same_images_is_no_second_localizer(lab):
    shutil.copytree(lab.root / "stimuli/red", "all/faces")
    shutil.copytree(lab.root / "stimuli/blue", "all/other")
    shutil.copytree("all", "some", ignore=shutil.ignore_patterns("*_0.png"))
    arrays = shown("all", count=8, faces=6 * PATCH, other=0)
    arrays["all_files"] = sorted(str(p.relative_to("all")) for p in Path("all").glob("*/*"))
    arrays |= {"some": arrays["all"], "some_files": arrays["all_files"]}
    roots = {name: {"root": name} for name in ("all", "some")}
    assert "no second localizer" in face_patch(arrays, stimuli=roots).reason


@pytest.mark.parametrize("gain", [3, 100])
@pytest.mark.parametrize(
    ("pattern", "expected"),
    [(2 * (FROM_CENTER < 8), "fails"), (3 * PATCH, "replicates")],
    ids=["half the sheet", "patch"],
)
def test_loud_units_change_no_verdict(pattern, expected, gain):
    arrays = shown("lab", faces=pattern, other=0)
    arrays["lab"][:, [210, 211, 0]] *= gain
    assert face_patch(arrays).word == expected


def test_one_selective_unit_does_not_make_a_weak_patch_strong():
    lead = 0.5 * (FROM_CENTER < 4)
    lead[210] = 1.2
    assert face_patch(shown("lab", count=1000, faces=lead, other=0)).word == "falls short"


def test_two_hemispheres_have_the_extents_of_one():
    one = shown("lab", faces=2 * LEFT, other=2 * ~LEFT)
    both = one | {"lab": np.tile(one["lab"], 2)}
    positions = np.vstack([SHEET.positions, SHEET.positions + np.array([0, 100])])
    found = toposom.evaluate(both, positions, overrides=[*QUICK, "analyses=[topography]"]).metrics
    for measure in ("zone_extent", "patch_extent", "gradient_share", "largest_patch_fraction"):
        key = f"lab/faces/{measure}"
        assert found[key] == pytest.approx(scored(one, "topography").metrics[key])


@pytest.mark.parametrize(
    ("big", "small", "expected"),
    [(2 * LEFT, 2 * ~LEFT, "replicates"), (2 + 2 * LEFT, 0, "fails")],
    ids=["zones", "all units prefer big"],
)
def test_texforms_replicate_only_where_the_originals_have_zones(big, small, expected):
    arrays = shown("lab", count=100, big=big, small=small, big2=big, small2=small)
    contrasts = {"size": {"a": "big", "b": "small"}, "copy": {"a": "big2", "b": "small2"}}
    settings = ["analyses.texforms.stimuli=lab", "~analyses.texforms.contrasts.animacy"]
    run = scored(
        arrays,
        "selectivity,topography,texforms",
        [*settings, "analyses.texforms.contrasts.size=copy"],
        stimuli={"lab": {"contrasts": contrasts}},
    )
    assert run.metrics["lab/size/map_r"] > 0.9
    assert run.verdicts["texforms_size"] == expected


def test_the_terminal_and_the_page_name_the_criterion_with_its_number(command, capsys):
    np.savez("sheet.npz", positions=SHEET.positions, **shown("lab", faces=3 * LEFT, other=0))
    settings = ["responses=sheet.npz", "analyses=[selectivity,topography]", "wandb.mode=disabled"]
    assert command("evaluate", *settings, *QUICK[:2], "hydra.run.dir=run") == 0
    extent = read_json("run/metrics.json")["lab/faces/patch_extent"]
    reason = f"its share of the sheet is {extent:.2f}, above 0.2"
    page = html.unescape(Path("run/report.html").read_text(encoding="utf-8"))
    for text in (capsys.readouterr().out, page):
        assert reason in text
        assert "Intervals are over images." in text


@pytest.mark.long
@pytest.mark.usefixtures("published")
def test_pixels_replicate_nothing_on_the_published_sets(command):
    analyses = "analyses=[selectivity,topography,transfer,overlap,texforms,cortex]"
    settings = ["-m", "experiment=published", "backbone=pixels", analyses, "seed=range(3)"]
    assert command("train", *settings, "figures=false", "logger=[]", "hydra.sweep.dir=runs") == 0
    verdicts = [read_json(path)["verdicts"] for path in Path("runs").glob("*/run.json")]
    assert [each["face_patch"] for each in verdicts] == ["fails"] * 3
    assert not {"replicates", "present"} & {word for each in verdicts for word in each.values()}
