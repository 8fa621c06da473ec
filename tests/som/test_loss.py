import math

import pytest
import pytorch_lightning as pl
import timm
import torch
from support import clustered
from torch import nn
from torch.overrides import TorchFunctionMode
from torch.utils.data import DataLoader
from torchvision.ops import Permute

from toposom import InputError, SOMLoss, fit_map


def plain_loss(features, weight, cols, sigma):
    total = 0
    for x in features:
        best = min(range(len(weight)), key=lambda unit: float((x - weight[unit]).detach().norm()))
        steps = [math.dist(divmod(unit, cols), divmod(best, cols)) for unit in range(len(weight))]
        kernel = [math.exp(-(step**2) / (2 * sigma**2)) for step in steps]
        for h, w in zip(kernel, weight, strict=True):
            total = total + h / sum(kernel) * ((x - w) ** 2).sum()
    mean = sum(features) / len(features)
    variance = sum(((x - mean) ** 2).sum() for x in features) / (len(features) - 1)
    return total / len(features) / variance


def small_network():
    torch.manual_seed(0)
    return nn.Sequential(
        nn.Conv2d(3, 6, 3), nn.ReLU(inplace=True), nn.Flatten(), nn.Linear(54, 5), nn.Linear(5, 2)
    )


@pytest.mark.parametrize(("progress", "sigma"), [(0, 2.0), (0.5, 1.0), (1, 0.5)])
def test_the_loss_and_its_gradients_are_those_of_a_plain_loop(progress, sigma):
    network, images = small_network(), torch.randn(9, 3, 5, 5)
    som = SOMLoss({"0": 6, "3": 5}, shape=(3, 4), sigma=2, sigma_final=0.5)
    output, loss = som.run(network, images, progress)
    trained = [*network[:4].parameters(), *som.parameters()]
    found = torch.autograd.grad(loss, trained)

    layers = network[0](images).mean((2, 3)), network[:4](images)
    expected = sum(
        plain_loss(features.double(), codebook.weight.double(), 4, sigma)
        for features, codebook in zip(layers, som.codebooks.values(), strict=True)
    )
    assert torch.equal(output, network(images))
    assert loss.item() == pytest.approx(expected.item(), rel=1e-5)
    for ours, theirs in zip(found, torch.autograd.grad(expected, trained), strict=True):
        assert theirs.abs().max() > 1e-4
        torch.testing.assert_close(ours, theirs, rtol=1e-3, atol=2e-6)


def test_shrinking_the_features_gains_nothing():
    features = torch.from_numpy(clustered())
    whole, shrunk = (
        SOMLoss({"x": fit_map(each, (4, 5))})({"x": each}, 1) for each in (features, features / 64)
    )
    assert 0.05 < whole < 0.6
    assert shrunk.item() == pytest.approx(whole.item(), rel=1e-3)


def test_a_new_codebook_organizes_itself_and_its_state_restores_it():
    features, som = torch.from_numpy(clustered(600)), SOMLoss({"x": 24}, shape=(6, 6))
    optimizer, random = torch.optim.Adam(som.parameters(), 0.03), torch.Generator().manual_seed(0)
    for step in range(300):
        optimizer.zero_grad()
        som({"x": features[torch.randint(600, (32,), generator=random)]}, step / 299).backward()
        optimizer.step()
    learned, fitted = (
        som.codebooks["x"].quality(features),
        fit_map(features, (6, 6)).quality(features),
    )
    assert learned.quantization_error < 1.1 * fitted.quantization_error
    assert learned.topographic_error < 0.2
    torch.testing.assert_close(som.codebooks["x"].mean, features.mean(0), atol=0.25, rtol=0)

    again = SOMLoss({"x": 24}, shape=(6, 6))
    again.load_state_dict(som.state_dict())
    again({"x": features[:32]}, 1)
    assert torch.equal(again.codebooks["x"].weight, som.codebooks["x"].weight)


@pytest.mark.parametrize(
    ("shape", "axis"),
    [((7, 4, 4), 1), ((4, 4, 7), 3), ((5, 7), 2), ((7, 7), 2), ((7, 3, 5), 1), ((7, 2, 3, 3), 1)],
)
def test_channels_are_found_in_any_layout(shape, axis):
    network, images = nn.Sequential(nn.Identity()), torch.randn(8, *shape)
    som = SOMLoss({"0": 7}, shape=(2, 3))
    pooled = images.mean([other for other in range(1, images.ndim) if other != axis])
    assert som.run(network, images, 0)[1].item() == pytest.approx(som({"0": pooled}, 0).item())


def test_there_is_no_loss_to_validate_before_training():
    assert SOMLoss({"x": 24}).eval()({"x": torch.from_numpy(clustered())}, 0).isnan()


def test_a_batch_of_one_teaches_nothing():
    som = SOMLoss({"x": fit_map(clustered(), (3, 3))})
    som({"x": torch.ones(1, 24)}, 1).backward()
    assert not som.codebooks["x"].weight.grad.any()


@pytest.mark.parametrize(
    ("layers", "images", "progress", "cause"),
    [
        ({"9": 6}, torch.randn(4, 3, 5, 5), 0, "Unknown layer '9'"),
        ({"0": 8}, torch.randn(4, 3, 5, 5), 0, r"gives \(4, 6, 3, 3\), and not 8 channels"),
        ({"0": 3}, torch.randn(4, 3, 5, 5), 0, "not 3 channels"),
        ({"0": 6}, torch.randn(4, 3, 5, 5), 17, "from 0 to 1"),
        ({"0": 6}, torch.ones(4, 3, 5, 5), 0, "collapsed"),
        ({"0": 6}, torch.full((4, 3, 5, 5), torch.nan), 0, "NaN"),
    ],
)
def test_refusals_name_the_cause_and_leave_no_hook(layers, images, progress, cause):
    network = small_network()
    with pytest.raises(InputError, match=cause):
        SOMLoss(layers).run(network, images, progress)
    assert not any(module._forward_hooks for module in network.modules())


def test_a_layer_that_runs_twice_is_refused():
    relu = nn.ReLU()
    with pytest.raises(InputError, match="ran 2 times"):
        SOMLoss({"0": 5}).run(nn.Sequential(relu, relu), torch.randn(4, 5), 0)


def pooled_by_run(network, layer, channels, images):
    som, seen = SOMLoss({layer: channels}, shape=(2, 2)), {}
    som.register_forward_pre_hook(lambda module, given: seen.update(given[0]))
    som.run(network, images, 0)[1].backward()
    return seen[layer]


class TokensFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.patches, self.norm = nn.Conv2d(3, 8, 4, 4), nn.BatchNorm2d(8)
        self.block = nn.TransformerEncoderLayer(8, 2, 16, dropout=0)

    def forward(self, x):
        return self.block(self.norm(self.patches(x)).flatten(2).permute(2, 0, 1))


@pytest.mark.parametrize("count", [6, 16])  # There are 16 tokens.
def test_tokens_that_come_before_the_images_are_averaged(count):
    network, images = TokensFirst(), torch.rand(count, 3, 16, 16)
    found = pooled_by_run(network, "block", 8, images)
    assert network.norm.num_batches_tracked == 1
    assert all(module.training for module in network.modules())
    torch.testing.assert_close(found, network(images).mean(0))


@pytest.mark.parametrize(("size", "count"), [((32, 32), 6), ((32, 32), 5), ((32, 48), 6)])
def test_a_class_token_is_left_out(size, count):
    network, images = timm.create_model("test_vit", img_size=size), torch.rand(count, 3, *size)
    (grid,) = network.forward_intermediates(images, [2], intermediates_only=True)
    torch.testing.assert_close(pooled_by_run(network, "blocks.2", 64, images), grid.mean((2, 3)))


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1)])
@pytest.mark.parametrize("size", [(16, 16), (8, 16), (16, 8)])
def test_the_channels_are_found_if_a_side_is_as_long(order, size):
    network = nn.Sequential(nn.Conv2d(1, 8, 2, 2), Permute(order))
    images = torch.rand(6, 1, *size)
    found = pooled_by_run(network, "1", 8, images)
    torch.testing.assert_close(found, network[0](images).mean((2, 3)))


def test_a_codebook_that_scales_its_features_does_so_in_the_loss():
    features = torch.from_numpy(clustered()) * torch.logspace(0, 2, 24)
    codebook = fit_map(features, (2, 3), scale="standard")
    found = SOMLoss({"x": codebook}, sigma=1)({"x": features[:8]}, 0)
    expected = plain_loss(features[:8] * codebook.scale, codebook.weight, 3, 1)
    assert found.item() == pytest.approx(expected.item(), rel=1e-4)


class Topographic(pl.LightningModule):
    def __init__(self):
        super().__init__()
        self.net, self.som, self.losses = small_network(), SOMLoss({"3": 5}, shape=(3, 3)), []

    def training_step(self, images):
        _, loss = self.som.run(self.net, images, 0.5)
        self.losses.append(loss.item())
        return loss

    def configure_optimizers(self):
        return torch.optim.Adam(self.som.parameters(), 0.01)


@pytest.mark.filterwarnings("ignore")  # Lightning's advice on workers and on its own future.
@pytest.mark.parametrize("precision", ["bf16-true", "16-true", "64-true", "bf16-mixed"])
def test_any_precision_gives_the_losses_of_float32(precision):
    def losses(precision):
        model, quiet = Topographic(), {"barebones": True, "accelerator": "cpu"}
        images = torch.randn(32, 3, 5, 5, generator=torch.Generator().manual_seed(0))
        pl.Trainer(max_epochs=4, precision=precision, **quiet).fit(model, DataLoader(images, 32))
        return model.losses

    expected = losses("32-true")
    assert expected[-1] < 0.98 * expected[0]
    assert losses(precision) == pytest.approx(expected, rel=0.01)


@pytest.mark.filterwarnings("ignore")
def test_adam_on_a_float16_network_is_told_what_to_set():
    model, images = Topographic(), torch.randn(32, 3, 5, 5)
    model.configure_optimizers = lambda: torch.optim.Adam(model.parameters())
    trainer = pl.Trainer(max_epochs=4, precision="16-true", barebones=True, accelerator="cpu")
    with pytest.raises(InputError, match='set precision="16-mixed"'):
        trainer.fit(model, DataLoader(images, 32))


class OnApple(torch.Tensor):
    """A mock of a tensor on Apple's GPU. All that is computed from it is one too."""

    device = torch.device("mps")

    def cpu(self):
        return self.as_subclass(torch.Tensor)


class WithoutFloat64(TorchFunctionMode):
    """Sends tensors to that mock, and refuses float64 there."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func is torch.Tensor.to and args[1] == OnApple.device:
            result = func(args[0], "cpu", *args[2:]).as_subclass(OnApple)
        else:
            result = func(*args, **kwargs or {})
        if isinstance(result, OnApple) and result.dtype == torch.float64:
            raise TypeError("MPS has no float64.")
        return result


def test_no_float64_reaches_a_mock_of_apples_gpu():
    features = torch.from_numpy(clustered())
    expected, som = SOMLoss({"x": 24}, (3, 3))({"x": features}, 0), SOMLoss({"x": 24}, (3, 3))
    with WithoutFloat64():
        codebook = som.codebooks["x"]
        codebook.weight = nn.Parameter(codebook.weight.detach().to(OnApple.device))
        codebook.mean = codebook.mean.to(OnApple.device)
        found = som({"x": features.to(OnApple.device)}, 0)
    assert isinstance(found, OnApple)
    assert found.item() == pytest.approx(expected.item())
