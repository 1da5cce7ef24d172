from dataclasses import replace

import pytest
import torch
from torch import nn
from torch.nn import functional as F

import agl_core as agl
from agl_core.tracing.metrics import TRIAL_METRICS
from tests.support.networks import CLASS_COUNT, make_example
from tests.support.reference_rules import run_reference_trial


def test_alignment_is_one_for_a_single_uncapped_hebbian_iteration():
    _, network, images = make_example("strided and padded")
    trace = agl.trace(network, images[0], "approx", span=1, attention_rate=1e-4, weight_rate=0.1)
    assert TRIAL_METRICS["alignment"](trace, [2]) == pytest.approx(1, abs=1e-9)


@pytest.mark.parametrize("rule", ["wg", "approx"])
def test_alignment_matches_the_reference_rules(rule):
    sequential, network, images = make_example("dense")
    settings, label = {"rule": rule, "span": 3, "attention_rate": 6.0, "weight_rate": 0.1}, 1
    probabilities = sequential(images[:1]).softmax(1)[0]
    brier_score = (probabilities - F.one_hot(torch.tensor(label), CLASS_COUNT)).square().sum() / 2
    # Parameters and changes alternate between weights and biases, and the metric ignores the biases.
    gradients = torch.autograd.grad(brier_score, list(sequential.parameters())[::2])
    mean_change = 0
    for select, probability in enumerate(probabilities.tolist()):
        changes = run_reference_trial(sequential, images[0], select=select, label=label, **settings)[
            "changes"
        ]
        mean_change += probability * nn.utils.parameters_to_vector(changes[::2])
    expected = float(F.cosine_similarity(mean_change, -nn.utils.parameters_to_vector(gradients), dim=0))

    alignment = TRIAL_METRICS["alignment"](agl.trace(network, images[0], **settings), [label])

    assert alignment == pytest.approx(expected) and expected < 0.999


@pytest.mark.parametrize("labels", [[], [0, 1]])
def test_alignment_requires_exactly_one_label(labels):
    _, network, images = make_example("dense")
    with pytest.raises(agl.AglError, match=f"exactly one label, got {len(labels)}"):
        TRIAL_METRICS["alignment"](agl.trace(network, images[0], span=1), labels)


@pytest.mark.parametrize(
    ("trajectories", "expected"),
    [
        ([[0, 0.1, 0.2], [0, -0.2, -0.4]], 0),
        ([[0, 0.2, 0.2], [0, -0.2, -0.4]], 0.1 / 0.4),
        ([[0, 0.1, 0.2], [0, -0.5, -0.2]], 0.4 / 0.5),
    ],
)
def test_bend_is_the_largest_deviation_from_a_ramp_over_the_largest_gain(trajectories, expected):
    _, network, images = make_example("dense")
    gains = [torch.tensor(trajectory)[:, None] for trajectory in trajectories]
    trace = replace(agl.trace(network, images[0], span=2), gain=gains)
    assert TRIAL_METRICS["bend"](trace, []) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("label", "expected"), [(0, 3), (1, 1)])
def test_signs_changed_counts_the_weights_that_cross_zero(label, expected):
    # Both outputs are 0.3, so ρ = ±0.5 and fb = (0.5, −0.5). Row 0 changes by ±0.25, and row 1 by ∓0.25.
    linear = nn.Linear(3, 2, bias=False)
    linear.weight.data = torch.tensor([[-0.1, 0.7, -0.3], [0.2, 0.2, -0.1]])
    network = agl.Network.from_torch(nn.Sequential(nn.Flatten(), linear), (1, 1, 3))
    settings = {"span": 1, "attention_rate": 1e-3, "weight_rate": 1, "select": 0}
    trace = agl.trace(network, torch.ones(1, 1, 3), "approx", **settings)
    assert TRIAL_METRICS["signs_changed"](trace, [label]) == expected
