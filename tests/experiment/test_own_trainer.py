"""A user's own Trainer gives the numbers of an unbroken fit, and those of the commands."""

import random

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import LambdaCallback, ModelCheckpoint
from support import TINY_NETWORK, clustered, read_json
from torch import nn
from torch.utils.data import DataLoader, Dataset, IterableDataset, WeightedRandomSampler

import toposom
from toposom import Evaluation, FeatureData, InputError, SOMModule

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*LeafSpec", "ignore:Be aware that when using `ckpt_path`", "ignore:Checkpoint dir"
)
FEATURES = clustered(120)


def trainer(**options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    saves = any(isinstance(each, ModelCheckpoint) for each in options.get("callbacks", []))
    return pl.Trainer(**{"accelerator": "cpu", "enable_checkpointing": saves} | quiet | options)


class Augmented(Dataset):
    """Adds noise from each of the three generators that augmentations use."""

    def __len__(self):
        return len(FEATURES)

    def __getitem__(self, row):
        noise = random.random() + np.random.rand() + torch.rand(FEATURES.shape[1])
        return torch.from_numpy(FEATURES[row]) + noise / 10


class Stream(IterableDataset):
    def __iter__(self):
        return (FEATURES[row] for row in torch.randperm(len(FEATURES)))


LOADERS = {
    "shuffled": lambda: DataLoader(FEATURES, 32, shuffle=True),
    "own generator": lambda: DataLoader(FEATURES, 32, shuffle=True, generator=torch.Generator()),
    "sampled": lambda: DataLoader(
        FEATURES, 32, sampler=WeightedRandomSampler([1] * 120, 90, generator=torch.Generator())
    ),
    "augmented": lambda: DataLoader(Augmented(), 32, shuffle=True, drop_last=True),
    "without a length": lambda: DataLoader(Stream(), 32),
}


def assert_resumes_exactly(rule, make_loader, validation=None, **saving):
    saver = ModelCheckpoint("saved", "{step}", save_top_k=-1, **saving)
    whole, resumed = SOMModule((3, 4), rule), SOMModule((3, 4), rule)
    trainer(max_epochs=5, callbacks=[saver]).fit(whole, make_loader(), validation)
    trainer(max_epochs=5).fit(resumed, make_loader(), validation, ckpt_path="saved/step=2.ckpt")
    assert torch.equal(resumed.codebook.weight, whole.codebook.weight)
    assert resumed.history.errors == whole.history.errors


@pytest.mark.parametrize("rule", ["online", "gradient", "batch"])
@pytest.mark.parametrize("loader", LOADERS)
def test_a_fit_with_a_random_loader_resumes_exactly(rule, loader):
    assert_resumes_exactly(rule, LOADERS[loader])


@pytest.mark.filterwarnings("ignore:Using ModelCheckpoint with manual optimization")
@pytest.mark.parametrize("validates", [False, True])
@pytest.mark.parametrize(
    "saving", [{}, {"save_on_train_epoch_end": True}, {"every_n_train_steps": 1}], ids=str
)
def test_it_does_so_whenever_in_an_epochs_end_the_checkpoint_was_saved(validates, saving):
    validation = DataLoader(FEATURES, 60) if validates else None
    assert_resumes_exactly("online", LOADERS["augmented"], validation, **saving)


def test_the_order_still_follows_the_users_seed_and_changes_with_each_epoch():
    def orders(seed):
        torch.manual_seed(seed)
        seen = []
        watch = LambdaCallback(on_train_batch_start=lambda _, __, batch, ___: seen.append(batch))
        loader = DataLoader(FEATURES, len(FEATURES), shuffle=True)
        trainer(max_epochs=3, callbacks=[watch]).fit(SOMModule((3, 4)), loader)
        return [batch.numpy().tobytes() for batch in seen]

    assert orders(0) == orders(0)
    assert len({*orders(0), *orders(1)}) == 6


def test_each_evaluation_keeps_its_earlier_scores_in_a_resumed_fit():
    def evaluations():
        sets = [
            toposom.stimulus_set(name, features=FEATURES, labels=labels)
            for name, labels in (("mixed", ["a", "b"] * 60), ("halves", ["a"] * 60 + ["b"] * 60))
        ]
        return [Evaluation([each], ["selectivity"], 1, 19, 20) for each in sets]

    whole, resumed = evaluations(), evaluations()
    saver = ModelCheckpoint("saved", "{step}", save_top_k=-1)
    data = FeatureData(FEATURES, FEATURES[:30])
    trainer(max_epochs=4, callbacks=[*whole, saver]).fit(SOMModule((3, 4)), data)
    trainer(max_epochs=4, callbacks=resumed).fit(
        SOMModule((3, 4)), data, ckpt_path="saved/step=2.ckpt"
    )
    assert [list(each.during_fit) for each in resumed] == [[1, 2, 3], [1, 2, 3]]
    assert [each.during_fit for each in resumed] == [each.during_fit for each in whole]


@pytest.mark.parametrize("loaded_by", ["module", "trainer"])
@pytest.mark.parametrize(
    "setting", ["features.normalize_stimuli=false", "features.precision=bfloat16", "seed=3"]
)
def test_evaluation_of_a_runs_checkpoint_equals_the_command(command, lab, setting, loaded_by):
    settings = [*TINY_NETWORK, *lab.overrides("training"), setting, "rule.epochs=2"]
    assert command("train", *settings, "figures=false", "hydra.run.dir=run") == 0
    again = ["checkpoint=run", *lab.stimuli("selectivity"), "figures=false"]
    assert command("evaluate", *again, "hydra.run.dir=again") == 0

    stimuli = toposom.stimulus_set("folder", root=lab.root / "stimuli")
    evaluation = Evaluation([stimuli], ["selectivity"], permutations=99, bootstrap=30)
    own, backbone = trainer(callbacks=[evaluation]), toposom.load("run").backbone
    images = DataLoader(torch.rand(2, 3, 32, 32), 2)
    if loaded_by == "module":
        own.test(SOMModule.load_from_checkpoint("run/map.ckpt", backbone=backbone), images)
    else:
        own.test(SOMModule(backbone=backbone), images, ckpt_path="run/map.ckpt")
    assert evaluation.results.metrics == pytest.approx(read_json("again/metrics.json"))


def test_evaluation_uses_the_network_weights_that_ckpt_path_brings(lab):
    def module(seed):
        torch.manual_seed(seed)
        layers = nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten()
        return SOMModule((3, 4), backbone=nn.Sequential(*layers), preprocessing={"image_size": 16})

    stimuli = toposom.stimulus_set("colors", root=lab.root / "stimuli")
    analyses = {
        "selectivity": {"_target_": "toposom.benchmarks.selectivity.selectivity"},
        # It takes gradients, which `Trainer.test` forbids by default.
        "synthesis": {"_target_": "toposom.analyses.synthesis.synthesis", "units": 1, "steps": 2},
    }
    fitted, tested = (Evaluation([stimuli], analyses, None, 19, 20) for _ in range(2))
    colors = DataLoader(torch.rand(60, 3, 1, 1).expand(60, 3, 16, 16), 60)
    first = trainer(max_epochs=2, callbacks=[fitted])
    first.fit(module(0), colors)
    first.save_checkpoint("own.ckpt")
    trainer(callbacks=[tested]).test(module(1), colors, ckpt_path="own.ckpt")
    assert tested.results.metrics == pytest.approx(fitted.results.metrics)
    assert tested.outcome.failures == {}


@pytest.mark.parametrize("evaluates", [False, True])
def test_apples_gpu_is_refused_with_the_remedy(monkeypatch, evaluates):
    """A mock makes Lightning pick it, as it does by default on a Mac."""
    for package in ("lightning_fabric", "pytorch_lightning"):
        available = f"{package}.accelerators.mps.MPSAccelerator.is_available"
        monkeypatch.setattr(available, staticmethod(lambda: True))
    stimuli = toposom.stimulus_set("lab", features=FEATURES, labels=["a", "b"] * 60)
    on_a_mac = trainer(accelerator="auto", callbacks=[Evaluation([stimuli])] * evaluates)
    assert on_a_mac.strategy.root_device.type == "mps"
    with pytest.raises(InputError, match=r'Use Trainer\(accelerator="cpu"\)'):
        on_a_mac.fit(SOMModule((3, 4)), FeatureData(FEATURES))


def test_a_callback_can_log_without_giving_the_size_of_an_arrays_batch():
    log = LambdaCallback(on_validation_batch_end=lambda _, module, *others: module.log("one", 1.0))
    own = trainer(max_epochs=1, callbacks=[log])
    own.fit(SOMModule((3, 4)), FeatureData(FEATURES, FEATURES[:30]))
    assert own.callback_metrics["one"] == 1
