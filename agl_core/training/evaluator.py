"""Computes a run's metrics and checks its health during training."""

import torch

from agl_core.data.dataset import DataSet
from agl_core.data.types import LabelledImages
from agl_core.errors import DivergedError
from agl_core.networks.network import Network
from agl_core.training.evaluation import compute_accuracy, predict_uint8_images
from agl_core.training.health import HealthProblem, find_health_problem
from agl_core.training.record import EvaluationMetrics, RunRecord
from agl_core.training.schedule import get_next_evaluation_step

# A smaller validation split is padded with training images for the health check.
MIN_EVALUATION_IMAGES = 100


class RunEvaluator:
    """Evaluates a network against the history in `record`, which it does not modify."""

    def __init__(self, record: RunRecord, data: DataSet) -> None:
        self._record, self._data = record, data
        self._evaluation_data = _select_evaluation_images(data)
        self.evaluation_count = 0
        self.predictions = torch.empty(0, dtype=torch.long)
        """The predicted class of each validation image at the latest evaluation."""

    def is_evaluation_due(self, step: int) -> bool:
        next_step = get_next_evaluation_step(self._record, len(self._evaluation_data.labels))
        return step >= min(next_step, self._record.total_steps)

    def evaluate_network(
        self, network: Network, step: int, total_reward: int
    ) -> tuple[EvaluationMetrics, HealthProblem | None]:
        """Return the metrics at `step` and any problem. Raise `DivergedError` on non-finite outputs."""
        probabilities = predict_uint8_images(network, self._evaluation_data.images)
        if not probabilities.isfinite().all():
            raise DivergedError(f"The network's outputs at step {step} are not finite.")
        labels, trial_count = self._data.validation.labels, self._record.count_trials(step)
        history = [metrics for metrics in self._record.metrics if metrics.step < step]
        # A small validation split reaches a high accuracy by chance, so its best is not a reference.
        best_accuracy = max(
            (metrics.accuracy for metrics in history if len(labels) >= MIN_EVALUATION_IMAGES), default=0
        )
        problem = find_health_problem(
            probabilities, self._evaluation_data.labels, best_accuracy, self._data.classes
        )
        self.predictions = probabilities[: len(labels)].argmax(1)
        self.evaluation_count += 1
        metrics = EvaluationMetrics(
            step=step,
            trials=trial_count,
            total_reward=total_reward,
            reward=history[-1].compute_mean_reward_until(total_reward, trial_count) if history else None,
            accuracy=compute_accuracy(self.predictions, labels),
            angles=network.feedback_angles,
            healthy=problem is None or step == 0,
        )
        return metrics, problem


def _select_evaluation_images(data: DataSet) -> LabelledImages:
    """Return the validation images, followed by evenly spaced training images as padding."""
    padding_count = max(MIN_EVALUATION_IMAGES - len(data.validation.labels), 0)
    indices = torch.linspace(0, len(data.train.labels) - 1, padding_count).long().unique()
    return LabelledImages(
        torch.cat([data.validation.images, data.train.images[indices]]),
        torch.cat([data.validation.labels, data.train.labels[indices]]),
    )
