import json
import pickle
from pathlib import Path

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import agl_core as agl
from tests.support.networks import ARCHITECTURES, RULES, THESIS_RULES, get_changes, get_weights, make_example
from tests.support.reference_rules import run_reference_trial

WORKED_EXAMPLE = json.loads((Path(__file__).with_name("worked-example.json")).read_bytes())


def to_float64(values):
    return torch.tensor(values, dtype=torch.float64)


@pytest.mark.parametrize("rule", THESIS_RULES)
def test_trace_matches_the_worked_example(rule):
    sequential = nn.Sequential(nn.Flatten(), nn.Linear(2, 3), nn.ReLU(), nn.Linear(3, 2)).double()
    for module, weight, bias in zip(
        sequential[1::2], WORKED_EXAMPLE["weights"], WORKED_EXAMPLE["biases"], strict=True
    ):
        module.load_state_dict({"weight": to_float64(weight), "bias": to_float64(bias)})
    network = agl.Network.from_torch(sequential, (1, 1, 2))

    trace = agl.trace(network, to_float64(WORKED_EXAMPLE["image"]), rule=rule, **WORKED_EXAMPLE["settings"])

    for name, expected in WORKED_EXAMPLE[rule].items():
        assert_close(list(getattr(trace, name)), [to_float64(part) for part in expected], atol=1e-9, rtol=0)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", ARCHITECTURES)
@pytest.mark.parametrize("reward", [0, 1])
def test_trace_matches_the_reference_rules(name, rule, reward):
    sequential, network, images = make_example(name, seed=reward)
    select = int(network.predict(images)[0].argmin())
    settings = {"rule": rule, "span": 4, "attention_rate": 6.0, "weight_rate": 0.3, "cap": 0.4}
    settings |= {"select": select, "label": select if reward else (select + 1) % 3}

    trace = agl.trace(network, images[0], **settings)
    expected = run_reference_trial(sequential, images[0], **settings)

    assert max(gain.abs().max() for gain in trace.gain) == 0.4, "the cap must be reached"
    assert trace.gain[0].abs().max() > 0, "feedback must reach the first layer"
    assert_close(
        {name: getattr(trace, name) for name in ("gain", "response", "probabilities")}
        | {"changes": get_changes(trace, network)},
        expected,
        atol=1e-10,
        rtol=1e-9,
    )


@pytest.mark.parametrize("rule", RULES)
def test_blank_image_with_zero_biases_changes_only_the_output_bias(rule):
    sequential, _, images = make_example("strided and padded")
    for name, parameter in sequential.named_parameters():
        if name.endswith("bias"):
            nn.init.zeros_(parameter)
    network = agl.Network.from_torch(sequential, images.shape[1:])

    trace = agl.trace(network, torch.zeros_like(images[0]), rule=rule, label=0)

    assert all((change == 0).all() for change in trace.weight_change + trace.bias_change[:-1])
    assert trace.bias_change[-1].isfinite().all()
    assert trace.share_moved.isnan().all()


def test_trace_and_what_if_do_not_mutate_their_arguments():
    _, network, images = make_example("strided and padded")
    weights, image = get_weights(network), images[0].clone()

    trace = agl.trace(network, images[0], label=1)
    agl.what_if(network, trace, reward=True)
    trace.image.zero_()

    assert_close([*get_weights(network), images[0]], [*weights, image], atol=0, rtol=0)


def test_trace_defaults_to_the_predicted_class_and_has_no_changes_without_a_label():
    _, network, images = make_example("dense")
    trace = agl.trace(network, images[0], span=3)
    assert trace.selected == trace.predicted == network.predict(images)[0].argmax()
    assert trace.weight_change is trace.reward is trace.gradcam is trace.share_moved is None


def test_trace_can_be_pickled():
    _, network, images = make_example("overlapping max pool")
    trace = agl.trace(network, images[0], label=0)
    assert_close(pickle.loads(pickle.dumps(trace)).gradcam, trace.gradcam)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("reward", [False, True])
def test_what_if_matches_the_updated_network(rule, reward):
    sequential, network, images = make_example("strided and padded")
    trace = agl.trace(network, images[0], rule=rule, weight_rate=0.02, select=1, label=1 if reward else 2)
    relative_changes = [
        float(d.norm() / layer.weight.norm())
        for d, layer in zip(trace.weight_change, network.layers, strict=True)
    ]
    for parameter, change in zip(sequential.parameters(), get_changes(trace, network), strict=True):
        parameter.data += change
    updated_trace = agl.trace(agl.Network.from_torch(sequential, images.shape[1:]), images[0], select=1)

    outcome = agl.what_if(network, trace, reward)

    assert outcome.error == pytest.approx(reward - trace.probabilities[0, 1].item())
    assert outcome.relative_change == pytest.approx(relative_changes)
    assert_close(outcome.probabilities, updated_trace.probabilities[0])
    assert_close(outcome.signed_gradcam, updated_trace.signed_gradcam[0])
    assert (outcome.probabilities[1] > trace.probabilities[0, 1]) == reward


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"rule": "hebb"}, "rule cannot be 'hebb'.*'approx', 'heb', 'clipped' or 'wg'"),
        ({"span": 0}, "span cannot be 0"),
        ({"span": 2.5}, "span cannot be 2.5"),
        ({"span": 10**9}, "less than or equal to 1000"),
        ({"attention_rate": float("nan")}, "attention_rate cannot be nan"),
        ({"attention_rate": 0}, "attention_rate cannot be 0"),
        ({"weight_rate": -1}, "weight_rate cannot be -1"),
        ({"cap": 1.5}, "cap cannot be 1.5"),
        ({"rule": "wg", "attention_rate": 1, "weight_rate": 2}, "could change sign"),
        ({"select": 10}, "select must be from 0 to 9.*not 10"),
        ({"select": -1}, "not -1"),
        ({"select": "three"}, "select must be from 0 to 9"),
        ({"label": 1.5}, "label must be from 0 to 9"),
        ({"label": [1, 2]}, "label must have shape"),
        ({"image": torch.zeros(28, 28)}, r"Expected shape \(1, 28, 28\), not \(28, 28\)"),
        ({"image": torch.zeros(1, 28, 28, dtype=torch.uint8)}, "float tensors"),
        ({"image": torch.full((1, 28, 28), torch.nan)}, "NaN"),
        ({"image": torch.full((1, 28, 28), 255.0)}, r"\[0, 1\].*255"),
        ({"network": "mnist-conv"}, "Expected a Network"),
    ],
)
def test_invalid_argument_raises_a_one_line_error(mnist_conv, arguments, message):
    with pytest.raises(agl.AglError, match=message) as raised:
        agl.trace(**{"network": mnist_conv, "image": torch.zeros(1, 28, 28)} | arguments)
    assert "\n" not in str(raised.value)


def test_trace_above_the_memory_limit_is_rejected():
    wide = nn.Sequential(nn.Conv2d(1, 64, 1), nn.AvgPool2d(256), nn.Flatten(), nn.Linear(64, 2))
    with pytest.raises(agl.AglError, match="lower the span"):
        agl.trace(agl.Network.from_torch(wide, (1, 256, 256)), torch.zeros(1, 256, 256), span=1000)


def test_default_weight_change_is_under_one_percent(mnist_conv):
    images = agl.digits().images
    trace = agl.trace(mnist_conv, images[4863], select=9, label=9)
    assert 0 < max(agl.what_if(mnist_conv, trace, reward=True).relative_change) < 0.01


@pytest.mark.parametrize("rate", [1e-3, 1e-7])
def test_what_if_rejects_a_trace_from_before_a_small_update(rate):
    network, (images, labels) = agl.load("mnist-conv"), agl.digits()
    trace = agl.trace(network, images[0], span=2)
    assert agl.what_if(network.copy(), pickle.loads(pickle.dumps(trace)), reward=True).reward == 1
    agl.Learner(network, attention_rate=rate, exploration=1).step(images[4863:4864], labels[4863:4864])
    with pytest.raises(agl.AglError, match="since its weights last changed"):
        agl.what_if(network, trace, reward=True)


def test_what_if_rejects_a_trace_of_another_network(mnist_conv):
    image = agl.digits().images[4863]
    _, other, images = make_example("dense")
    for record in (image, agl.trace(other, images[0]), agl.trace(agl.load("mnist-conv-early"), image)):
        with pytest.raises(agl.AglError, match="a Trace of this network"):
            agl.what_if(mnist_conv, record, reward=True)
