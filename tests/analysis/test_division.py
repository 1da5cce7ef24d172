"""The premises of the question `division`: heb is unbounded, clipped is bounded, and both are measured."""

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import agl_core as agl
from tests.support.networks import get_weights, make_example


def make_one_unit_network(bias):
    """Attending to class 0 gives the hidden unit a gain of −cap, so class 1's drive is 1 − cap + `bias`."""
    sequential = nn.Sequential(nn.Flatten(), nn.Linear(1, 1, bias=False), nn.ReLU(), nn.Linear(1, 2)).double()
    sequential.load_state_dict(
        {
            "1.weight": torch.ones(1, 1),
            "3.weight": torch.tensor([[0.0], [1]]),
            "3.bias": torch.tensor([0, bias], dtype=torch.float64),
        }
    )
    return agl.Network.from_torch(sequential, (1, 1, 1), device="cpu")


@pytest.mark.parametrize("residual_drive", [1e-6, 1e-9])
def test_near_zero_drive_makes_heb_unbounded_but_not_clipped(residual_drive):
    image, changes = torch.ones(1, 1, 1), {}
    for rule in ("heb", "clipped"):
        network = make_one_unit_network(residual_drive - 0.875)
        trace = agl.trace(
            network, image, rule, span=2, attention_rate=1, weight_rate=1, select=0, label=0, cap=0.125
        )
        assert float(trace.drive[1][1, 1]) == pytest.approx(residual_drive, rel=1e-6)
        changes[rule] = float(trace.bias_change[1].abs().max())
    assert changes["heb"] > 0.01 / residual_drive and changes["clipped"] <= 1


def test_learner_records_largest_quotient():
    _, network, images = make_example("dense", dropout=False)
    traces = [agl.trace(network, image, "heb", span=3, attention_rate=2) for image in images]
    quotients = [
        (beta[-1] / u[-2]).abs().max() for t in traces for beta, u in zip(t.state, t.drive, strict=True)
    ]
    learner = agl.Learner(network, "heb", span=3, attention_rate=2, weight_rate=0, exploration=0)
    for image in images:
        learner.step(image[None], [0])
    assert_close(learner.largest_quotient, max(quotients))


def test_float64_run_shares_initial_weights_and_resumes_in_float64(few_digits):
    float32_run, float64_run = (
        agl.train("few", network="tiny", rule="heb", span=2, epochs=1, precision=precision)
        for precision in ("full", "float64")
    )
    assert_close(
        [w.double() for w in get_weights(float32_run.network(0))],
        get_weights(float64_run.network(0)),
        atol=0,
        rtol=0,
    )
    resumed = agl.resume(float64_run.directory, epochs=2)
    assert resumed.network().dtype == torch.float64
    assert resumed.record.largest_quotient >= float64_run.record.largest_quotient > 0
    with pytest.raises(agl.AglError, match="float64 needs a network whose weights are float64"):
        agl.Learner(float32_run.network(), precision="float64")
