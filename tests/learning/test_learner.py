import pytest
import torch
from torch import nn
from torch.testing import assert_close

import agl_core as agl
from agl_core.networks.architectures import initialise_weights
from agl_core.networks.transforms import Dropout
from tests.support.networks import ARCHITECTURES, RULES, get_changes, get_weights, make_example
from tests.support.reference_rules import run_reference_trial

LABELS = torch.tensor([0, 1, 2, 1])
SETTINGS = {"span": 3, "attention_rate": 2.0, "weight_rate": 0.2}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", ARCHITECTURES)
def test_batch_update_combines_the_traced_changes(name, rule):
    _, network, images = make_example(name, dropout=False)
    before = get_weights(network)
    traces = [
        agl.trace(network, x, rule=rule, label=y, **SETTINGS) for x, y in zip(images, LABELS, strict=True)
    ]
    changes = [torch.stack(parts) for parts in zip(*(get_changes(t, network) for t in traces), strict=True)]

    trials = agl.Learner(network, rule=rule, exploration=0, **SETTINGS).step(images, LABELS)

    expected = [
        w * (1 + change / w).prod(0) if rule == "wg" else w + change.sum(0)
        for w, change in zip(before, changes, strict=True)
    ]
    assert_close(get_weights(network), expected)
    assert trials.error.tolist() == pytest.approx([trace.error for trace in traces])


@pytest.mark.parametrize("rule", RULES)
def test_dropout_mask_is_fixed_through_all_frames(rule):
    sequential, network, images = make_example("strided and padded")
    before = get_weights(network)
    # The mask is the learner's first random sample, so a generator with the same seed reproduces it.
    dropout = Dropout(0.5, (3, 3, 2)).sample_mask(1, torch.float64, torch.Generator().manual_seed(7))

    trials = agl.Learner(network, rule=rule, seed=7, **SETTINGS).step(images[:1], LABELS[:1])

    assert set(dropout.mask.flatten().tolist()) == {0, 2}
    expected = run_reference_trial(
        sequential,
        images[0],
        rule,
        select=int(trials.selected),
        label=0,
        dropout_mask=dropout.mask[0],
        **SETTINGS,
    )
    assert_close(
        [new - old for new, old in zip(get_weights(network), before, strict=True)], expected["changes"]
    )


def test_dropout_mask_has_the_drop_probability_and_mean_one():
    mask = Dropout(0.8, (1000,)).sample_mask(50, torch.float32, torch.Generator().manual_seed(0)).mask
    assert (mask == 0).float().mean() == pytest.approx(0.8, abs=0.01)
    assert mask.mean() == pytest.approx(1, abs=0.05)


def test_update_is_independent_of_the_label_of_an_unrewarded_trial():
    results = []
    for offset in (1, 2):
        _, network, images = make_example("dense", dropout=False)
        wrong_labels = (network.predict(images).argmax(1) + offset) % 3
        agl.Learner(network, exploration=0).step(images, wrong_labels)
        results.append(get_weights(network))
    assert_close(*results, atol=0, rtol=0)


@pytest.mark.parametrize("exploration", [0, 0.3, 1])
def test_exploration_samples_from_the_softmax(exploration):
    _, network, images = make_example("dense", dropout=False)
    probabilities = network.predict(images)[0]
    learner = agl.Learner(network, exploration=exploration, weight_rate=0)

    selected = learner.step(images[:1].expand(20_000, -1, -1, -1), torch.zeros(20_000, dtype=int)).selected

    expected = exploration * probabilities + (1 - exploration) * (probabilities == probabilities.max())
    assert_close(selected.bincount(minlength=3).double() / 20_000, expected, atol=0.012, rtol=0)


def test_result_depends_on_the_seed_and_not_on_the_global_generator():
    def train_one_step(seed, global_seed):
        _, network, images = make_example("strided and padded")
        torch.manual_seed(global_seed)
        agl.Learner(network, seed=seed, exploration=0.5).step(images, LABELS)
        return torch.cat([weight.flatten() for weight in get_weights(network)])

    assert torch.equal(train_one_step(1, global_seed=0), train_one_step(1, global_seed=5))
    assert not torch.equal(train_one_step(1, global_seed=0), train_one_step(2, global_seed=0))


@pytest.mark.parametrize(("rule", "min_accuracy"), [("approx", 0.8), ("heb", 0.8), ("wg", 0.4)])
def test_learner_learns_digits_from_reward(rule, min_accuracy):
    torch.manual_seed(0)
    sequential = nn.Sequential(nn.Flatten(), nn.Linear(784, 400), nn.ReLU(), nn.Linear(400, 10))
    network = agl.Network.from_torch(
        initialise_weights(sequential, 0.1, torch.default_generator), (1, 28, 28)
    )
    images, labels = agl.digits()
    train_indices, test_indices = torch.randperm(5000).split(4000)
    learner = agl.Learner(
        network, rule=rule, span=2, attention_rate=0.2 if rule == "wg" else 0.01, exploration=1
    )

    for batch in train_indices.repeat(4).split(32):
        learner.step(images[batch], labels[batch])

    assert (
        network.predict(images[test_indices]).argmax(1) == labels[test_indices]
    ).float().mean() > min_accuracy


@pytest.mark.parametrize(
    ("corrupt_batch", "message"),
    [
        (lambda x, y: (x[0], y), r"Expected shape \(N, 2, 7, 6\)"),
        (lambda x, y: (x / 0, y), "NaN or infinity"),
        (lambda x, y: (x, y[:3]), r"labels must have shape \(4,\)"),
        (lambda x, y: (x, y + 1), "from 0 to 2.*not 3"),
        (lambda x, y: (x[:0], y[:0]), "at least one image"),
        (lambda x, y: (x * 1e308, y), "diverged"),
    ],
)
def test_invalid_batch_raises_and_leaves_the_weights_unchanged(corrupt_batch, message):
    _, network, images = make_example("dense")
    before = get_weights(network)
    with pytest.raises(agl.AglError, match=message):
        agl.Learner(network, attention_rate=1, weight_rate=1000).step(*corrupt_batch(images, LABELS))
    assert_close(get_weights(network), before, atol=0, rtol=0)


@pytest.mark.parametrize("optimiser", ["none", "adam"])
@pytest.mark.parametrize("rule", ["approx", "wg", "ebp"])
def test_set_pace_scales_the_weight_rate(rule, optimiser):
    weights = []
    for weight_rate, rate_scale in ((0.1, 0.25), (0.025, 1)):
        _, network, images = make_example("dense")
        learner = agl.Learner(network, rule, 2, 0.5, weight_rate, optimiser=optimiser)
        learner.set_pace(rate_scale)
        learner.step(images, torch.tensor([0, 1, 2, 0]))
        weights.append(get_weights(network))
    assert_close(*weights)
