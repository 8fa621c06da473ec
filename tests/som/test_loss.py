import math

import pytest
import torch
from support import clustered
from torch import nn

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
    ("shape", "axis"), [((7, 4, 4), 1), ((4, 4, 7), 3), ((5, 7), 2), ((7, 7), 2)]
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
