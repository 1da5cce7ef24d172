"""Submits tasks to an executor until every run of a sweep has ended."""

from collections import Counter, deque
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from time import sleep
from typing import NamedTuple

from agl_core.config.sweeps import SweepSettings
from agl_core.config.training import RunSettings
from agl_core.data.dataset import DataSet
from agl_core.errors import AglError, format_error
from agl_core.sweeps.executors import Executor
from agl_core.sweeps.sweep_directory import SweepDirectory
from agl_core.sweeps.tasks import RunPayload, TrainingTask
from agl_core.utils.progress import ProgressCallback, ignore_progress

# A job is abandoned after this many consecutive failed tasks.
MAX_ATTEMPTS = 3
POLL_SECONDS = 1


class Job(NamedTuple):
    """One run to train. It is executed as a sequence of tasks."""

    run_name: str
    dataset_name: str
    settings: RunSettings


class SweepCallbacks(NamedTuple):
    """The `watcher` argument of `sweep`."""

    images: ProgressCallback = ignore_progress
    """Receives the progress of downloading or importing a dataset."""
    trials: ProgressCallback = ignore_progress
    """Receives the completed and total number of trials, over the runs to train."""
    note: Callable[[str], None] = lambda text: None
    """Receives one-line status messages."""


class SweepCoordinator:
    """Gives each worker of an executor one task at a time. Started jobs take priority over new ones."""

    def __init__(
        self,
        executor: Executor,
        directory: SweepDirectory,
        jobs: list[Job],
        datasets: dict[str, DataSet],
        settings: SweepSettings,
        callbacks: SweepCallbacks,
    ) -> None:
        self._executor = executor
        self._directory = directory
        self._jobs = jobs
        self._settings = settings
        self._callbacks = callbacks
        self._image_counts = {name: len(dataset.train.labels) for name, dataset in datasets.items()}
        self._queue = deque(jobs)
        self._running: dict[Future[RunPayload], Job] = {}
        self._failure_counts: Counter[str] = Counter()
        self._abandoned_job_errors: list[str] = []

    def run_jobs(self) -> None:
        """Train every job. If any was abandoned, raise an `AglError` once the others have ended."""
        reported_count = None
        try:
            while self._queue or self._running:
                self._report_progress()
                worker_count = self._executor.count_workers()
                if worker_count != reported_count:
                    reported_count = worker_count
                    self._callbacks.note(
                        f"Training {worker_count} at a time" if worker_count else "Waiting for a worker"
                    )
                while self._queue and len(self._running) < worker_count:
                    job = self._queue.popleft()
                    self._running[self._executor.submit(self._make_task(job))] = job
                if not self._running:
                    sleep(POLL_SECONDS)
                for future in wait(self._running, POLL_SECONDS, FIRST_COMPLETED).done:
                    self._collect_result(self._running.pop(future), future)
        finally:
            self._directory.write_summary()
        if errors := self._abandoned_job_errors:
            raise AglError(
                f"{len(errors)} of {len(self._jobs)} runs could not be trained; the others are saved. "
                f"The first was {errors[0]}"
            )

    def _make_task(self, job: Job) -> TrainingTask:
        checkpoint = self._directory.load_checkpoint(job.run_name, job.settings)
        return TrainingTask(
            job.dataset_name, job.settings, checkpoint, self._settings.snapshots, self._settings.device
        )

    def _collect_result(self, job: Job, future: Future[RunPayload]) -> None:
        try:
            payload = self._executor.get_result(future)
        except Exception as error:  # A task can raise anything, and must not stop the other jobs.
            self._handle_failure(job, error)
            return
        del self._failure_counts[job.run_name]
        result = self._directory.store_payload(job.run_name, payload)
        if result.has_ended:
            self._callbacks.note(
                f"{job.run_name} {result.status} at epoch {result.epochs:.3g}: {result.test_accuracy:.2%}"
            )
        else:
            self._queue.appendleft(job)

    def _handle_failure(self, job: Job, error: Exception) -> None:
        message = f"{job.run_name}: {format_error(error) or repr(error)}."
        self._failure_counts[job.run_name] += 1
        if self._failure_counts[job.run_name] < MAX_ATTEMPTS:
            self._callbacks.note(f"{message} Retrying.")
            self._queue.appendleft(job)
        else:
            self._abandoned_job_errors.append(message)

    def _report_progress(self) -> None:
        completed_trials = total_trials = 0
        for job in self._jobs:
            image_count = self._image_counts[job.dataset_name]
            total_trials += job.settings.epochs * image_count
            if result := self._directory.sweep.results.get(job.run_name):
                # A failed run ends early, and counts as complete.
                epochs = job.settings.epochs if result.has_ended else result.epochs
                completed_trials += round(epochs * image_count)
        self._callbacks.trials(completed_trials, total_trials)
