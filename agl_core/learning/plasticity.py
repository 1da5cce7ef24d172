"""The last two phases of a trial: a reward turns the gains into an update. They receive no label."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from agl_core.config.learning import RuleSettings
from agl_core.learning.attention import Frame
from agl_core.learning.rules import make_rule
from agl_core.networks.layers import Layer
from agl_core.networks.updates import LayerUpdate


class Eligibility(NamedTuple):
    """A layer's eligibility: the final state, and the `x` and `u` of frame T − 1."""

    state: Tensor
    x: Tensor
    drive: Tensor


def get_eligibility(frame: Frame) -> list[Eligibility]:
    """Return each layer's eligibility. `frame` is frame T − 1."""
    return [
        Eligibility(state, y.x, y.drive) for state, y in zip(frame.next_state, frame.activity, strict=True)
    ]


def compute_reward_error(reward: Tensor, unattended_probabilities: Tensor, selected: Tensor) -> Tensor:
    """ρ = r − σ⁰_s"""
    expected = unattended_probabilities.gather(1, selected[:, None])[:, 0]
    return reward.to(expected) - expected


def scale_reward_error(error: Tensor, reward: Tensor, power: float, class_count: int) -> Tensor:
    """ρ / σ⁰_s^power. With power 1 this is AGREL's δ. To bound it, σ⁰_s is at least half of chance."""
    return error / (reward - error).clamp_min(0.5 / class_count) ** power if power else error


def compute_updates(
    layers: Sequence[Layer], settings: RuleSettings, eligibility: Sequence[Eligibility], error: Tensor
) -> list[LayerUpdate]:
    """Return each layer's update under `settings.rule`, where `error`, (N,), is each trial's ρ."""
    rule = make_rule(settings)
    step = settings.k * error
    return [
        rule.compute_update(layer, y.state, y.x, y.drive, step)
        for layer, y in zip(layers, eligibility, strict=True)
    ]


def apply_updates(layers: Sequence[Layer], updates: Sequence[LayerUpdate]) -> None:
    """Add `updates` to the weights, feedback weights and biases of `layers`, in place."""
    for layer, update in zip(layers, updates, strict=True):
        if layer.feedback_weight is not None:
            update.weight.add_to(layer.feedback_weight, layer.weight)
        update.weight.add_to(layer.weight, layer.weight)
        if layer.bias is not None:
            layer.bias.add_(update.bias)
