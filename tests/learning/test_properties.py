"""Properties that hold for any network and image, tested on seeded random ones."""

import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F
from torch.testing import assert_close

import agl_core as agl
from tests.support.networks import ARCHITECTURES, CLASS_COUNT, RULES, get_changes, get_weights, make_example

examples = st.builds(make_example, st.sampled_from(list(ARCHITECTURES)), st.integers(0, 10_000))
class_indices = st.integers(0, CLASS_COUNT - 1)
hebbian_rules = st.sampled_from(["heb", "approx"])
strong_attention = st.fixed_dictionaries(
    {"span": st.integers(1, 8), "attention_rate": st.floats(0.1, 100), "cap": st.floats(0.05, 1)}
)
UNCAPPED_SETTINGS = {"span": 1, "attention_rate": 1e-4, "weight_rate": 0.3}


@given(examples, hebbian_rules, class_indices, class_indices)
def test_one_iteration_gives_the_gradient_of_log_probability(example, rule, select, label):
    sequential, network, images = example
    log_probability = sequential(images[:1]).log_softmax(1)[0, select]
    error = (select == label) - log_probability.exp().item()
    gradients = torch.autograd.grad(log_probability, list(sequential.parameters()))

    trace = agl.trace(network, images[0], rule=rule, select=select, label=label, **UNCAPPED_SETTINGS)

    assert_close(get_changes(trace, network), [0.3 * error * gradient for gradient in gradients])


@given(examples, hebbian_rules, class_indices)
def test_expected_change_is_a_gradient_step_on_the_brier_score(example, rule, label):
    sequential, network, images = example
    probabilities = sequential(images[:1]).softmax(1)[0]
    brier_score = (F.one_hot(torch.tensor(label), CLASS_COUNT) - probabilities).square().sum() / 2
    gradients = torch.autograd.grad(brier_score, list(sequential.parameters()))

    changes = [
        get_changes(
            agl.trace(network, images[0], rule=rule, select=s, label=label, **UNCAPPED_SETTINGS), network
        )
        for s in range(CLASS_COUNT)
    ]

    expected_change = [
        torch.stack(parts, -1) @ probabilities.detach() for parts in zip(*changes, strict=True)
    ]
    assert_close(expected_change, [-0.3 * gradient for gradient in gradients])


@given(examples, st.sampled_from(RULES), strong_attention, class_indices)
def test_gains_start_at_zero_stay_capped_and_activate_no_undriven_unit(example, rule, settings, select):
    _, network, images = example
    trace = agl.trace(network, images[0], rule=rule, select=select, weight_rate=0, **settings)
    for layer, gain, drive, response in zip(
        network.layers, trace.gain, trace.drive, trace.response, strict=True
    ):
        assert (gain[0] == 0).all()
        assert gain.abs().max() <= settings["cap"]
        assert layer.activation == "linear" or (response[drive <= 0] == 0).all()


@given(examples, strong_attention, st.floats(0, 0.99), class_indices)
def test_weight_gain_preserves_signs(example, settings, k, label):
    _, network, images = example
    before = get_weights(network)
    learner = agl.Learner(network, rule="wg", weight_rate=k * settings["attention_rate"], **settings)

    learner.step(images.repeat(4, 1, 1, 1), torch.full((16,), label))

    assert all((old * new >= 0).all() for old, new in zip(before, get_weights(network), strict=True))
