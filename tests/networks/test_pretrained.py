import pytest
import torch
from torch.testing import assert_close

import agl_core as agl
from agl_core.config.training import RunSettings, TrainingOptions
from agl_core.data.builtin import make_cluttered_test_images
from agl_core.networks.pretrained import read_model_card
from agl_core.paths import ASSETS_DIRECTORY
from agl_core.training.defaults import resolve_settings
from agl_core.training.evaluation import evaluate_accuracy
from tests.support.images import make_blank_dataset


@pytest.mark.parametrize("name", ["mnist-conv", "mnist-conv-early", "mnist-best"])
def test_accuracy_on_the_built_in_digits_matches_the_model_card(name):
    images, labels = agl.digits()
    accuracy = (agl.load(name).predict(images).argmax(1) == labels).float().mean()
    assert accuracy == pytest.approx(
        read_model_card(name).test_accuracy, abs=0.025 if "early" in name else 0.006
    )


def test_early_network_has_low_confidence(mnist_conv):
    images = agl.digits().images[::10]
    assert agl.load("mnist-conv-early").predict(images).amax(1).median() < 0.85
    assert mnist_conv.predict(images).amax(1).median() > 0.99


def test_load_returns_an_independent_copy(mnist_conv):
    images, labels = (part[::100] for part in agl.digits())
    trained = agl.load("mnist-conv")
    agl.Learner(trained).step(images, labels)
    assert not torch.equal(trained.predict(images), mnist_conv.predict(images))
    assert torch.equal(agl.load("mnist-conv").predict(images), mnist_conv.predict(images))


def test_unknown_name_error_lists_the_pretrained_networks():
    with pytest.raises(agl.AglError, match=r"'mnist'; choose mnist-best, mnist-conv, .*clutter-best or"):
        agl.load("mnist")


def test_cifar10_conv_has_distinct_snapshots_ending_with_the_final_weights():
    card, images = read_model_card("cifar10-conv"), torch.rand(2, 3, 32, 32)
    assert (card.architecture, card.training["rule"]) == ("conv", "approx") and card.test_accuracy >= 0.7
    predictions = [
        agl.load("cifar10-conv", step=snapshot.step).predict(images) for snapshot in card.snapshots
    ]
    assert len({prediction.numpy().tobytes() for prediction in predictions}) == len(predictions) >= 5
    assert torch.equal(predictions[-1], agl.load("cifar10-conv").predict(images))
    with pytest.raises(agl.AglError, match=f"no snapshot at step 1, only at {card.snapshots[0].step}, "):
        agl.load("cifar10-conv", step=1)


@pytest.mark.parametrize(
    ("name", "options", "image_count"),
    [
        ("mnist-best", TrainingOptions(network="best"), 20),
        ("cifar10-best", TrainingOptions(network="deep"), 30_000),
        ("cifar100-best", TrainingOptions(network="best", epochs=30), 200),
    ],
)
def test_best_networks_were_trained_with_the_current_recipe(name, options, image_count):
    network = agl.load(name)
    recipe = resolve_settings(
        options, make_blank_dataset(network.input_shape, image_count, len(network.classes))
    )
    card_settings = {
        key: value for key, value in read_model_card(name).training.items() if key in RunSettings.model_fields
    }
    assert recipe.rule == "approx" and recipe == RunSettings(**card_settings)
    assert len(agl.trace(network, torch.rand(network.input_shape), span=1).gain) == 7


@pytest.mark.parametrize(
    ("name", "predicted", "expected_logits"),
    [
        ("cifar10-conv", 2, [1.071, 0.966, 1.416, 1.413, -2.17, 1.006, -0.193, 0.059, -3.24, -0.709]),
        (
            "cifar10-best",
            2,
            [-4.456, -1.138, -0.202, -1.304, -9.879, -4.951, -2.214, -11.675, -11.411, -10.942],
        ),
        (
            "cifar100-best",
            61,
            [-12.071, -12.569, -16.761, -19.456, -13.687, -15.769, -20.049, -13.247, -14.567, -14.499],
        ),
    ],
)
def test_cifar_logits_on_a_fixed_image_are_pinned(name, predicted, expected_logits):
    """CIFAR is not bundled, so this detects a change to the weights behind the cards' accuracies."""
    y, x = torch.meshgrid(torch.linspace(0, 1, 32), torch.linspace(0, 1, 32), indexing="ij")
    disc = (x - 0.5) ** 2 + (y - 0.5) ** 2 < 0.1
    trace = agl.trace(agl.load(name), torch.stack([x, y, disc.float()]), "wg", span=1, attention_rate=0.1)
    logits = trace.response[-1][0]
    assert trace.predicted == predicted
    assert_close(logits[:: len(logits) // 10], torch.tensor(expected_logits), atol=2e-3, rtol=0)


def test_clutter_accuracy_matches_the_model_card():
    test = make_cluttered_test_images().data
    assert evaluate_accuracy(agl.load("clutter-best"), test) == pytest.approx(
        read_model_card("clutter-best").test_accuracy, abs=0.002
    )


def test_assets_are_under_50_megabytes():
    assert sum(path.stat().st_size for path in ASSETS_DIRECTORY.rglob("*")) < 50e6
