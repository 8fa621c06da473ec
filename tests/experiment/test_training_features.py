"""What a run does to the features before it fits a map: scaling and resampling."""

import numpy as np
import pytest
import torch
from support import read_json
from torch import nn

import toposom
from toposom.experiment.config.presets import composed, preset_names

PIXELS = ["backbone=pixels", "backbone.preprocessing.size=2", "figures=false"]


class Loud(nn.Module):
    """48 channels give an image's color. One more is noise, a thousand times as loud."""

    def forward(self, images):
        colors = nn.functional.adaptive_avg_pool2d(images, 4).flatten(1)
        noise = (images[:, 0, 0, 0] - images[:, 0, 9, 9]) * 1000
        return torch.column_stack([colors, noise])


@pytest.fixture
def loud_network():
    return ["backbone=module", f"backbone.model._target_={__name__}.Loud", "backbone.image_size=32"]


def test_a_loud_channel_does_not_decide_a_runs_map(command, lab, loud_network):
    settings = [*loud_network, *lab.overrides("selectivity"), "figures=false"]
    assert command("train", *settings, "hydra.run.dir=run") == 0
    assert read_json("run/metrics.json")["folder/red/dprime_heldout"] > 2


def test_a_saved_map_keeps_its_scaling(command, lab, loud_network, capsys):
    settings = [*loud_network, *lab.overrides("selectivity"), "figures=false"]
    assert command("train", *settings, "features.scale=standard", "hydra.run.dir=run") == 0
    again = ["checkpoint=run", *loud_network[:2], *lab.stimuli("selectivity"), "figures=false"]
    assert command("evaluate", *again, "hydra.run.dir=again") == 0
    assert read_json("again/run.json")["config"]["features"]["scale"] == "standard"
    expected = toposom.open_run("run").responses("folder")
    np.testing.assert_allclose(toposom.open_run("again").responses("folder"), expected, rtol=1e-4)

    image = toposom.read_image(lab.root / "stimuli/blue/blue_0.png")
    pixels = torch.from_numpy(np.array(image)).permute(2, 0, 1)[None] / 255
    responses = toposom.load("run", backbone=Loud())(pixels).detach()
    np.testing.assert_allclose(responses.ravel(), expected[0], rtol=1e-3, atol=1e-3)

    assert command("evaluate", *again, "features.scale=none") == 1
    assert "already fixes features.scale" in capsys.readouterr().err


def test_scaling_is_refused_where_no_map_is_fitted(command, lab, capsys):
    sheet = [*PIXELS, *lab.stimuli("selectivity"), "positions=grid"]
    assert command("evaluate", *sheet, "features.scale=standard") == 1
    assert "Leave out features.scale" in capsys.readouterr().err


def test_each_seed_draws_its_own_images_and_every_model_gets_the_same(command, lab):
    # Image i is the i-th unit vector, so a map's mean counts how often each was drawn.
    def drawn(seed, height, *others):
        np.save("x.npy", height * np.eye(48, dtype=np.float32))
        folder = f"run-{seed}-{height}-{len(others)}"
        features = ["backbone=pixels", "backbone.preprocessing.size=4", "images=features"]
        settings = [*features, "images.path=x.npy", "map.shape=[2,3]", "features.scale=none"]
        settings += [*lab.stimuli("training"), "figures=false", f"seed={seed}", *others]
        assert command("train", *settings, f"hydra.run.dir={folder}") == 0
        return (toposom.load(folder).codebook.mean * 48 / height).round().int().tolist()

    counts = drawn(0, 1, "images.resample=true")
    assert (sum(counts), min(counts), max(counts) > 1) == (48, 0, True)
    assert drawn(0, 2, "images.resample=true") == counts != drawn(1, 1, "images.resample=true")
    assert drawn(0, 1) == [1] * 48
    kept = np.array(drawn(2, 1, "validation_fraction=0.5"))
    resampled = np.array(drawn(2, 1, "validation_fraction=0.5", "images.resample=true"))
    assert (kept == 0).sum() == 24
    assert not resampled[kept == 0].any()


def test_the_comparisons_resample_and_the_papers_setup_scales_nothing():
    def setting(experiment, section):
        return composed("train", [f"experiment={experiment}"], section)

    comparisons = [name for name in preset_names("experiment") if name.startswith("compare_")]
    assert [setting(name, "images")["resample"] for name in comparisons] == [True] * 6
    assert setting("doshi_konkle", "features")["scale"] == "none"
