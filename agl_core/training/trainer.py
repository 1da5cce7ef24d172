"""Trains one run, a batch at a time."""

import os
import time
from contextlib import ExitStack
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import torch

from agl_core.config.learning import LearnerSettings
from agl_core.config.training import TrainingOptions
from agl_core.data.dataset import DataSet
from agl_core.errors import DivergedError
from agl_core.learning.learner import Learner
from agl_core.networks.network import Network
from agl_core.training.batch_loader import BatchLoader
from agl_core.training.checkpoints import Checkpoint, CheckpointWriter
from agl_core.training.defaults import resolve_settings
from agl_core.training.evaluation import evaluate_accuracy
from agl_core.training.evaluator import RunEvaluator
from agl_core.training.health import HealthProblem, has_large_weight_change, is_failure_persistent
from agl_core.training.initialisation import build_initial_network
from agl_core.training.record import FAILURE_STATUSES, EvaluationMetrics, Rates, RunRecord, Status
from agl_core.training.recovery import record_failure
from agl_core.training.run_directory import Run, open_run, validate_unused_directory
from agl_core.training.training_lock import acquire_training_lock
from agl_core.utils.devices import Device, describe_device
from agl_core.utils.progress import ProgressCallback
from agl_core.utils.seeding import derive_seed

OVERFLOW_SYMPTOM = "its outputs are not finite"


class Trainer:
    """Trains a run, and holds its lock while `active`. Create one with `start` or `reopen`.

    Every random draw depends only on the seed and the step, so resuming needs only the weights, the step and
    the optimiser state.
    """

    def __init__(self, run: Run, data: DataSet, network: Network, lock: ExitStack) -> None:
        self.directory, self.record, self.data, self.network = run.directory, run.record, data, network
        latest = self.record.snapshots[-1] if self.record.snapshots else None
        self.step = latest.step if latest else 0
        self.is_active = True
        self.keeps_milestones = True
        self.evaluator = RunEvaluator(self.record, data)
        self._run, self._lock = run, lock
        self._total_reward = torch.tensor(latest.total_reward if latest else 0, device=network.device)
        self._batch_loader = BatchLoader(self.record, data.train, network.device)
        self._learner = Learner(network, **self._get_learner_values(self.record.rates))
        self._checkpoint_writer = CheckpointWriter(run)

    @classmethod
    def start(cls, data: DataSet, options: TrainingOptions, directory: Path, device: Device = None) -> Self:
        """Create a run in `directory`, and save its initial snapshot.

        Raise `AglError` if `options` are inconsistent, or if `directory` is in use or cannot be written.
        """
        settings = resolve_settings(options, data)
        network = build_initial_network(settings, data, device)
        record = RunRecord(
            data=data.name,
            fingerprint=data.header.fingerprint,
            training_pictures=len(data.train.labels),
            settings=settings,
            threads=torch.get_num_threads(),
            created=datetime.now(UTC).isoformat(timespec="seconds"),
            torch_version=torch.__version__,
            device=describe_device(network.device),
        )
        # Validated before locking, which creates a file, and again after it, to exclude a concurrent start.
        validate_unused_directory(directory)
        with acquire_training_lock(directory) as lock:
            validate_unused_directory(directory)
            trainer = cls(Run(directory, record), data, network, lock)
            metrics, _ = trainer._evaluate_network()
            record.add_metrics(metrics)
            trainer._checkpoint_writer.save_checkpoint(trainer._make_checkpoint(metrics, network), kept=True)
        return trainer

    @classmethod
    def reopen(
        cls,
        path: str | os.PathLike[str],
        epochs: int | None = None,
        device: Device = None,
        progress: ProgressCallback | None = None,
        data: DataSet | None = None,
    ) -> Self:
        """Open a run at its latest snapshot, which after a failure is the last healthy one.

        `epochs` replaces the run's total. Without `data`, `Run.data(progress)` loads the dataset.
        Raise `AglError` if the run is locked or has no epochs left, or if its dataset is unavailable.
        """
        with acquire_training_lock(open_run(path).directory) as lock:
            run = open_run(path)  # Read again, since it could change until it was locked.
            run.record.rewind_to_latest_snapshot(epochs)
            trainer = cls(run, data or run.load_dataset(progress), run.network(device=device), lock)
            if run.record.settings.optimiser != "none":
                trainer._learner.optimiser.load_state_dict(
                    trainer._checkpoint_writer.read_optimiser_state(trainer.step), trainer.network.device
                )
            trainer._evaluate_network()  # Sets `evaluator.predictions`.
            if safer_rates := run.record.safer_rates:
                run.record.safer_rates = None
                trainer.set_rates(safer_rates)
        return trainer

    @property
    def total_reward(self) -> int:
        return int(self._total_reward)

    def train_step(self) -> None:
        """Train on one batch, then evaluate and save if due. If the run ends, `active` becomes False."""
        self._apply_thread_count()
        start_time = time.perf_counter()
        try:
            if self.step < self.record.total_steps:
                self.train_batch()
            self.record.seconds += time.perf_counter() - start_time
            if self.evaluator.is_evaluation_due(self.step):
                self._run_scheduled_evaluation()
            elif self._checkpoint_writer.is_save_overdue:
                self._evaluate_and_save("paused")
        except DivergedError:
            self._fail_run("diverged", OVERFLOW_SYMPTOM)

    def set_rates(self, rates: Rates) -> None:
        """Use `rates` from the next batch on, and save the change. Raise `AglError` if they are invalid."""
        if rates != self.record.rates:
            self._learner.settings = LearnerSettings.validate_values(**self._get_learner_values(rates))
            self.record.add_rate_change(rates, self.step)
            self._evaluate_and_save("paused", records_metrics=True)

    def save_and_close(self, status: Status = "paused") -> None:
        """Save the run with `status`, unless it has already ended, and release it."""
        try:
            if self.is_active:
                self._evaluate_and_save(status)
        finally:
            self.release()

    def release(self) -> None:
        """Release the lock without saving. It is idempotent."""
        self.is_active = False
        self._lock.close()

    def _apply_thread_count(self) -> None:
        thread_count = min(self.record.threads, os.cpu_count() or 1)
        if torch.get_num_threads() != thread_count:
            torch.set_num_threads(thread_count)

    def _get_learner_values(self, rates: Rates) -> dict[str, Any]:
        return self.record.settings.model_dump(include=set(LearnerSettings.model_fields)) | rates.model_dump()

    def train_batch(self) -> None:
        settings = self.record.settings
        images, labels = self._batch_loader.load_batch(self.step)
        if settings.cooldown or settings.warmup:
            self._learner.set_pace(self.record.get_rate_scale(self.step))
        self._learner.reseed(derive_seed(settings.seed, "batch", self.step))
        trials = self._learner.step_unchecked(images.to(self.network.dtype) / 255, labels)
        self._total_reward += trials.reward.count_nonzero()
        self.step += 1

    def _evaluate_network(self) -> tuple[EvaluationMetrics, HealthProblem | None]:
        # JSON cannot represent infinity, so it becomes the largest finite value.
        quotient = float(self._learner.largest_quotient.nan_to_num())
        self.record.largest_quotient = max(self.record.largest_quotient, quotient)
        return self.evaluator.evaluate_network(self.network, self.step, self.total_reward)

    def _run_scheduled_evaluation(self) -> None:
        metrics, problem = self._evaluate_network()
        self.record.add_metrics(metrics)
        is_last_step = self.step == self.record.total_steps
        if problem and (is_last_step or is_failure_persistent(self.record.metrics)):
            if problem.is_rate_too_high or has_large_weight_change(self.network, self._load_snapshot(0)):
                return self._fail_run("collapsed", problem.symptom)
            if is_last_step:
                self.record.message = (
                    f"The network has not begun to learn: {problem.symptom}. Train longer, or raise the rate."
                )
        if is_last_step:
            self._end_run("finished", metrics, self.network)
        else:
            checkpoint = self._make_checkpoint(metrics, self.network)
            self._checkpoint_writer.save_or_cache(checkpoint, self.keeps_milestones)

    def _evaluate_and_save(self, status: Status, records_metrics: bool = False) -> None:
        """Save between scheduled evaluations. Recording the metrics would shift the evaluation schedule."""
        try:
            metrics, _ = self._evaluate_network()
        except DivergedError:
            return self._fail_run("diverged", OVERFLOW_SYMPTOM)
        if records_metrics:
            self.record.add_metrics(metrics)
        if status == "paused":
            self._checkpoint_writer.save_checkpoint(self._make_checkpoint(metrics, self.network), kept=False)
        else:
            self._end_run(status, metrics, self.network)

    def _fail_run(self, status: Status, symptom: str) -> None:
        """End the run at its last healthy snapshot. The later metrics stay, to show the failure."""
        self._checkpoint_writer.write_cached_checkpoint()
        self.record.test_accuracy_at_failure = evaluate_accuracy(self.network, self.data.test)
        fallback = record_failure(self.record, self.data, status, self.step, symptom)
        self._end_run(status, fallback, self._load_snapshot(fallback.step))

    def _end_run(self, status: Status, metrics: EvaluationMetrics, network: Network) -> None:
        self.record.status = status
        if status not in FAILURE_STATUSES:
            self.record.test_accuracy = evaluate_accuracy(network, self.data.test)
        self._checkpoint_writer.save_checkpoint(self._make_checkpoint(metrics, network), kept=True)
        self.release()

    def _load_snapshot(self, step: int) -> Network:
        return self._run.network(step, device=self.network.device)

    def _make_checkpoint(self, metrics: EvaluationMetrics, network: Network) -> Checkpoint:
        return Checkpoint(metrics, network, self._learner.optimiser.state_dict())
