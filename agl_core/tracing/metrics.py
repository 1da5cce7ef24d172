"""Scalar metrics of a trace, given the image's labels. Lesson files use the tables' keys in their claims."""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from agl_core.errors import AglError
from agl_core.networks.network import Network
from agl_core.tracing.api import Trace, apply_reward, is_selection_correct, trace
from agl_core.tracing.outcome import Outcome, what_if

Labels = Sequence[int]


def compute_alignment(record: Trace, labels: Labels) -> float:
    """Return the cosine between the expected weight change from reward and the supervised one.

    The expectation is over selections that are sampled from the unattended probabilities.
    """
    network, image, label = _get_network(record), record.image, _get_single_label(labels)
    supervised = _compute_supervised_change(network, image, label)
    expected = torch.zeros_like(supervised)
    for selected, probability in enumerate(record.probabilities[0]):
        trial = trace(network, image, select=selected, label=label, **record.settings.model_dump())
        expected += probability * _concatenate_flat(trial.weight_change)
    return float(torch.cosine_similarity(expected, supervised, 0, 1e-300))


def _compute_supervised_change(network: Network, image: Tensor, label: int) -> Tensor:
    """−∇ ½‖onehot(label) − σ‖², by autograd."""
    model = network.to_torch()
    error = model(image[None]).softmax(1)[0] - torch.eye(len(network.classes))[label]
    weights = [value for name, value in model.named_parameters() if "weight" in name and value.requires_grad]
    return -_concatenate_flat(torch.autograd.grad(error.square().sum() / 2, weights))


def count_sign_changes(record: Trace, labels: Labels) -> float:
    """Return the number of weights whose sign the trial's update would change."""
    network = _get_network(record)
    weights = _concatenate_flat([layer.weight.cpu() for layer in network.layers])
    completed = apply_reward(network, record, is_selection_correct(record, labels))
    change = _concatenate_flat(completed.weight_change)
    return float((weights * (weights + change) < 0).sum())


def compute_bend(record: Trace, labels: Labels) -> float:
    """Return the largest deviation of a gain from a linear ramp to its final value, over the largest gain."""
    gains = torch.cat([gain.flatten(1) for gain in record.gain], 1)
    ramps = torch.linspace(0, 1, len(gains))[:, None] * gains[-1]
    return float((gains - ramps).abs().max() / gains.abs().max())


def _compute_outcome(record: Trace, labels: Labels) -> Outcome:
    return what_if(_get_network(record), record, is_selection_correct(record, labels))


def _get_single_label(labels: Labels) -> int:
    if len(labels) != 1:
        raise AglError(f"that measure needs an image with exactly one label, got {len(labels)}.")
    return labels[0]


def _get_network(record: Trace) -> Network:
    assert record.network
    return record.network


def _concatenate_flat(tensors: Sequence[Tensor] | None) -> Tensor:
    return torch.cat([tensor.flatten() for tensor in tensors or []]).double()


TrialMetric = Callable[[Trace, Labels], float]
FRACTION_METRICS: dict[str, TrialMetric] = {
    "belief_before": lambda record, _: float(record.probabilities[0, record.selected]),
    "belief_after": lambda record, _: float(record.probabilities[-1, record.selected]),
    "belief_learned": lambda record, labels: float(
        _compute_outcome(record, labels).probabilities[record.selected]
    ),
    "right_before": lambda record, labels: float(record.probabilities[0, _get_single_label(labels)]),
    "right_learned": lambda record, labels: float(
        _compute_outcome(record, labels).probabilities[_get_single_label(labels)]
    ),
    "moved": lambda record, _: math.nan if record.share_moved is None else float(record.share_moved[-1]),
}
TRIAL_METRICS: dict[str, TrialMetric] = FRACTION_METRICS | {
    "choice": lambda record, _: record.predicted,
    "reward": is_selection_correct,
    "error": lambda record, labels: (
        is_selection_correct(record, labels) - float(record.probabilities[0, record.selected])
    ),
    "largest_gain": lambda record, _: max(float(gain.abs().max()) for gain in record.gain),
    "bend": compute_bend,
    "signs_changed": count_sign_changes,
    "alignment": compute_alignment,
}
