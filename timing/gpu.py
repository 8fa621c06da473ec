"""Each heavy step on a GPU, beside the same step on this machine's processor."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from measuring import SHAPE, paper_sized, timed, train
from scipy.spatial.distance import squareform

import toposom

DEVICES = ("cpu", "cuda")


def _ratio(cpu: float, gpu: float) -> str:
    return f"{cpu / gpu:.1f}× as fast ({gpu:.2f} s against {cpu:.2f} s)"


def _on_both(work: Callable[..., object]) -> str:
    """Times `work(device=...)`. The faster of two calls counts, as the first warms the device."""

    def finished(device: str) -> None:
        work(device=device)
        torch.cuda.synchronize()

    cpu, gpu = (timed(partial(finished, device), repeats=2)[0] for device in DEVICES)
    return _ratio(cpu, gpu)


def _steps() -> Iterator[str]:
    features, _ = paper_sized()
    fit = partial(toposom.fit_map, features, SHAPE)
    yield f"the batch rule: {_on_both(fit)}"
    yield f"two epochs of the online rule: {_on_both(partial(fit, 'online', epochs=2))}"
    random = np.random.default_rng(0)
    layer = random.standard_normal((156, 96, 55, 55), np.float32).clip(0)
    rdms = np.stack([squareform(row) for row in random.random((64, 156 * 155 // 2))])
    yield f"spatial RSA of 55 × 55 locations: {_on_both(partial(toposom.spatial_rsa, layer, rdms))}"


def _published_runs() -> Iterator[str]:
    with TemporaryDirectory() as name:
        folders = {device: Path(name, device) for device in DEVICES}

        def run(device: str, cache_state: str) -> float:
            settings = ["experiment=published", "layer=layer4.0", f"trainer.accelerator={device}"]
            output = f"hydra.run.dir={folders[device] / cache_state}"
            return train(folders[device], *settings, "figures=false", output)

        for state in ("empty", "full"):
            cpu, gpu = (run(device, state) for device in DEVICES)
            yield f"a run on the {state} cache: {_ratio(cpu, gpu)}"
        records, metrics = (
            [json.loads((folder / "empty" / file).read_bytes()) for folder in folders.values()]
            for file in ("run.json", "metrics.json")
        )
    cpu, gpu = (np.array([found[key] for key in metrics[0]], dtype=float) for found in metrics)
    agree = np.isclose(gpu, cpu, rtol=1e-3, atol=1e-3, equal_nan=True)
    yield f"{agree.sum()} of its {len(agree)} numbers agree within 0.001"
    yield f"its verdicts are the same: {records[0]['verdicts'] == records[1]['verdicts']}"


def gpu() -> Iterator[str]:
    """the rules, spatial RSA and experiment=published on a GPU, beside the processor"""
    if not torch.cuda.is_available():
        yield "skipped: there is no CUDA GPU"
        return
    yield f"{torch.cuda.get_device_name()}, beside {torch.get_num_threads()} threads"
    yield from _steps()
    yield from _published_runs()
