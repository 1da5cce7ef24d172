"""Estimates a run's metrics between its evaluations, at a small fraction of their cost."""

import time
from typing import NamedTuple

import torch
from torch import Tensor

from agl_core.training.evaluation import compute_accuracy, predict_uint8_images
from agl_core.training.record import EvaluationMetrics, RunRecord
from agl_core.training.trainer import Trainer

# A poll evaluates one validation image per this many trials since the previous poll.
TRIALS_PER_POLLED_IMAGE = 24


class LiveMetrics(NamedTuple):
    record: RunRecord
    metrics: EvaluationMetrics
    """The reward is the mean since the previous poll. The accuracy uses each image's latest prediction."""
    predictions: Tensor
    """The predicted class of each validation image at the latest full evaluation."""
    queue_position: int
    """The number of run groups ahead of this run's. At 0 it is training."""
    trials_per_second: float


class RunMonitor:
    """Each poll updates the predictions of the next few validation images, in round-robin order."""

    def __init__(self, trainer: Trainer) -> None:
        self._trainer = trainer
        self._next_image_index = 0
        self._evaluation_count = trainer.evaluator.evaluation_count
        self._predictions = trainer.evaluator.predictions.clone()
        self._metrics: EvaluationMetrics = trainer.record.snapshots[-1]
        self._last_poll_time: float | None = None
        self._trials_per_second = 0.0

    def poll_metrics(self, queue_position: int) -> LiveMetrics:
        """Return the metrics at the trainer's current step."""
        trainer, poll_time = self._trainer, time.perf_counter()
        trial_count = trainer.record.count_trials(trainer.step)
        if new_trial_count := trial_count - self._metrics.trials:
            if self._last_poll_time is not None and poll_time > self._last_poll_time:
                self._trials_per_second = new_trial_count / (poll_time - self._last_poll_time)
            self._metrics = trainer.record.metrics[-1].model_copy(
                update={
                    "step": trainer.step,
                    "trials": trial_count,
                    "total_reward": trainer.total_reward,
                    "reward": self._metrics.compute_mean_reward_until(trainer.total_reward, trial_count),
                    "accuracy": self._update_accuracy(new_trial_count // TRIALS_PER_POLLED_IMAGE + 1),
                }
            )
        if new_trial_count or queue_position:
            self._last_poll_time = poll_time
        return LiveMetrics(
            trainer.record,
            self._metrics,
            trainer.evaluator.predictions,
            queue_position,
            self._trials_per_second,
        )

    def _update_accuracy(self, image_count: int) -> float:
        """Update the predictions of `image_count` validation images, and return the accuracy over all."""
        evaluator, (images, labels) = self._trainer.evaluator, self._trainer.data.validation
        if self._evaluation_count != evaluator.evaluation_count:
            self._evaluation_count = evaluator.evaluation_count
            self._predictions = evaluator.predictions.clone()
        indices = (self._next_image_index + torch.arange(min(image_count, len(labels)))) % len(labels)
        self._next_image_index = int(indices[-1]) + 1
        self._predictions[indices] = predict_uint8_images(self._trainer.network, images[indices]).argmax(1)
        return compute_accuracy(self._predictions, labels)
