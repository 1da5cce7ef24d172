"""The defaults of `trace` and `Learner` must suit networks of any depth and scale."""

from functools import cache

import pytest
import torch
from torch import nn

import agl_core as agl
from agl_core.data.builtin import make_cluttered_test_images
from agl_core.training.evaluation import compute_accuracy

DIGIT_NETWORKS = [
    "mnist-conv",
    "mnist-conv-early",
    "mnist-best",
    "clutter-best",
    "imported",
    "imported for bytes",
]
PHOTO_NETWORKS = ["cifar10-conv", "cifar10-best", "cifar100-best"]


@cache
def load_case(name):
    """Return a network, and images with labels on which its accuracy is above chance."""
    images, labels = (tensor[7::25] for tensor in agl.digits())
    if name == "imported":
        return agl.Network.from_torch(agl.load("mnist-best").to_torch(), (1, 28, 28)), images, labels
    if name == "imported for bytes":
        sequential = agl.load("mnist-conv").to_torch()
        sequential[0].weight.data /= 255
        return agl.Network.from_torch(sequential, (1, 28, 28)), 255 * images, labels
    network = agl.load(name)
    if name == "clutter-best":
        images, labels = (tensor[::5] for tensor in make_cluttered_test_images().data)
        return network, images / 255, labels
    if name in PHOTO_NETWORKS:
        # CIFAR is not bundled, so these are textures labelled by the network, a tenth of them wrongly.
        noise = torch.rand(200, 3, 5, 5, generator=torch.Generator().manual_seed(1))
        images = nn.functional.interpolate(noise, 32, mode="bicubic").clamp(0, 1)
        ranks = network.predict(images).topk(2).indices
        labels = torch.where(torch.arange(200) % 10 == 0, ranks[:, 1], ranks[:, 0])
    return network, images, labels


def measure_accuracy(network, images, labels):
    return compute_accuracy(network.predict(images).argmax(1), labels)


@pytest.mark.parametrize("name", DIGIT_NETWORKS + PHOTO_NETWORKS)
def test_default_attention_raises_the_runner_up_probability_smoothly(name):
    network, images, _ = load_case(name)
    traces = [
        agl.trace(network, image, select=int(network.predict(image[None])[0].topk(2).indices[1]))
        for image in images[::20]
    ]
    curves = torch.stack([trace.probabilities[:, trace.selected] for trace in traces])
    assert (curves[:, -1] > curves[:, 0]).all()
    if name != "mnist-conv":  # Its default is `approx`, under which one curve in ten is not monotonic.
        assert curves.diff().min() > -0.02
    assert curves[:, -1].median() > max(0.25, 1.5 * curves[:, 0].median())
    assert len({trace.settings for trace in traces}) == 1


def test_default_attention_rate_is_lower_for_large_logits():
    sequential = agl.load("mnist-conv").to_torch()
    sequential[-1].weight.data *= 10
    network, image = agl.Network.from_torch(sequential, (1, 28, 28)), agl.digits().images[0]
    trace = agl.trace(
        network, image, select=int(agl.load("mnist-conv").predict(image[None])[0].topk(2).indices[1])
    )
    assert trace.probabilities[2, trace.selected] < 0.5 and trace.settings.attention_rate < 0.05


def test_explicit_rule_and_rate_are_not_overridden():
    network, images, _ = load_case("mnist-best")
    runner_up = int(network.predict(images[:1])[0].topk(2).indices[1])
    trace = agl.trace(network, images[0], "approx", attention_rate=0.5, select=runner_up)
    assert trace.probabilities[-1, runner_up] < trace.probabilities[0, runner_up]


@pytest.mark.parametrize("name", ["mnist-conv", "mnist-best", "imported for bytes"])
@pytest.mark.parametrize(
    "settings", [{}, {"attention_rate": 0.5}, {"rule": "heb", "span": 1, "attention_rate": 0.001}]
)
def test_default_weight_change_of_a_trace_preserves_accuracy(name, settings):
    network, images, labels = load_case(name)
    image = agl.digits().images[4863] * images.max()
    trace, updated = agl.trace(network, image, select=9, label=9, **settings), network.copy()
    assert trace.settings.weight_rate == agl.trace(network, image, trace.settings.rule).settings.weight_rate
    for layer, change in zip(updated.layers, trace.weight_change, strict=True):
        layer.weight.add_(change.to(layer.weight))
    assert measure_accuracy(updated, images, labels) >= measure_accuracy(network, images, labels) - 0.02


@pytest.mark.parametrize("cap", [0.5, 1])
def test_default_weight_rate_satisfies_the_wg_bound(mnist_conv, cap):
    settings = agl.trace(mnist_conv, agl.digits().images[0], "wg", 1, 0.001, cap=cap).settings
    assert 0 < settings.k * cap < 1


def test_default_rule_is_approx_if_the_rates_violate_the_wg_bound():
    network, images, _ = load_case("mnist-best")
    assert (
        agl.trace(network, images[0], span=1, attention_rate=0.005, weight_rate=0.01).settings.rule
        == "approx"
    )


@pytest.mark.parametrize("settings", [{"rule": "qagrel"}, {"rule": "ebp"}, {"optimiser": "adam"}])
def test_calibrated_rate_trains_an_untrained_network(settings):
    torch.manual_seed(0)
    sequential = nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
    learner, (images, labels) = (
        agl.Learner(agl.Network.from_torch(sequential, (1, 28, 28)), **settings),
        agl.digits(),
    )
    for batch in torch.randperm(5000).repeat(2).split(32):
        learner.step(images[batch], labels[batch])
    assert measure_accuracy(learner.network, images, labels) > 0.75


def test_trace_defaults_are_estimated_again_after_the_weights_change():
    network, image = agl.load("mnist-best"), agl.digits().images[0]
    before = agl.trace(network, image, span=1).settings.attention_rate
    network.layers[-1].weight.mul_(10)
    assert agl.trace(network, image, span=1).settings.attention_rate < before / 10


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {}) for name in ("clutter-best", "imported for bytes", "cifar10-best")),
        ("clutter-best", {"rule": "ebp"}),
        ("mnist-best", {"optimiser": "adam"}),
        ("mnist-best", {"optimiser": "muon"}),
    ],
)
def test_calibrated_rate_preserves_accuracy(name, settings):
    network, images, labels = load_case(name)
    learner = agl.Learner(network.copy(), **settings)
    for batch in torch.randperm(200, generator=torch.Generator().manual_seed(0))[:192].split(32):
        learner.step(images[batch], labels[batch])
    assert learner.network.compute_checksum() != network.compute_checksum()
    # The textures lie near the boundaries between classes, where any step changes some predictions.
    tolerance = 0.2 if name in PHOTO_NETWORKS else 0.03
    assert (
        measure_accuracy(learner.network, images, labels)
        > measure_accuracy(network, images, labels) - tolerance
    )


def test_larger_batch_lowers_the_calibrated_rate():
    torch.manual_seed(0)
    sequential = nn.Sequential(nn.Flatten(), nn.Linear(784, 100), nn.ReLU(), nn.Linear(100, 10))
    learner, (images, labels) = agl.Learner(agl.Network.from_torch(sequential, (1, 28, 28))), agl.digits()
    for batch in torch.randperm(5000).repeat(3).split(32):
        learner.step(images[batch], labels[batch])
    assert learner.settings.attention_rate == 0.01
    before = measure_accuracy(learner.network, images, labels)
    learner.step(images, labels)
    assert learner.settings.attention_rate < 0.001
    assert measure_accuracy(learner.network, images, labels) > before - 0.02 > 0.6


@pytest.mark.parametrize("rate", [{"attention_rate": 0.01}, {"weight_rate": 0.01}])
def test_explicit_rate_is_not_calibrated(rate):
    network, images, labels = load_case("mnist-best")
    learner = agl.Learner(network.copy(), **rate)
    learner.step(images[:8], labels[:8])
    assert learner.settings.k * learner.settings.attention_rate == 0.01
