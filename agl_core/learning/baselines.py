"""The rules that the thesis compares with (its section 2.4). They have no gains and no attentional phase.

Each defines an output error, backpropagates it as fb_y = g′(u_y)·Σ_z w_yz·fb_z, and learns Δw = rate·fb·x.
Where a layer has feedback weights, w′_zy replaces w_yz: feedback alignment.
`output` and the one-hot tensors are (N, classes), and `reward` is (N, 1).
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from agl_core.config.rules import RuleSpec
from agl_core.learning.attention import Activity, compute_feedback, encode_onehot
from agl_core.networks.layers import Layer
from agl_core.networks.updates import LayerUpdate


def compute_ebp_error(output: Tensor, label_onehot: Tensor) -> Tensor:
    """onehot(label) − σ, the cross-entropy's negative gradient. No other rule receives the label."""
    return label_onehot - output.softmax(1)


def compute_qagrel_error(output: Tensor, selected_onehot: Tensor, reward: Tensor) -> Tensor:
    """δ = r − output_s, at unit s only"""
    return selected_onehot * (reward - output)


def compute_agrel_error(output: Tensor, selected_onehot: Tensor, reward: Tensor) -> Tensor:
    """δ = (1 − σ_s)/σ_s if rewarded and −1 if not, at unit s only (Eq. 2)"""
    # Without a bound, one rewarded sample of an improbable class destroys the weights.
    # The bound is twice δ at chance level.
    rewarded_error = (1 / output.softmax(1) - 1).clamp(max=2 * (output.shape[1] - 1))
    return selected_onehot * torch.where(reward > 0, rewarded_error, -1)


def compute_baseline_error(spec: RuleSpec, output: Tensor, selected: Tensor, labels: Tensor) -> Tensor:
    """Return the output error of the baseline `spec`. `selected` and `labels` are class indices, (N,)."""
    compute_error: Callable[..., Tensor] = spec.load_implementation()
    if spec.uses_label:
        return compute_error(output, encode_onehot(labels, output))
    reward = (selected == labels).to(output.dtype)[:, None]
    return compute_error(output, encode_onehot(selected, output), reward)


def compute_baseline_updates(
    layers: Sequence[Layer], activity: list[Activity], scaled_error: Tensor
) -> list[LayerUpdate]:
    """Return each layer's Δw = fb·x, where `scaled_error` is the output error times the rate."""
    feedback = compute_feedback(layers, activity, scaled_error)
    return [
        layer.compute_correlation(fb, y.x) for layer, fb, y in zip(layers, feedback, activity, strict=True)
    ]
