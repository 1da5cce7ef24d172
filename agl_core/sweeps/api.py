"""The public function that runs a study."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from importlib.util import find_spec

import torch

from agl_core.config.sweeps import SweepSettings
from agl_core.data.dataset import DataSet
from agl_core.errors import AglError
from agl_core.paths import expand_user_path
from agl_core.sweeps.coordinator import Job, SweepCallbacks, SweepCoordinator
from agl_core.sweeps.executors import Executor, open_local_executor
from agl_core.sweeps.grid import build_cells, filter_cells
from agl_core.sweeps.record import Sweep
from agl_core.sweeps.study import read_study
from agl_core.sweeps.sweep_directory import SweepDirectory, validate_sweep_directory
from agl_core.training.run_directory import lock_directory
from agl_core.utils.devices import choose_device


def sweep(
    study: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    seeds: int | None = None,
    only: str | Sequence[str] | None = None,
    snapshots: bool = False,
    device: str | None = None,
    watcher: SweepCallbacks | None = None,
) -> Sweep:
    """Train each cell of a study with each seed. Runs that have ended are skipped, and paused ones resume.

    Args:
        study: The path of a TOML file, or the name of a shipped study such as "figure-7".
        out: The sweep's directory. It is created if necessary.
        scheduler: The address of a Dask scheduler. By default, local processes train the runs.
        workers: The number of local processes; by default one per core, up to 8.
        seeds: Train only the first `seeds` of the study's seeds.
        only: Train only the cells that match any of these filters, such as "rule=approx,span=1".
        snapshots: Keep each run's intermediate snapshots, and not only its first and last.
        device: The device on which each worker trains.
        watcher: Callbacks for progress and status messages.

    Returns:
        The sweep as it is stored in `out`, including the results of earlier calls.

    Raises:
        AglError: If the study or an argument is invalid, `out` is in use, the scheduler is unreachable,
            or a run's task fails repeatedly. A run that diverges is a result, and raises nothing.
    """
    settings = SweepSettings.validate_values(
        scheduler=scheduler, workers=workers, seeds=seeds, snapshots=snapshots, device=device and str(device)
    )
    callbacks = watcher or SweepCallbacks()
    definition = read_study(study)
    path = expand_user_path(out).absolute()
    if (settings.seeds or 0) > len(definition.seeds):
        raise AglError(f"seeds cannot be {settings.seeds}: the study has only {len(definition.seeds)} seeds.")
    validate_sweep_directory(path)
    _validate_executor_settings(settings)
    cells, datasets = build_cells(definition, callbacks.images)
    selected_cells = filter_cells(cells, [only] if isinstance(only, str) else only or ())
    # Ordered by seed, so that an interrupted sweep has results for every cell.
    jobs = [
        Job(cell.runs[seed], cell.data, cell.get_seed_settings(seed))
        for seed in definition.seeds[: settings.seeds]
        for cell in selected_cells
    ]
    # With a scheduler, `device` names the workers' hardware, which this machine may lack.
    local_device = "cpu" if settings.scheduler else settings.device
    with lock_directory(path):
        directory = SweepDirectory(path, definition.heading, cells, local_device)
        pending = [job for job in jobs if not directory.has_ended(job.run_name)]
        callbacks.note(f"{definition.heading.title}: {len(pending)} of {len(jobs)} runs to train, in {path}")
        if pending:
            required_datasets = {job.dataset_name: datasets[job.dataset_name] for job in pending}
            with _open_executor(settings, required_datasets) as executor:
                SweepCoordinator(executor, directory, pending, datasets, settings, callbacks).run_jobs()
    return directory.sweep


def _validate_executor_settings(settings: SweepSettings) -> None:
    if settings.scheduler is None:
        choose_device(settings.device, torch.float32)
    elif not find_spec("distributed"):
        raise AglError("A scheduler needs Dask: pip install 'dask[distributed]'")


def _open_executor(settings: SweepSettings, datasets: dict[str, DataSet]) -> AbstractContextManager[Executor]:
    if settings.scheduler is None:
        return open_local_executor(settings.workers)
    from agl_core.sweeps.dask_executor import open_dask_executor  # Dask is an optional dependency.

    return open_dask_executor(settings.scheduler, datasets)
