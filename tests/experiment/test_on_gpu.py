"""SOMModule on a real GPU. One is enough."""

from pathlib import Path

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from support import clustered, run_script
from torch import nn
from torch.utils.data import DataLoader

from toposom import SOMModule, fit_map

pytestmark = [
    pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU"),
    pytest.mark.filterwarnings("ignore:.*LeafSpec"),
]


def network():
    return nn.Sequential(nn.Conv2d(3, 8, 3), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())


@pytest.mark.parametrize("network_device", ["cpu", "cuda"])
def test_a_checkpoint_loads_onto_the_gpu_with_its_backbone(network_device):
    torch.manual_seed(0)
    images = torch.rand(60, 3, 16, 16) * torch.rand(60, 3, 1, 1)
    fitted = SOMModule((3, 4), backbone=network(), preprocessing={"image_size": 16})
    trainer = pl.Trainer(accelerator="cpu", max_epochs=2, logger=False, enable_checkpointing=False)
    trainer.fit(fitted, DataLoader(images, 30))
    trainer.save_checkpoint("own.ckpt")
    expected = fitted(images)

    backbone = network().to(network_device)
    loaded = SOMModule.load_from_checkpoint("own.ckpt", map_location="cuda", backbone=backbone)
    for found in (loaded.model(images.cuda()), loaded(images.cuda()), loaded(images)):
        assert found.is_cuda
        torch.testing.assert_close(found.cpu(), expected, atol=1e-2, rtol=1e-2)


STREAMING = """
import os, sys
import numpy as np, pytorch_lightning as pl, torch, toposom

processes, backend = int(sys.argv[1]), sys.argv[2]
if int(os.environ.get("LOCAL_RANK", 0)) == processes - 1:
    torch.cuda.mem_get_info = lambda device=None: (0, 0)  # This process has no room.
strategy = pl.strategies.DDPStrategy(
    parallel_devices=[torch.device("cuda", 0)] * processes, process_group_backend=backend
)
trainer = pl.Trainer(accelerator="cuda", strategy=strategy, max_epochs=4, logger=False)
module, data = toposom.SOMModule((3, 4)), toposom.FeatureData(np.load("features.npy"))
trainer.fit(module, data)
features = trainer.optimizers[0].learner.features
found = {"processes": trainer.world_size, "rows": len(features), "device": features.device.type}
torch.save(found | {"weight": module.codebook.weight.detach().cpu()}, f"{trainer.global_rank}.pt")
trainer.strategy.barrier()
"""


@pytest.mark.parametrize(("processes", "backend"), [(1, "nccl"), (2, "gloo")])
def test_under_ddp_all_processes_stream_the_features_if_one_has_no_room(processes, backend):
    np.save("features.npy", clustered())
    Path("streaming.py").write_text(STREAMING)
    done = run_script(Path("streaming.py").absolute(), processes, backend)
    assert done.returncode == 0, done.stderr
    expected = fit_map(clustered(), (3, 4), epochs=4).weight
    for found in (torch.load(f"{rank}.pt") for rank in range(processes)):
        assert (found["processes"], found["rows"], found["device"]) == (processes, 300, "cpu")
        torch.testing.assert_close(found["weight"], expected, atol=1e-3, rtol=1e-3)
