import pytest
import torch
from torch.testing import assert_close

from agl_core.learning.plasticity import scale_reward_error


def test_full_surprise_gives_the_cross_entropy_gradient_in_expectation():
    probabilities, onehots = torch.tensor([0.2, 0.5, 0.3]), torch.eye(3)
    reward = onehots[0]
    error = scale_reward_error(reward - probabilities, reward, power=1, class_count=3)
    assert_close((probabilities * error) @ (onehots - probabilities), onehots[0] - probabilities)


def test_surprise_divides_by_at_least_half_of_chance():
    error = scale_reward_error(torch.tensor(0.999), torch.tensor(1.0), power=1, class_count=10)
    assert error == pytest.approx(0.999 / 0.05)
