"""Detects collapse: training that has failed although every value is still finite."""

import math
from typing import NamedTuple

from torch import Tensor

from agl_core.networks.network import Network
from agl_core.training.evaluation import compute_accuracy
from agl_core.training.record import EvaluationMetrics

MIN_DOMINANT_CLASS_FRACTION = 0.9
# Networks recover from transient problems, so a problem must persist this long before it ends a run.
MIN_UNHEALTHY_TRIALS, MIN_UNHEALTHY_EVALUATIONS = 10_000, 3


class HealthProblem(NamedTuple):
    symptom: str
    is_rate_too_high: bool
    """Whether oversized updates are clearly the cause. An untrained network may also predict one class."""


def find_health_problem(
    probabilities: Tensor, labels: Tensor, best_accuracy: float, classes: tuple[str, ...]
) -> HealthProblem | None:
    """Check `probabilities`, (N, classes), against `labels`, (N,), and the run's best earlier accuracy."""
    confidences, predictions = probabilities.max(1)
    accuracy = compute_accuracy(predictions, labels)
    chance_accuracy = int(labels.bincount().max()) / len(labels)
    margin, best_margin = accuracy - chance_accuracy, best_accuracy - chance_accuracy
    # 4 / √n is at least eight standard errors, which no run exceeds by chance.
    has_regressed = best_margin > 4 / math.sqrt(len(labels)) and margin < best_margin / 2
    is_near_chance = margin < (1 - chance_accuracy) / 4
    is_saturated = is_near_chance and float(confidences.mean()) > 0.99
    dominant_class = int(predictions.mode().values)
    dominant_fraction = float((predictions == dominant_class).float().mean())
    if is_near_chance and dominant_fraction >= MIN_DOMINANT_CLASS_FRACTION:
        is_output_constant = float(probabilities.std(0).max()) < 1e-7
        return HealthProblem(
            f"it predicts “{classes[dominant_class]}” for {dominant_fraction:.0%} of the images",
            is_rate_too_high=has_regressed or is_saturated or is_output_constant,
        )
    if has_regressed:
        return HealthProblem(
            f"its accuracy fell from {best_accuracy:.0%} to {accuracy:.0%}", is_rate_too_high=True
        )
    if is_saturated:
        return HealthProblem(
            f"its outputs are saturated, and {1 - accuracy:.0%} of its predictions are incorrect",
            is_rate_too_high=True,
        )
    return None


def is_failure_persistent(history: list[EvaluationMetrics]) -> bool:
    """Return whether the unhealthy evaluations at the end of `history` reach both minima."""
    last_healthy_index = max(index for index, metrics in enumerate(history) if metrics.healthy)
    unhealthy = history[last_healthy_index + 1 :]
    return (
        len(unhealthy) >= MIN_UNHEALTHY_EVALUATIONS
        and unhealthy[-1].trials - unhealthy[0].trials >= MIN_UNHEALTHY_TRIALS
    )


def has_large_weight_change(network: Network, initial_network: Network) -> bool:
    """Return whether any layer's weights have changed by more than half their initial norm."""
    return any(
        (layer.weight - initial_layer.weight).norm() > initial_layer.weight.norm() / 2
        for layer, initial_layer in zip(network.layers, initial_network.layers, strict=True)
    )
