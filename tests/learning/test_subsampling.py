import pytest
import torch
from torch import nn
from torch.testing import assert_close

import agl_core as agl
from agl_core.learning.subsampling import sample_trials


def compute_step_change(network, images, labels, **settings):
    learner = agl.Learner(network.copy(), **settings)
    trials = learner.step(images, labels)
    pairs = zip(learner.network.layers, network.layers, strict=True)
    return torch.cat([(new.weight - old.weight).flatten() for new, old in pairs]), trials


@pytest.fixture
def example():
    torch.manual_seed(0)
    feature_modules = nn.Conv2d(1, 3, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Dropout(0.3), nn.Flatten()
    network = agl.Network.from_torch(nn.Sequential(*feature_modules, nn.Linear(12, 3)).double(), (1, 6, 6))
    return network, 6 * torch.randn(8, 1, 6, 6), torch.randint(3, (8,))


def test_sample_weights_are_unbiased_and_large_trials_are_sampled_more_often():
    magnitudes, generator = torch.tensor([0.2, 0.5, 1, 2, 4, 40, 0, 0]), torch.Generator().manual_seed(0)
    samples = torch.zeros(6000, 8)
    for row in samples:
        indices, weights = sample_trials(magnitudes, 0.5, generator)
        row[indices] = weights
    assert samples.count_nonzero(1).unique().tolist() == [4]
    assert_close(samples.mean(0), (magnitudes > 0).float(), atol=0.08, rtol=0)
    assert samples.count_nonzero(0)[:6].diff().min() >= 0 and samples[:, 0].count_nonzero() < 2000


@pytest.mark.parametrize(("magnitudes", "count"), [([0.0] * 8, 2), ([0.3], 1)])
def test_all_zero_magnitudes_or_a_single_trial_give_weights_of_one(magnitudes, count):
    assert sample_trials(torch.tensor(magnitudes), 0.25, torch.Generator())[1].tolist() == [1] * count


@pytest.mark.parametrize(
    ("rule", "span"), [("approx", 1), ("approx", 3), ("heb", 3), ("ebp", 1), ("qagrel", 1), ("agrel", 1)]
)
def test_keeping_every_trial_matches_the_full_batch(example, rule, span):
    full, trials = compute_step_change(*example, rule=rule, span=span)
    reordered, reordered_trials = compute_step_change(*example, rule=rule, span=span, keep=0.99)
    assert_close(reordered, full, atol=1e-12, rtol=0)
    assert_close(reordered_trials, trials)


@pytest.mark.parametrize("rule", ["approx", "ebp"])
def test_subsampled_update_is_unbiased(example, rule):
    full, subsampled = (
        torch.stack(
            [compute_step_change(*example, rule=rule, seed=seed, keep=keep)[0] for seed in range(400)]
        )
        for keep in (1, 0.5)
    )
    assert (subsampled - full).norm(dim=1).median() > 0.1 * full.norm(dim=1).median()
    assert (subsampled - full).mean(0).norm() < 0.1 * full.mean(0).norm()


def test_weight_gain_rejects_subsampling(example):
    with pytest.raises(agl.AglError, match="keep must be 1"):
        agl.Learner(example[0], "wg", keep=0.5)
