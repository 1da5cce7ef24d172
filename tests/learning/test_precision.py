from itertools import islice

import pytest
import torch
from torch.profiler import ProfilerActivity, profile

import agl_core as agl
from agl_core.learning import precision, rules
from agl_core.learning.attention import attend, run_unattended_pass
from agl_core.learning.rules import Approximate
from agl_core.learning.working_layers import make_working_layers
from agl_core.networks.architectures import build_network
from tests.support.networks import ARCHITECTURES, INPUT_SHAPE, get_weights, make_example

ALL_RULES = ["approx", "heb", "wg", "ebp", "qagrel", "agrel"]
# Each of these would make the host wait for a GPU.
SYNCHRONISING_OPERATORS = {
    "item",
    "_local_scalar_dense",
    "is_nonzero",
    "nonzero",
    "masked_select",
    "index",
    "equal",
}


@pytest.fixture(scope="module")
def batch():
    return tuple(tensor[::150] for tensor in agl.digits())


def compute_step_change(batch, name="dense", attention_rate=0.01, **settings):
    network = build_network(name, (1, 28, 28), tuple("0123456789"), 0, "cpu")
    before = get_weights(network)
    agl.Learner(network, attention_rate=attention_rate, **settings).step(*batch)
    assert network.dtype == torch.float32
    return torch.cat([(new - old).flatten() for new, old in zip(get_weights(network), before, strict=True)])


@pytest.mark.parametrize(("rule", "span"), [*((rule, 1) for rule in ALL_RULES), ("approx", 4), ("wg", 4)])
@pytest.mark.parametrize("name", ["dense", "small"])
def test_bfloat16_update_is_close_to_the_float32_update(batch, name, rule, span):
    full = compute_step_change(batch, name, rule=rule, span=span, exploration=1, precision="full")
    reduced = compute_step_change(batch, name, rule=rule, span=span, exploration=1, precision="bfloat16")
    assert not torch.equal(full, reduced)
    assert torch.cosine_similarity(full, reduced, dim=0) > 0.98
    assert float(reduced.norm() / full.norm()) == pytest.approx(1, abs=0.03)


@pytest.mark.parametrize("span", [1, 3])
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_bfloat16_supports_every_layer_type(name, span):
    sequential, _, images = make_example(name)
    changes = []
    for mode in ("full", "bfloat16"):
        network = agl.Network.from_torch(
            sequential.float(), INPUT_SHAPE, device="cpu"
        ).with_feedback_weights()
        before = get_weights(network)[0]
        agl.Learner(network, span=span, precision=mode).step(images, torch.tensor([0, 1, 2, 1]))
        changes.append((get_weights(network)[0] - before).flatten())
    assert torch.cosine_similarity(*changes, dim=0) > 0.95


def test_gain_below_bfloat16_resolution_changes_the_output(batch):
    network = build_network("dense", (1, 28, 28), tuple("0123456789"), 0, "cpu")
    effects = []
    for use_bfloat16 in (False, True):
        layers = make_working_layers(network, len(batch[0]), 5, use_bfloat16, torch.Generator())
        unattended = run_unattended_pass(layers, batch[0])
        last_frame = next(islice(attend(layers, Approximate(1e-4, 5, 0.5), unattended, batch[1]), 4, None))
        assert last_frame.activity[1].gain.abs().max() < 2**-9
        effects.append(last_frame.activity[-1].drive - unattended[-1].drive)
    assert (effects[1] - effects[0]).norm() < 0.1 * effects[0].norm()


@pytest.mark.parametrize("is_fast", [True, False])
def test_auto_precision_uses_bfloat16_only_with_hardware_support(batch, monkeypatch, is_fast):
    monkeypatch.setattr(precision, "has_fast_bfloat16", lambda device: is_fast)
    assert torch.equal(
        compute_step_change(batch), compute_step_change(batch, precision="bfloat16" if is_fast else "full")
    )


@pytest.mark.parametrize("rule", ALL_RULES)
def test_unchecked_step_uses_no_synchronising_operator(batch, rule, monkeypatch):
    monkeypatch.setattr(rules, "can_read_without_sync", lambda values: False)
    learner = agl.Learner(agl.load("mnist-conv", device="cpu").with_feedback_weights(), rule, span=2)
    learner.step_unchecked(*batch)  # The first step calibrates the rate.
    with profile(activities=[ProfilerActivity.CPU]) as profiler:
        learner.step_unchecked(*batch)
    # Nested operators belong to the CPU kernels, and would not run on a GPU.
    operators = {event.name.removeprefix("aten::") for event in profiler.events() if not event.cpu_parent}
    assert "convolution_backward" in operators
    assert not operators & SYNCHRONISING_OPERATORS


@pytest.mark.parametrize("rate", [0.001, 0.3, 50])
def test_skipping_the_clip_below_the_cap_is_bit_exact(batch, monkeypatch, rate):
    settings = {"span": 3, "attention_rate": rate, "weight_rate": 0.001}
    with_shortcut = compute_step_change(batch, "small", **settings)
    monkeypatch.setattr(rules, "can_read_without_sync", lambda values: False)
    assert torch.equal(with_shortcut, compute_step_change(batch, "small", **settings))
