"""The quick checks of the defaults. `benchmarks/defaults.py` trains every combination in full."""

import pytest
import torch

import agl_core as agl
from agl_core.config.rules import RULE_SPECS
from agl_core.config.training import TrainingOptions
from agl_core.data.importing import import_images
from agl_core.networks.architectures import build_network
from agl_core.training.defaults import list_suitable_rules, resolve_settings
from tests.support.images import make_blank_dataset, write_image_directory

DIGIT_CHANCE_ACCURACY = 0.1


def resolve_for_blank_images(shape=(3, 8, 8), image_count=30_000, class_count=10, **options):
    return resolve_settings(TrainingOptions(**options), make_blank_dataset(shape, image_count, class_count))


@pytest.mark.parametrize(
    ("network", "rule"),
    [(network, rule) for network in ("small", "sigmoid") for rule in list_suitable_rules(network, 10)],
)
def test_default_rate_learns_builtin_digits(network, rule):
    # A multiplicative rule only rescales each unit's random weights, so it plateaus near 30%.
    small_epochs, min_accuracy = (2, 0.45) if RULE_SPECS[rule].is_additive else (3, 0.25)
    record = agl.train(network=network, rule=rule, epochs=small_epochs if network == "small" else 8).record
    assert record.metrics[0].accuracy < 2 * DIGIT_CHANCE_ACCURACY
    assert record.test_accuracy > min_accuracy


def test_default_settings_exceed_90_percent_in_5_epochs():
    assert agl.train(epochs=5).record.test_accuracy > 0.9


def test_recipe_learns_digits_without_mirroring_them(few_digits):
    record = agl.train("few", network="best", rule="heb", epochs=8, batch=32).record
    assert record.test_accuracy > 0.45 and not record.settings.flip


def test_recipe_scales_augmentation_and_batch_size_with_image_size():
    small, large = (resolve_for_blank_images((3, side, side), 40, network="best") for side in (32, 128))
    assert small.flip and large.flip
    assert small.shift > 0 and large.shift == pytest.approx(4 * small.shift, abs=2)
    assert large.batch == resolve_for_blank_images(image_count=40).batch < small.batch


def test_recipe_has_weight_decay_only_with_an_optimiser():
    assert resolve_for_blank_images(network="best").decay > 0
    assert resolve_for_blank_images(network="best", optimiser="none").decay == 0


def test_long_run_of_deep_trains_more_epochs_on_fewer_trials():
    subsampled, full = (resolve_for_blank_images(network="deep", keep=keep) for keep in (None, 1))
    assert subsampled.epochs > full.epochs
    assert subsampled.keep * subsampled.epochs < full.epochs / 2


@pytest.mark.parametrize(
    "difference",
    [
        {"epochs": 5},
        {"keep": 1},
        {"image_count": 3000},
        {"class_count": 100},
        {"rule": "wg"},
        {"network": "best"},
    ],
    ids=str,
)
def test_other_runs_are_not_subsampled_or_extended(difference):
    settings = resolve_for_blank_images(**{"network": "deep"} | difference)
    full_epochs = resolve_for_blank_images(network="best").epochs
    assert (settings.keep, settings.epochs) == (1, difference.get("epochs", full_epochs))


@pytest.mark.parametrize("shape", [(1, 8, 8), (1, 28, 28), (3, 20, 45)])
def test_deep_accepts_any_image_shape(shape):
    network = build_network("deep", shape, ("a", "b"), 0, "cpu")
    assert agl.trace(network, torch.rand(shape), span=1).gradcam.shape[1:] == (shape[1] // 8, shape[2] // 8)


def test_default_rate_is_inverse_to_batch_size_and_pixel_count(tmp_path):
    small, large = (
        import_images(write_image_directory(tmp_path / str(size)), size=size).data for size in (32, 128)
    )
    base_rate = resolve_settings(TrainingOptions(), small).attention_rate
    assert resolve_settings(TrainingOptions(batch=128), small).attention_rate == base_rate / 4
    assert resolve_settings(TrainingOptions(), large).attention_rate == pytest.approx(base_rate / 16, rel=0.1)
    assert resolve_settings(TrainingOptions(batch=128, attention_rate=0.5), large).attention_rate == 0.5
