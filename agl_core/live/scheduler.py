"""Schedules groups of runs round-robin, one batch at a time, so that calls are served between batches."""

import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import torch

from agl_core.config.learning import TrialOptions
from agl_core.config.training import TrainingOptions
from agl_core.data.registry import load_dataset
from agl_core.errors import AglError, format_error, translate_memory_errors
from agl_core.live.monitor import LiveMetrics, RunMonitor
from agl_core.networks.network import Network
from agl_core.rendering.summaries import TrialSummary, summarise_trial
from agl_core.tracing.api import trace_class
from agl_core.training.record import Status
from agl_core.training.run_directory import open_run
from agl_core.training.trainer import Trainer

MAX_QUEUED_GROUPS = 50
# Long enough for a default run to finish in one time slice.
TIME_SLICE_SECONDS = 40


class ProbeRequest(NamedTuple):
    """A trial to trace on the current network of the run in `directory`."""

    directory: Path
    image_index: int
    """An index into the run's validation images."""
    attended_class: str
    options: TrialOptions

    def trace_trial(self, network: Network, validation_images: torch.Tensor) -> TrialSummary:
        """Trace it on uint8 `validation_images`, (N, C, H, W). Raise `AglError` if the trial overflows."""
        image = validation_images[self.image_index] / 255
        return summarise_trial(trace_class(network, image, self.attended_class, self.options))


class StatusReport(NamedTuple):
    live_metrics: dict[Path, LiveMetrics]
    errors: dict[Path, str]
    """The errors, such as a full disk, that removed runs from the queue."""
    probe_trial: TrialSummary | None


class TrainingScheduler:
    """A queue of run groups. The runs of a group were started or resumed together, and train in lockstep.

    A run is identified by its directory. A request that cannot be served raises `AglError`.
    """

    def __init__(self, thread_count: int, time_slice_seconds: float = TIME_SLICE_SECONDS) -> None:
        self._thread_count, self._time_slice_seconds = thread_count, time_slice_seconds
        self._groups: list[list[Trainer]] = []
        # A member of the group that has the current time slice.
        self._slice_owner: Trainer | None = None
        self._slice_deadline = 0.0
        self._errors: dict[Path, str] = {}
        self._monitors: dict[Path, RunMonitor] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._groups)

    def train_step(self) -> None:
        """Train each run of the first group on one batch. After its time slice, a group moves to the end."""
        if self._slice_owner in self._groups[0] and time.monotonic() > self._slice_deadline:
            self._groups.append(self._groups.pop(0))
            self._slice_owner = None
        if self._slice_owner not in self._groups[0]:
            self._slice_owner = self._groups[0][0]
            self._slice_deadline = time.monotonic() + self._time_slice_seconds
        for trainer in self._groups[0]:
            with self._isolate_errors(trainer):
                trainer.train_step()
        self._remove_inactive_trainers()

    def start_runs(self, dataset_name: str, options: dict[Path, TrainingOptions]) -> None:
        """Create a run in each directory of `options`, and queue them as one group."""
        torch.set_num_threads(self._thread_count)
        data = load_dataset(dataset_name)
        self._enqueue_group(Trainer.start(data, options[directory], directory) for directory in options)

    def resume_runs(self, epochs: dict[Path, int | None]) -> None:
        """Queue as one group the runs that are not queued yet. An epoch total of None keeps the run's."""
        self._enqueue_group(
            Trainer.reopen(directory, epochs[directory])
            for directory in epochs
            if not self._find_trainer(directory)
        )

    def close_runs(self, directories: Sequence[Path], status: Status) -> None:
        """Save each run that has not ended with `status`, and remove it from the queue."""
        for directory in self._exclude_ended_runs(directories):
            with self._open_trainer(directory) as trainer:
                trainer.save_and_close(status)

    def step_runs(self, directories: Sequence[Path]) -> None:
        """Train each run that has not ended on one batch, and pause it."""
        for directory in self._exclude_ended_runs(directories):
            with self._open_trainer(directory) as trainer:
                trainer.train_step()
                trainer.save_and_close()

    def change_rates(self, directory: Path, changes: dict[str, float | None]) -> None:
        """Set the fields of `Rates` that `changes` names. A finished or stopped run is rejected."""
        if not self._find_trainer(directory) and open_run(directory).record.test_accuracy is not None:
            raise AglError("This run has ended, so its rates were not changed. Resume it first.")
        with self._open_trainer(directory) as trainer:
            trainer.set_rates(trainer.record.rates.model_copy(update=changes))

    def close(self) -> None:
        """Pause and save every queued run."""
        for trainer in self._list_trainers():
            with self._isolate_errors(trainer):
                trainer.save_and_close()
        self._remove_inactive_trainers()

    def list_live_directories(self) -> list[Path]:
        """Return the directories of the queued runs, including those that are training, in queue order."""
        return [trainer.directory for trainer in self._list_trainers()]

    def get_status(self, directories: Sequence[Path], probe: ProbeRequest | None = None) -> StatusReport:
        """Return the metrics or error of each run in `directories`, and the trial of a live `probe`."""
        live_metrics = {
            trainer.directory: self._monitors[trainer.directory].poll_metrics(queue_position)
            for queue_position, group in enumerate(self._groups)
            for trainer in group
            if trainer.directory in directories
        }
        probe_trial = None
        if probe and (trainer := self._find_trainer(probe.directory)):
            # The trial overflows if the network is diverging, which its next evaluation will report.
            with suppress(AglError):
                probe_trial = probe.trace_trial(trainer.network, trainer.data.validation.images)
        errors = {
            directory: self._errors[directory] for directory in directories if directory in self._errors
        }
        return StatusReport(live_metrics, errors, probe_trial)

    def _enqueue_group(self, trainers: Iterator[Trainer]) -> None:
        """`trainers` must be lazy, so that a full queue opens no run and a failure can be rolled back."""
        if len(self._groups) >= MAX_QUEUED_GROUPS:
            raise AglError(
                f"The training queue is full, with {MAX_QUEUED_GROUPS} groups of runs: "
                "try again when some have ended."
            )
        group = []
        with ExitStack() as rollback:
            for trainer in trainers:
                rollback.callback(trainer.release)
                self._errors.pop(trainer.directory, None)
                group.append(trainer)
            rollback.pop_all()
        if group:
            self._groups.append(group)
        self._monitors |= {trainer.directory: RunMonitor(trainer) for trainer in group}

    def _list_trainers(self) -> list[Trainer]:
        return [trainer for group in self._groups for trainer in group]

    def _find_trainer(self, directory: Path) -> Trainer | None:
        return next((trainer for trainer in self._list_trainers() if trainer.directory == directory), None)

    def _exclude_ended_runs(self, directories: Sequence[Path]) -> list[Path]:
        """A run may have finished or failed since the caller last read its status."""
        return [
            directory
            for directory in directories
            if self._find_trainer(directory) or open_run(directory).record.status == "paused"
        ]

    @contextmanager
    def _open_trainer(self, directory: Path) -> Iterator[Trainer]:
        """Yield the run's queued trainer, or reopen the run for the duration of the block."""
        queued_trainer = self._find_trainer(directory)
        trainer = queued_trainer or Trainer.reopen(directory)
        try:
            yield trainer
        finally:
            if not queued_trainer:
                trainer.release()
            self._remove_inactive_trainers()

    @contextmanager
    def _isolate_errors(self, trainer: Trainer) -> Iterator[None]:
        """Release a run that cannot be saved or runs out of memory, so that the other runs continue."""
        try:
            with translate_memory_errors():
                yield
        except (AglError, RuntimeError) as error:
            self._errors[trainer.directory] = (
                f"{format_error(error)}. The run can be resumed from its latest snapshot."
            )
            trainer.release()

    def _remove_inactive_trainers(self) -> None:
        if all(trainer.is_active for trainer in self._list_trainers()):
            return
        groups = ([trainer for trainer in group if trainer.is_active] for group in self._groups)
        self._groups = [group for group in groups if group]
        if self._slice_owner and not self._slice_owner.is_active:
            self._slice_owner = None
        self._monitors = {directory: self._monitors[directory] for directory in self.list_live_directories()}
