import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

import agl_core as agl
from agl_core.learning.baselines import compute_agrel_error
from agl_core.networks.architectures import build_network
from tests.support.networks import ARCHITECTURES, get_weights, make_example

LABELS = torch.tensor([0, 1, 2, 1])


def compute_sgd_step(sequential, loss, rate):
    gradients = torch.autograd.grad(loss, sequential.parameters())
    return [w.detach() - rate * g for w, g in zip(sequential.parameters(), gradients, strict=True)]


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_ebp_is_sgd_on_the_cross_entropy(name):
    sequential, network, images = make_example(name, dropout=False)
    agl.Learner(network, "ebp", attention_rate=0.1).step(images, LABELS)
    loss = F.cross_entropy(sequential(images), LABELS, reduction="sum")
    assert_close(get_weights(network), compute_sgd_step(sequential, loss, 0.1))


@pytest.mark.parametrize("name", ARCHITECTURES)
def test_qagrel_is_sgd_on_the_squared_error_of_the_selected_output(name):
    sequential, network, images = make_example(name, dropout=False)
    trials = agl.Learner(network, "qagrel", weight_rate=0.1, exploration=0.5).step(images, LABELS)
    values = sequential(images)[range(4), trials.selected.tolist()]
    assert_close(
        get_weights(network), compute_sgd_step(sequential, (trials.reward - values).square().sum() / 2, 0.1)
    )


@pytest.mark.parametrize("seed", range(4))
def test_agrel_matches_equation_2(seed):
    network = build_network("sigmoid", (1, 8, 8), ("a", "b"), seed, "cpu")
    v, c, w, b = get_weights(network)
    image = torch.rand(1, 1, 8, 8, generator=torch.Generator().manual_seed(seed))
    x = image.flatten()
    y = (v @ x + c).sigmoid()

    trials = agl.Learner(network, "agrel", attention_rate=0.1, seed=seed).step(
        image, torch.tensor([seed % 2])
    )

    s, sigma = int(trials.selected), (w @ y + b).softmax(0)
    delta = min((1 - sigma[s]) / sigma[s], 2) if s == seed % 2 else -1
    fb_z, fb_y = delta * torch.eye(2)[s], delta * y * (1 - y) * w[s]
    expected = [v + 0.1 * fb_y.outer(x), c + 0.1 * fb_y, w + 0.1 * fb_z.outer(y), b + 0.1 * fb_z]
    assert_close(get_weights(network), expected)


def test_agrel_error_is_the_cross_entropy_gradient_in_expectation():
    output, onehots, label = torch.tensor([[0.3, 0.0, -0.2]]), torch.eye(3), 2
    errors = compute_agrel_error(output.expand(3, -1), onehots, onehots[:, label, None])
    assert_close(output.softmax(1) @ errors, onehots[label] - output.softmax(1))


def test_agrel_samples_its_selection_regardless_of_exploration():
    _, network, images = make_example("dense", dropout=False)
    learner = agl.Learner(network, "agrel", weight_rate=0, exploration=0)
    selected = learner.step(images[:1].expand(9000, -1, -1, -1), torch.zeros(9000, dtype=int)).selected
    assert_close(selected.bincount().double() / 9000, network.predict(images)[0], atol=0.02, rtol=0)


@pytest.mark.parametrize(("rule", "uses_label"), [("qagrel", False), ("agrel", False), ("ebp", True)])
def test_only_ebp_depends_on_the_label_of_an_unrewarded_trial(rule, uses_label):
    results = []
    for offset in (1, 2):
        _, network, images = make_example("dense", dropout=False)
        selected = agl.Learner(network, rule, weight_rate=0).step(images, LABELS).selected
        agl.Learner(network, rule).step(images, (selected + offset) % 3)
        results.append(get_weights(network)[0])
    assert torch.equal(*results) != uses_label


def test_trace_rejects_a_baseline_rule():
    _, network, images = make_example("dense")
    with pytest.raises(agl.AglError, match="rule cannot be 'ebp'"):
        agl.trace(network, images[0], rule="ebp")
