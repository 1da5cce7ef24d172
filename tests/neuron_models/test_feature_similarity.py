import math

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import agl_core as agl
from agl_core.config.learning import TrialSettings
from agl_core.neuron_models import feature_similarity


@pytest.fixture(scope="module")
def data():
    """Ten images of each digit, sorted by label."""
    return agl.digits(slice(None, None, 50))


@pytest.fixture(scope="module")
def class_responses(mnist_conv, data):
    return feature_similarity.compute_class_responses(mnist_conv, data)


def test_class_responses_and_gains_follow_eq_1(mnist_conv, data, class_responses):
    expected = mnist_conv.to_torch()[:2](data.images).mean((2, 3)).unflatten(0, (10, 10)).mean(1).detach()
    assert_close(class_responses[0], expected)
    tuning = (expected - expected.mean(0)) / ((expected - expected.mean(0)).square().mean(0)).sqrt()
    gains = feature_similarity.compute_similarity_gains(class_responses, 8, 0.5)
    assert_close(1 + gains[0], (1 + 0.5 * tuning[8]).relu())
    assert feature_similarity.find_most_tuned_feature(class_responses[0], 8) == tuning[8].argmax()


def test_predictions_and_detection_rates_match_torch_with_scaled_relus(mnist_conv, data, class_responses):
    gains = feature_similarity.compute_similarity_gains(class_responses, 8, 0.5)
    sequential = mnist_conv.to_torch()
    unattended = sequential(data.images).argmax(1)
    relus = [module for module in sequential if isinstance(module, torch.nn.ReLU)]
    for module, gain in zip(relus, gains, strict=True):
        module.register_forward_hook(lambda _, __, x, g=gain: x * (1 + g).view(-1, *[1] * (x.ndim - 2)))
    predictions = feature_similarity.predict_with_gains(mnist_conv, data.images, gains)
    assert predictions.equal(sequential(data.images).argmax(1))
    assert (predictions == 8).sum() > (data.labels == 8).sum()

    rates = feature_similarity.compute_detection_rates(
        mnist_conv, data.images, 8, gains, torch.full((100,), 8)
    )
    assert rates == pytest.approx(
        [int((unattended == 8).sum()) / 100, int((predictions == 8).sum()) / 100, 1]
    )


def test_rule_gains_are_response_weighted_means_of_traced_gains(mnist_conv):
    image = agl.digits().images[4863]
    settings = TrialSettings(rule="wg", span=4, attention_rate=0.5, weight_rate=0, cap=0.5)
    trace = agl.trace(mnist_conv, image, select=9, **settings.model_dump())
    result = feature_similarity.compute_rule_gains(mnist_conv, image[None], 9, settings)
    unattended = trace.response[1][0]
    expected = (trace.gain[1][-1] * unattended).sum((1, 2)) / unattended.sum((1, 2))
    assert_close(result.gains[1], expected, equal_nan=True)
    assert result.predictions.tolist() == [9]


def test_tuning_comparison_omits_features_without_gain():
    # With two classes, a feature's tuning is 1, −1 or, if its responses are equal, 0.
    responses = torch.tensor([[3.0, 1, 2, 0], [1, 5, 2, 0]])
    gains = torch.tensor([0.4, -0.1, 0.3, math.nan])
    (comparison,) = feature_similarity.compare_tuning_with_gains([responses], 0, [gains])
    assert comparison.tuning.tolist() == [1, -1, 0]
    assert_close(comparison.gains, gains[:3])
    assert comparison.correlation == pytest.approx(np.corrcoef([1, -1, 0], [0.4, -0.1, 0.3])[0, 1])


def test_response_curves_treat_nan_rule_gain_as_zero():
    curves = feature_similarity.compute_response_curves(
        torch.tensor([2.0, 4]), torch.tensor(0.5), torch.tensor(math.nan)
    )
    assert [curve.tolist() for curve in curves] == [[2, 4], [3, 6], [2, 4]]
