"""The callbacks of the run controls. Each authorises the visitor, and then calls the training process."""

import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from agl_core import AglError
from agl_core.live.scheduler import TrainingScheduler
from agl_core.training.api import choose_run_directory
from agl_core.training.record import Status
from pages.components.errors import collect_errors
from pages.services import classroom, ownership, quotas
from pages.views.train.run_form import TrainingRequest
from pages.views.train.run_selector import get_last_start, get_open_run_names, list_own_live_runs
from pages.views.train.run_status import TRAINING_WORKER

DOUBLE_CLICK_SECONDS = 1


def start_runs(request: TrainingRequest) -> None:
    """Pause the visitor's open runs, and start those of `request` in their place."""
    last_start = get_last_start()
    if time.monotonic() - last_start.time < DOUBLE_CLICK_SECONDS:
        return
    with collect_errors():
        quotas.validate_options(request.run_options)
        # The open runs may have changed since the button was rendered.
        open_names = get_open_run_names()
        live_directories = [path for name, path in list_own_live_runs().items() if name in open_names]
        with _authorise_change(live_directories):
            TRAINING_WORKER.call(TrainingScheduler.close_runs, live_directories, "paused")
        run_options = {choose_run_directory(None, options): options for options in request.run_options}
        with _authorise_change(run_options):
            _enforce_guest_quota(run_options)
            TRAINING_WORKER.call(TrainingScheduler.start_runs, request.dataset_name, run_options)
        last_start.unopened_names = [directory.name for directory in run_options]
        last_start.time = time.monotonic()


def resume_runs(epochs: dict[Path, int | None]) -> None:
    with collect_errors(), _authorise_change(epochs):
        _enforce_guest_quota(epochs)
        TRAINING_WORKER.call(TrainingScheduler.resume_runs, epochs)


def close_runs(directories: list[Path], status: Status) -> None:
    with collect_errors(), _authorise_change(directories):
        TRAINING_WORKER.call(TrainingScheduler.close_runs, directories, status)


def step_runs(directories: list[Path]) -> None:
    with collect_errors(), _authorise_change(directories):
        TRAINING_WORKER.call(TrainingScheduler.step_runs, directories)


def change_rate(directory: Path, name: str, rate: float | None) -> None:
    with collect_errors(), _authorise_change([directory]):
        TRAINING_WORKER.call(TrainingScheduler.change_rates, directory, {name: rate})


@contextmanager
def _authorise_change(directories: Collection[Path]) -> Iterator[None]:
    """Raise `AglError` unless the visitor may change every run. If the block succeeds, claim them all."""
    if not all(ownership.can_modify_run(directory) for directory in directories if directory.exists()):
        raise AglError("Another browser has taken ownership of this run.")
    yield
    for directory in directories:
        ownership.claim_run(directory)


def _enforce_guest_quota(directories: Collection[Path]) -> None:
    """Before a guest queues `directories`, check their storage and pause their other runs, in any tab."""
    if classroom.is_guest():
        quotas.validate_storage()
        other_directories = [path for path in list_own_live_runs().values() if path not in directories]
        TRAINING_WORKER.call(TrainingScheduler.close_runs, other_directories, "paused")
