"""The attentional phase, for a batch of trials. Training and tracing both run this code."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from agl_core.learning.rules import Rule
from agl_core.networks.layers import Layer
from agl_core.networks.transforms import BackwardFunction


class Activity(NamedTuple):
    """One layer in one forward pass."""

    x: Tensor
    backward: BackwardFunction
    """Backpropagates from `x` to the previous layer's response."""
    drive: Tensor
    state: Tensor
    gain: Tensor
    response: Tensor
    is_attended: bool = True
    """If not, the state and the gain are 0."""


class Frame(NamedTuple):
    """One iteration: a forward pass, the feedback that it causes, and the state that follows."""

    activity: list[Activity]
    feedback: list[Tensor]
    next_state: list[Tensor]


def run_unattended_pass(
    layers: Sequence[Layer], images: Tensor, drives: Sequence[Tensor] = ()
) -> list[Activity]:
    """Run a forward pass without gains on `images`, (N, C, H, W). Given `drives` are not recomputed."""
    activity, response = [], images
    for i, layer in enumerate(layers):
        x, backward = layer.apply_transforms(response)
        drive = drives[i] if drives else layer.compute_drive(x)
        zero = drive.new_zeros(()).expand_as(drive)
        response = layer.apply_activation(drive)
        activity.append(Activity(x, backward, drive, zero, zero, response, is_attended=False))
    return activity


def run_attended_pass(
    layers: Sequence[Layer], rule: Rule, states: list[Tensor], unattended: list[Activity]
) -> list[Activity]:
    """Run a forward pass with the gains of `states`. The first layer's drive is reused from `unattended`."""
    activity: list[Activity] = []
    for layer, state, baseline in zip(layers, states, unattended, strict=True):
        x, backward, drive = baseline.x, baseline.backward, baseline.drive
        if activity:
            x, backward = layer.apply_transforms(activity[-1].response)
            # u = u⁰ + W(x − x⁰), in which a small gain is not lost to rounding.
            drive = layer.compute_weighted_sum(x - baseline.x).add_(baseline.drive)
        gain = rule.compute_gain(state, drive)
        activity.append(Activity(x, backward, drive, state, gain, layer.compute_response(drive, gain)))
    return activity


def compute_feedback(
    layers: Sequence[Layer], activity: list[Activity], output_error: Tensor, rule: Rule | None = None
) -> list[Tensor]:
    """fb_y = g′(u_y) · Σ_z (…)·fb_z for every layer. If `rule` is None, the bracket is the weight."""
    # Errors this small would become denormal floats in the earlier layers, which are slow on some CPUs.
    feedback = [F.hardshrink(output_error, torch.finfo(output_error.dtype).tiny ** 0.4)]
    for i in reversed(range(1, len(layers))):
        layer, y, z = layers[i], activity[i - 1], activity[i]
        if layer.feedback_weight is None:
            total = _backpropagate_tied(layer, z, feedback[0], _compute_h(rule, z))
        else:
            total = _backpropagate_separate(layer, layer.feedback_weight, z, feedback[0], _compute_h(rule, y))
        feedback.insert(0, layers[i - 1].backpropagate_activation(total, y.drive))
    return feedback


def _compute_h(rule: Rule | None, activity: Activity) -> Tensor | None:
    return rule.compute_h(activity.state, activity.drive) if rule and activity.is_attended else None


def _backpropagate_tied(layer: Layer, z: Activity, fb: Tensor, h_z: Tensor | None) -> Tensor:
    """Σ_z (w_yz + h_z·a_y)·fb_z"""
    total = layer.backpropagate_weighted(layer.weight, fb, z.x)
    if h_z is not None:
        total.addcmul_(z.x, layer.backpropagate_unweighted(h_z * fb, z.x))
    return z.backward(total)


def _backpropagate_separate(
    layer: Layer, weight: Tensor, z: Activity, fb: Tensor, h_y: Tensor | None
) -> Tensor:
    """Σ_z (w′_zy + h_y·a_z)·fb_z"""
    total = z.backward(layer.backpropagate_weighted(weight, fb, z.x))
    if h_y is not None:
        total.addcmul_(h_y, z.backward(layer.backpropagate_unweighted(z.response * fb, z.x).expand_as(z.x)))
    return total


def encode_onehot(indices: Tensor, like: Tensor) -> Tensor:
    """Return class `indices`, (N,), as one-hot rows with the shape, dtype and device of `like`."""
    return torch.zeros_like(like).scatter_(1, indices[:, None], 1)


def compute_attention_error(output: Tensor, selected: Tensor) -> Tensor:
    """fb_out = onehot(s) − softmax(output), which `attend` feeds back in frame 0."""
    return encode_onehot(selected, output) - output.softmax(1)


def attend(
    layers: Sequence[Layer], rule: Rule, unattended: list[Activity], selected: Tensor
) -> Iterator[Frame]:
    """Lazily yield frames 0, 1, 2, … of attention to the classes `selected`, (N,). It never ends."""
    target = encode_onehot(selected, unattended[-1].response)
    activity = unattended
    while True:
        feedback = compute_feedback(layers, activity, target - activity[-1].response.softmax(1), rule)
        states = [rule.update_state(y.state, y.drive, fb) for y, fb in zip(activity, feedback, strict=True)]
        yield Frame(activity, feedback, states)
        activity = run_attended_pass(layers, rule, states, unattended)
