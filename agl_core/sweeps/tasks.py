"""A task trains one run for some seconds. It includes the run's files, so workers need no shared disk.

A run resumes bit for bit, so its result depends neither on the task boundaries nor on the worker.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, Self

import torch

from agl_core.config.training import RunSettings, TrainingOptions
from agl_core.data.dataset import DataSet
from agl_core.errors import translate_memory_errors
from agl_core.training.record import RunRecord
from agl_core.training.run_directory import commit_record, get_snapshot_path, lock_directory
from agl_core.training.trainer import Trainer
from agl_core.utils.files import read_limited, write_atomically
from agl_core.utils.temporary_files import make_temporary_directory

# A task lasts as long as its run has trained so far, within these bounds. The first tasks are short, so that
# progress is reported early, and the maximum limits the work that is lost when a worker dies.
MIN_TASK_SECONDS, MAX_TASK_SECONDS = 3, 30
MAX_WEIGHT_BYTES = 2**32


class RunPayload(NamedTuple):
    """A run's record, with the contents of the weights files that the receiver needs, by step."""

    record: RunRecord
    weights: dict[int, bytes]

    @classmethod
    def read(cls, directory: Path, record: RunRecord, steps: set[int]) -> Self:
        """Read the snapshots at `steps` from the run in `directory`."""
        weights = {step: read_limited(get_snapshot_path(directory, step), MAX_WEIGHT_BYTES) for step in steps}
        return cls(record, weights)

    @classmethod
    def read_checkpoint(cls, directory: Path, record: RunRecord) -> Self:
        """Read the latest snapshot, and the first and last healthy ones, which the health checks use."""
        healthy_steps = [snapshot.step for snapshot in record.snapshots if snapshot.healthy]
        return cls.read(directory, record, {0, healthy_steps[-1], record.snapshots[-1].step})

    def write(self, directory: Path) -> None:
        """Write the weights files and then the record to the run in `directory`."""
        with lock_directory(directory):
            for step, content in self.weights.items():
                write_atomically(get_snapshot_path(directory, step), content)
            commit_record(directory, self.record)


class TrainingTask(NamedTuple):
    dataset_name: str
    settings: RunSettings
    checkpoint: RunPayload | None
    """None for a run's first task."""
    keeps_milestones: bool
    device: str | None


@translate_memory_errors()
def run_task(task: TrainingTask, dataset: DataSet, clock: Callable[[], float] = time.monotonic) -> RunPayload:
    """Train until the run ends or the task's time limit passes on `clock`, which returns seconds.

    Returns the updated record with the snapshots that the task added.
    """
    # The thread count determines the order of summation, so it must be the same on every worker.
    torch.set_num_threads(1)
    with make_temporary_directory() as directory:
        if task.checkpoint is None:
            existing_steps = set[int]()
            trainer = Trainer.start(
                dataset, TrainingOptions(**task.settings.model_dump()), directory, task.device
            )
        else:
            existing_steps = _get_snapshot_steps(task.checkpoint.record)
            task.checkpoint.write(directory)
            trainer = Trainer.reopen(directory, device=task.device, data=dataset)
        trainer.keeps_milestones = task.keeps_milestones
        deadline = clock() + min(max(trainer.record.seconds, MIN_TASK_SECONDS), MAX_TASK_SECONDS)
        try:
            while trainer.is_active and clock() < deadline:
                trainer.train_step()
            trainer.save_and_close()
        finally:
            trainer.release()
        return RunPayload.read(
            directory, trainer.record, _get_snapshot_steps(trainer.record) - existing_steps
        )


def _get_snapshot_steps(record: RunRecord) -> set[int]:
    return {snapshot.step for snapshot in record.snapshots}
