import csv
import shutil
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from support import ROOT, read_wandb

from toposom.cli import main
from toposom.report.comparison_figures import agreement_matrix, aligned_maps
from toposom.report.study import read_study
from toposom.results import Results
from toposom.run_folder import RunFolder
from toposom.sheet import Sheet

ORIGINAL = RunFolder(ROOT / "tests/fixtures/run_v1")
KEY = "folder/red/dprime_heldout"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def make_run(name, value=1.0, turn=np.copy, swept=("layer", "seed"), **settings):
    """The fixture's run with other settings, one other number and its maps turned."""
    folder, record, found = RunFolder(Path("sweep", name)), ORIGINAL.record(), ORIGINAL.results()
    config = record.config | settings
    maps = {key: turn(values) for key, values in found.arrays.items() if key.endswith("/dprime")}
    rows = [replace(row, value=value) if row.key == KEY else row for row in found.rows]
    shape = maps["folder/red/dprime"].shape
    folder.write_results(Results(rows, maps, Sheet.grid(*shape)))
    changes = {"config": config, "swept": {k: str(config[k]) for k in swept}, "map_shape": shape}
    folder.write_record(replace(record, format_version=2, **changes))


def test_compare_undoes_a_planted_rotation_and_reflection():
    make_run("0", layer="a")
    make_run("1", layer="b", turn=lambda values: np.rot90(values)[::-1])
    make_run("2", layer="c", turn=lambda values: -values[:, ::-1].clip(0))
    study = read_study([Path("sweep")])
    maps, agreement = aligned_maps(study), agreement_matrix(study)
    assert np.array_equal(maps["b, 6 × 4"], maps["a, 4 × 6"])
    assert agreement[0, 1] == pytest.approx(1)
    assert agreement[0, 2] < 0.95


def test_means_are_over_seeds_and_other_differences_are_named(capsys):
    values = [1.0, 2.0, 6.0]
    for seed, value in enumerate(values):
        make_run(f"a{seed}", value, layer="a", seed=seed)
    make_run("copy", 1.0, layer="a", seed=0)
    make_run("odd", 50.0, layer="b", seed=3, readout="dot")
    main(["compare", "sweep"])
    low, high = stats.ttest_1samp(values, 0).confidence_interval()
    text = Page("comparison/comparison.html").text
    assert f"3.00 [{low:.2f}, {high:.2f}]" in text
    assert "no sweep named: readout." in text
    assert "left out: it repeats" in capsys.readouterr().out
    with Path("comparison/comparison.csv").open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if row["metric"] == KEY]
    found = [(row["layer"], row["readout"], row["seed"], float(row["value"])) for row in rows]
    assert found == [
        *(("a", "centered", str(s), v) for s, v in enumerate(values)),
        ("b", "dot", "3", 50),
    ]


def test_a_setting_is_named_even_when_its_whole_group_differs():
    record = ORIGINAL.record()
    make_run("0", swept=())
    make_run("1", swept=(), map=record.config["map"] | {"shape": [6, 4], "init_images": 3})
    changed = RunFolder(Path("sweep/1"))
    overrides = record.overrides | {"map.shape": "[6,4]", "map.init_images": "3"}
    changed.write_record(replace(changed.record(), overrides=overrides))
    assert read_study([Path("sweep")]).unswept == ["map.shape", "map.init_images"]


def test_runs_on_changed_images_are_not_averaged_as_seeds():
    make_run("0", seed=0)
    make_run("1", seed=1)
    changed = RunFolder(Path("sweep/1"))
    record = changed.record()
    changed.write_record(replace(record, digests=record.digests | {"images": "other"}))
    study = read_study([Path("sweep")])
    assert (study.unswept, len(study.conditions)) == (["images.digest"], 2)


def test_names_stay_text_in_the_comparison_and_it_logs_on_request():
    name = "=1+1<script>$x_$"
    make_run("0", -2.0, layer=name)
    make_run("1", layer="plain")
    main(["compare", "sweep", "--wandb"])
    page = Page("comparison/comparison.html")
    assert name in page.text
    assert "script" not in page.tags
    table = Path("comparison/comparison.csv").read_text(encoding="utf-8-sig")
    assert f",'{name},0,folder,{KEY},-2.0" in table
    logged = {key for row in read_wandb("comparison")[2] for key in row}
    assert {"comparison/maps._type", "scorecard._type"} <= logged


def test_the_report_is_one_file_and_labels_stay_text(command, lab):
    label = "&lt;b&gt; & 'co' $a^$"
    shutil.copytree(lab.root / "stimuli", "stimuli")
    Path("stimuli/red").rename(Path("stimuli", label))
    settings = [f"checkpoint={ORIGINAL.path}", *lab.stimuli("selectivity,preference,activation")]
    assert command("evaluate", *settings, "stimuli.folder.root=stimuli", "hydra.run.dir=run") == 0
    page = Page("run/report.html")
    assert f"folder/{label}" in page.text
    assert len(page.links) == 4
    assert all(link.startswith("data:image/png;base64,") for link in page.links)
