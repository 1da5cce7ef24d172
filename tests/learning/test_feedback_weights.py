import pytest
import torch
from torch import nn
from torch.testing import assert_close

import agl_core as agl
from tests.support.networks import ARCHITECTURES, RULES, get_changes, get_weights, make_example
from tests.support.reference_rules import run_reference_trial

SETTINGS = {"span": 3, "attention_rate": 2.0, "weight_rate": 0.2, "select": 1, "label": 2}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_trace_with_feedback_weights_matches_the_reference_rules(name, rule):
    sequential, network, images = make_example(name)
    network = network.with_feedback_weights()
    trace = agl.trace(network, images[0], rule=rule, **SETTINGS)
    feedback_weights = [layer.feedback_weight for layer in network.layers]
    expected = run_reference_trial(sequential, images[0], rule, feedback_weights=feedback_weights, **SETTINGS)
    assert_close([trace.gain, get_changes(trace, network)], [expected["gain"], expected["changes"]])


@pytest.mark.parametrize("rule", RULES)
def test_forward_and_feedback_weights_get_the_same_update(rule):
    _, tied_network, images = make_example("strided and padded")
    network = tied_network.with_feedback_weights()
    differences = [layer.weight - layer.feedback_weight for layer in network.layers[1:]]
    agl.Learner(network, rule, span=2, attention_rate=1).step(images, torch.tensor([0, 1, 2, 1]))
    assert not torch.equal(network.layers[-1].weight, tied_network.layers[-1].weight)
    assert_close([layer.weight - layer.feedback_weight for layer in network.layers[1:]], differences)


@pytest.mark.parametrize("rule", ["ebp", "qagrel", "agrel"])
def test_baseline_backpropagates_through_the_feedback_weights(rule):
    torch.manual_seed(0)
    sequential = nn.Sequential(nn.Flatten(), nn.Linear(4, 5), nn.ReLU(), nn.Linear(5, 3)).double()
    network = agl.Network.from_torch(sequential, (1, 1, 4), device="cpu").with_feedback_weights()
    feedback_weight, before = network.layers[1].feedback_weight.clone(), get_weights(network)
    image = torch.rand(1, 1, 1, 4, dtype=torch.float64)

    agl.Learner(network, rule, attention_rate=0.1).step(image, torch.tensor([1]))

    first_weight_change, _, _, output_bias_change = (
        new - old for new, old in zip(get_weights(network), before, strict=True)
    )
    hidden_feedback = (sequential[:2](image)[0] > 0) * (output_bias_change @ feedback_weight)
    assert hidden_feedback.any()
    assert_close(first_weight_change, hidden_feedback.outer(image.flatten()))


def test_ebp_trains_by_feedback_alignment():
    metrics = agl.train(rule="ebp", network="tiny", separate_feedback=True, epochs=5).record.metrics
    assert metrics[-1].angles["Output"] < metrics[0].angles["Output"] - 10
    assert metrics[-1].accuracy > 0.85


def test_gradcam_uses_the_forward_weights():
    _, network, images = make_example("average pool")
    first, second = (agl.trace(n, images[0]) for n in (network, network.with_feedback_weights()))
    assert_close(first.signed_gradcam[0], second.signed_gradcam[0])
    assert not first.gain[0].allclose(second.gain[0])


def test_feedback_angles_start_near_90_degrees_and_decrease(tmp_path):
    metrics = agl.train(separate_feedback=True, epochs=3, out=tmp_path).record.metrics
    assert metrics[0].angles == pytest.approx({"Conv 2": 90, "Dense 3": 90, "Output": 90}, abs=5)
    assert metrics[-1].angles["Output"] < metrics[0].angles["Output"] - 3
    assert metrics[-1].accuracy > 0.6
