"""Features for Lightning: an array as it is, or a run's images through the backbone."""

from collections.abc import Iterable

import pytorch_lightning as pl
import torch

from toposom.analyses.evidence import Shown
from toposom.arrays import Values, as_tensor
from toposom.experiment.inputs import Inputs
from toposom.features.extraction import Request
from toposom.parallel import Team


class FeatureData(pl.LightningDataModule):
    """An (images, features) array. The rules read it themselves, so an epoch has one step."""

    def __init__(self, features: Values) -> None:
        super().__init__()
        self.features = as_tensor(features)

    def train_dataloader(self) -> Iterable[int]:
        return range(1)

    def test_dataloader(self) -> Iterable[int]:
        return range(1)


class ImageData(FeatureData):
    """Extracts in `setup`, where all of Lightning's processes can share the work."""

    def __init__(self, inputs: Inputs) -> None:
        super().__init__(torch.empty(0))
        self.inputs = inputs
        self.training: Shown | None = None
        self.stimuli: dict[str, Shown] = {}

    def setup(self, stage: str) -> None:
        training = self.inputs.training
        if isinstance(training, Request):
            self.training = self._shown(training)
            training = self.training.features
        self.stimuli = {
            request.images.name: self._shown(request) for request in self.inputs.stimuli
        }
        if training is not None:
            self.features = _on_device_if_room(as_tensor(training), self._device)

    @property
    def _device(self) -> torch.device:
        assert self.trainer is not None
        return self.trainer.strategy.root_device

    def _shown(self, request: Request) -> Shown:
        assert self.trainer is not None
        team = Team(self.trainer.global_rank, self.trainer.world_size)
        found = self.inputs.extractor.extract(request, self._device, team)
        taps = {name: tap for name, tap in self.inputs.grid_taps.items() if tap in found}
        return Shown(
            request.images,
            found[self.inputs.tap] if self.inputs.tap else None,
            {name: found[tap] for name, tap in taps.items()},
            {name: self.inputs.extractor.entry(request, tap).key for name, tap in taps.items()},
        )


def _on_device_if_room(features: torch.Tensor, device: torch.device) -> torch.Tensor:
    """Features that do not fit are streamed from the host."""
    if device.type == "cuda" and features.nbytes < torch.cuda.mem_get_info(device)[0] / 2:
        return features.to(device)
    return features
