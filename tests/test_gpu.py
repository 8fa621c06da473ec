"""Each heavy step on a GPU against the same step on the CPU."""

import numpy as np
import pytest
import torch
from support import TINY_NETWORK, clustered, read_json

from toposom import fit_map

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


@pytest.mark.parametrize("rule", ["batch", "online", "gradient"])
def test_rules(rule):
    cpu, gpu = (fit_map(clustered(), (4, 6), rule, device=d, epochs=4) for d in ("cpu", "cuda"))
    torch.testing.assert_close(gpu.weight.cpu(), cpu.weight, atol=1e-3, rtol=1e-3)


def test_a_whole_run(command, lab, monkeypatch):
    settings = [*TINY_NETWORK, *lab.overrides(analyses=None), "+stimuli.folder.brain.V4=V4.npy"]
    settings += ["analyses.synthesis.enabled=true", "analyses.synthesis.units=4"]
    for device in ("cpu", "cuda"):
        monkeypatch.setenv("TOPOSOM_CACHE", f"cache-{device}")
        assert (
            command("train", *settings, f"trainer.accelerator={device}", f"hydra.run.dir={device}")
            == 0
        )
    cpu, gpu = (read_json(f"{device}/metrics.json") for device in ("cpu", "cuda"))
    found, expected = (np.array([each[key] for key in cpu], dtype=float) for each in (gpu, cpu))
    np.testing.assert_allclose(found, expected, rtol=0.02, atol=0.05)
