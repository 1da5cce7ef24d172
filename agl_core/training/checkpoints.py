"""Decides when to store a run's snapshots, and ensures that a healthy one remains to fall back on."""

import time
from typing import NamedTuple

from agl_core.errors import AglError
from agl_core.learning.optimiser import OptimiserState
from agl_core.networks.network import Network
from agl_core.networks.storage import read_extra_tensors, write_network
from agl_core.training.record import EvaluationMetrics, Snapshot
from agl_core.training.run_directory import Run, commit_record, get_snapshot_path
from agl_core.training.schedule import add_snapshot, is_milestone

OPTIMISER_PREFIX = "optimiser."
# A save needs an evaluation. It waits for a scheduled one, unless that would exceed the maximum interval.
SAVE_INTERVAL_SECONDS, MAX_SAVE_INTERVAL_SECONDS = 5, 30


class Checkpoint(NamedTuple):
    """The state that training needs to resume from `metrics.step`."""

    metrics: EvaluationMetrics
    network: Network
    optimiser_state: OptimiserState


class CheckpointWriter:
    """Writes the weights files and `run.json`. The caller must hold the run's lock."""

    def __init__(self, run: Run) -> None:
        self._directory, self._record = run.directory, run.record
        self._cached_checkpoint: Checkpoint | None = None
        self._last_save_time = time.monotonic()

    @property
    def is_save_overdue(self) -> bool:
        return time.monotonic() - self._last_save_time > MAX_SAVE_INTERVAL_SECONDS

    def read_optimiser_state(self, step: int) -> OptimiserState:
        return read_extra_tensors(get_snapshot_path(self._directory, step), OPTIMISER_PREFIX)

    def save_or_cache(self, checkpoint: Checkpoint, keeps_milestones: bool) -> None:
        """Save `checkpoint` if it is a milestone or a save is due. Otherwise cache it, if it is healthy.

        A cached checkpoint is written only if training fails before the next save.
        """
        metrics = checkpoint.metrics
        if metrics.healthy and keeps_milestones and is_milestone(self._record.snapshots, metrics.step):
            self.save_checkpoint(checkpoint, kept=True)
        elif time.monotonic() - self._last_save_time > SAVE_INTERVAL_SECONDS:
            self.save_checkpoint(checkpoint, kept=False)
        elif metrics.healthy:
            self._cached_checkpoint = checkpoint._replace(network=checkpoint.network.copy())

    def save_checkpoint(self, checkpoint: Checkpoint, kept: bool) -> None:
        """Write `checkpoint` and commit the record. Unless it is `kept`, a later snapshot replaces it."""
        if not checkpoint.metrics.healthy:
            self.write_cached_checkpoint()
        self._cached_checkpoint = None
        self._write_snapshot(checkpoint, kept)
        commit_record(self._directory, self._record)
        self._last_save_time = time.monotonic()

    def write_cached_checkpoint(self) -> None:
        """Add the cached checkpoint, if any, to the snapshots without committing the record."""
        if self._cached_checkpoint:
            self._write_snapshot(self._cached_checkpoint, kept=False)

    def _write_snapshot(self, checkpoint: Checkpoint, kept: bool) -> None:
        metrics, snapshots = checkpoint.metrics, self._record.snapshots
        if snapshots and not self._directory.exists():
            raise AglError(f"{self._directory} has been removed, so training cannot continue.")
        if metrics.step not in [snapshot.step for snapshot in snapshots]:
            extra_tensors = {
                OPTIMISER_PREFIX + name: tensor for name, tensor in checkpoint.optimiser_state.items()
            }
            write_network(
                checkpoint.network,
                get_snapshot_path(self._directory, metrics.step),
                extra_tensors=extra_tensors,
            )
        snapshot = Snapshot.model_validate(metrics.model_dump() | {"kept": kept})
        self._record.snapshots = add_snapshot(snapshots, snapshot)
