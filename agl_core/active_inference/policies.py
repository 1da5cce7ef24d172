"""Distributions over actions. An action is a position to look at, or `ANSWER_ACTION`."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

from agl_core.active_inference.beliefs.base import ActionValues, BeliefEstimate
from agl_core.active_inference.environments import World

ANSWER_ACTION = -1
"""The index of the last action, which gives the most probable answer and ends the episode."""


def compute_action_utilities(
    estimate: BeliefEstimate, action_values: ActionValues, discount: float
) -> Tensor:
    """Return each action's expected information gain plus discounted reward (1 for a correct answer)."""
    look_utilities = action_values.information + discount * action_values.confidence
    return torch.cat([look_utilities, estimate.answer_probabilities.max()[None]])


def compute_information_policy(
    estimate: BeliefEstimate, action_values: ActionValues, discount: float, temperature: float
) -> Tensor:
    """Return the softmax of the action utilities at `temperature`."""
    return (compute_action_utilities(estimate, action_values, discount) / temperature).softmax(0)


def compute_random_policy(world: World, visited: Sequence[int]) -> Tensor:
    """Return the uniform distribution over the positions that are not in `visited`."""
    weights = torch.ones(world.position_count + 1)
    weights[[*visited, ANSWER_ACTION]] = 0
    return weights / weights.sum()


def make_deterministic_policy(world: World, action: int) -> Tensor:
    """Return the distribution that selects `action` with probability 1."""
    return F.one_hot(torch.tensor(action % (world.position_count + 1)), world.position_count + 1).float()
