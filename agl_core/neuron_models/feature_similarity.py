"""Lindsay and Miller's feature-similarity gain (the thesis's Eq. 1), compared with an attention rule's gains.

A feature is a channel of a convolution, or a unit of a hidden dense layer. Lists of gains, tuning values and
responses have one tensor for each hidden layer.
"""

from itertools import islice
from statistics import fmean
from typing import Generic, NamedTuple, TypeVar

import torch
from torch import Tensor

from agl_core.config.learning import TrialSettings
from agl_core.data.digits import load_digit_bytes
from agl_core.data.samples import compose_images, make_mixed_samples
from agl_core.data.types import LabelledImages
from agl_core.learning.attention import Activity, attend, run_attended_pass, run_unattended_pass
from agl_core.learning.rules import FIXED_GAIN_RULE, make_rule
from agl_core.networks.network import PREDICTION_CHUNK_SIZE, Network

Value = TypeVar("Value")


class ByMethod(NamedTuple, Generic[Value]):
    """One value without attention, one under Eq. 1's gains and one under the rule's."""

    unattended: Value
    similarity: Value
    rule: Value


class MixedImages(NamedTuple):
    """Images of two overlaid digits, split by whether the attended digit is one of them."""

    target_present: Tensor
    target_absent: Tensor


class RuleGains(NamedTuple):
    """The result of attending to one class in a batch of images."""

    gains: list[Tensor]
    """Each has shape (features,). NaN marks a feature whose response is 0 in every image."""
    predictions: Tensor
    """The predicted classes after the last iteration, shape (N,)."""


class TuningComparison(NamedTuple):
    """One layer's tuning to the attended class and a rule's gains, over the features that have both."""

    tuning: Tensor
    gains: Tensor
    correlation: float
    """Pearson's r."""


def select_mixed_images(digit: int, image_count: int) -> MixedImages:
    """Return the first `image_count` built-in mixed samples that contain `digit`, and as many that do not."""
    images, labels = compose_images(make_mixed_samples(), load_digit_bytes())
    is_present = (labels == digit).any(1)
    # A slice would keep the storage of all the selected images alive.
    return MixedImages(images[is_present][:image_count].clone(), images[~is_present][:image_count].clone())


def compute_class_responses(network: Network, data: LabelledImages) -> list[Tensor]:
    """Return r_f(c), each feature's mean unattended response to each class, shape (classes, features)."""
    chunks = [
        [_average_positions(layer.response) for layer in _run_with_gains(network, images, None)[:-1]]
        for images in data.images.split(PREDICTION_CHUNK_SIZE)
    ]
    class_mask = (torch.arange(len(network.classes))[:, None] == data.labels).to(network.dtype)
    return [
        class_mask / class_mask.sum(1, keepdim=True) @ torch.cat(layer) for layer in zip(*chunks, strict=True)
    ]


def compute_tuning_values(responses: Tensor) -> Tensor:
    """Return t_f(c), the z-score over classes of `responses`, shape (classes, features); 0 if constant."""
    deviation, mean = torch.std_mean(responses, 0, correction=0)
    return torch.where(deviation > 0, (responses - mean) / deviation, 0)


def compute_similarity_gains(
    class_responses: list[Tensor], attended_class: int, strength: float
) -> list[Tensor]:
    """Return Eq. 1's gains β·t_f(c), where β is `strength`. They are at least −1, so responses stay ≥ 0."""
    return [
        (strength * compute_tuning_values(layer)[attended_class]).clamp_min(-1) for layer in class_responses
    ]


def predict_with_gains(network: Network, images: Tensor, gains: list[Tensor] | None) -> Tensor:
    """Return the predicted classes, shape (N,), with each feature's response multiplied by 1 + its gain."""
    return _run_with_gains(network, images, gains)[-1].response.argmax(1).cpu()


def compute_rule_gains(
    network: Network, images: Tensor, attended_class: int, settings: TrialSettings
) -> RuleGains:
    """Attend to `attended_class` in each of `images` for `settings.span` iterations.

    A feature's gain is the mean of its units' gains over positions and images, weighted by their unattended
    responses.
    """
    unattended = run_unattended_pass(network.layers, network.validate_images(images))
    selected = torch.full((len(images),), attended_class, device=network.device)
    frames = attend(network.layers, make_rule(settings), unattended, selected)
    attended = next(islice(frames, settings.span, None)).activity
    gains = [
        _average_positions(after.gain * before.response).sum(0) / _average_positions(before.response).sum(0)
        for after, before in zip(attended[:-1], unattended, strict=False)
    ]
    return RuleGains(gains, attended[-1].response.argmax(1).cpu())


def compare_tuning_with_gains(
    class_responses: list[Tensor], attended_class: int, gains: list[Tensor]
) -> list[TuningComparison]:
    """Correlate each layer's tuning to `attended_class` with its `gains`, omitting non-finite pairs."""
    comparisons = []
    for responses, layer_gains in zip(class_responses, gains, strict=True):
        pairs = torch.stack([compute_tuning_values(responses)[attended_class], layer_gains])
        pairs = pairs[:, pairs.isfinite().all(0)]
        comparisons.append(TuningComparison(pairs[0], pairs[1], float(pairs.corrcoef()[0, 1])))
    return comparisons


def compute_mean_correlation(comparisons: list[TuningComparison]) -> float:
    """Return the unweighted mean of the layers' correlations."""
    return fmean(comparison.correlation for comparison in comparisons)


def find_most_tuned_feature(responses: Tensor, attended_class: int) -> int:
    """Return the index of the feature with the largest t_f(c) in `responses`, shape (classes, features)."""
    return int(compute_tuning_values(responses)[attended_class].argmax())


def compute_response_curves(
    responses: Tensor, similarity_gain: Tensor, rule_gain: Tensor
) -> ByMethod[Tensor]:
    """Scale one feature's `responses`, shape (classes,), by 1 + each scalar gain. A NaN `rule_gain` is 0."""
    return ByMethod(responses, (1 + similarity_gain) * responses, (1 + rule_gain.nan_to_num()) * responses)


def compute_detection_rates(
    network: Network,
    images: Tensor,
    attended_class: int,
    similarity_gains: list[Tensor],
    rule_predictions: Tensor,
) -> ByMethod[float]:
    """Return the fraction of `images` predicted as `attended_class` under each method.

    `rule_predictions` comes from `compute_rule_gains` on the same images.
    """
    predictions = ByMethod(
        predict_with_gains(network, images, None),
        predict_with_gains(network, images, similarity_gains),
        rule_predictions,
    )
    return ByMethod(*(float((classes == attended_class).float().mean()) for classes in predictions))


def _run_with_gains(network: Network, images: Tensor, gains: list[Tensor] | None) -> list[Activity]:
    unattended = run_unattended_pass(network.layers, network.validate_images(images))
    if gains is None:
        return unattended
    states = [
        gain.to(layer.drive).view(-1, *[1] * (layer.drive.ndim - 2))
        for gain, layer in zip(gains, unattended, strict=False)
    ]
    # Under FIXED_GAIN_RULE a unit's state equals its gain.
    return run_attended_pass(network.layers, FIXED_GAIN_RULE, [*states, unattended[-1].state], unattended)


def _average_positions(values: Tensor) -> Tensor:
    return (values.mean((2, 3)) if values.ndim == 4 else values).cpu()
