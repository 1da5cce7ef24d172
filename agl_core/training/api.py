"""Trains a run to completion, for the Python API and the command line."""

import os
import secrets
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Any

import torch

from agl_core.config.data import DEFAULT_DATA
from agl_core.config.training import TrainingOptions
from agl_core.data.api import dataset
from agl_core.data.dataset import DataSet
from agl_core.errors import DivergedError, translate_memory_errors
from agl_core.paths import expand_user_path, get_runs_directory
from agl_core.training.record import FAILURE_STATUSES
from agl_core.training.run_directory import Run, open_run, validate_unused_directory
from agl_core.training.trainer import Trainer
from agl_core.utils.devices import Device
from agl_core.utils.progress import ignore_progress

PathLike = str | os.PathLike[str]


@translate_memory_errors()
def train(
    data: PathLike | DataSet = DEFAULT_DATA,
    *,
    out: PathLike | None = None,
    device: Device = None,
    **settings: Any,
) -> Run:
    """Train a new network, and store the run in a directory.

    Args:
        data: A dataset, a dataset's name, or the path of an image directory or zip file.
        out: A new or empty directory for the run. None creates one in the runs directory of `AGL_HOME`.
        device: The device to train on. None selects it automatically.
        **settings: Fields of `TrainingOptions`, such as `rule`, `network` and `epochs`.

    Returns:
        The finished run.

    Raises:
        AglError: An argument is invalid, `out` cannot be written, or memory ran out.
        DivergedError: Training diverged or collapsed. The run keeps its last healthy snapshot.
        KeyboardInterrupt: SIGINT or SIGTERM arrived. The run is saved first, and can be resumed.
    """
    options = TrainingOptions.validate_values(**settings)
    directory = choose_run_directory(out, options)
    return train_to_completion(
        Trainer.start(data if isinstance(data, DataSet) else dataset(data), options, directory, device)
    )


@translate_memory_errors()
def resume(
    path: PathLike,
    *,
    epochs: int | None = None,
    attention_rate: float | None = None,
    weight_rate: float | None = None,
    device: Device = None,
) -> Run:
    """Continue a run from its latest snapshot. A failed run continues at a lower rate.

    Args:
        path: The run, as `open_run` accepts it.
        epochs: The new total number of epochs, including those completed. None keeps the total.
        attention_rate: The attention rate from here on. None keeps the run's.
        weight_rate: The weight rate from here on. None keeps the run's.
        device: The device to train on. None selects it automatically.

    Returns:
        The finished run.

    Raises:
        AglError: An argument is invalid, the run is locked or has no epochs left, or its dataset is missing
            or has changed.
        DivergedError: Training diverged or collapsed. The run keeps its last healthy snapshot.
        KeyboardInterrupt: SIGINT or SIGTERM arrived. The run is saved first.
    """
    return train_to_completion(
        Trainer.reopen(path, epochs, device, ignore_progress), attention_rate, weight_rate
    )


def choose_run_directory(out: PathLike | None, options: TrainingOptions) -> Path:
    """Return `out` as an absolute path, or a new path in the runs directory if it is None.

    Raise `AglError` if the directory is in use. Call it before loading the dataset, so that this error does
    not wait for a download.
    """
    name = f"{datetime.now():%Y-%m-%d-%H%M%S}-{options.rule}-{secrets.token_hex(2)}"
    directory = get_runs_directory() / name if out is None else expand_user_path(out).absolute()
    validate_unused_directory(directory)
    return directory


@translate_memory_errors()
def train_to_completion(
    trainer: Trainer,
    attention_rate: float | None = None,
    weight_rate: float | None = None,
    after_batch: Callable[[Trainer], None] = lambda trainer: None,
) -> Run:
    """Apply the rates that are not None, train until the run ends, and release `trainer`.

    Raise `DivergedError` if the run fails. On SIGINT or SIGTERM, save it and raise `KeyboardInterrupt`.
    """
    thread_count = torch.get_num_threads()
    rates = {"attention_rate": attention_rate, "weight_rate": weight_rate}
    changed_rates = {name: rate for name, rate in rates.items() if rate is not None}
    try:
        with _defer_interrupts() as interrupted:
            trainer.set_rates(trainer.record.rates.model_copy(update=changed_rates))
            while trainer.is_active and not interrupted.is_set():
                trainer.train_step()
                after_batch(trainer)
            trainer.save_and_close()
    finally:
        trainer.release()
        torch.set_num_threads(thread_count)
    if trainer.record.status in FAILURE_STATUSES:
        raise DivergedError(trainer.record.message)
    if trainer.record.status == "paused":
        raise KeyboardInterrupt
    return open_run(trainer.directory)


@contextmanager
def _defer_interrupts() -> Iterator[threading.Event]:
    """Make SIGINT and SIGTERM set an event, since an exception could leave an update partly applied."""
    interrupted = threading.Event()
    signals = [signal.SIGINT, signal.SIGTERM] if threading.current_thread() is threading.main_thread() else []
    previous_handlers = {number: signal.signal(number, lambda *_: interrupted.set()) for number in signals}
    try:
        yield interrupted
    finally:
        for number, handler in previous_handlers.items():
            signal.signal(number, handler or signal.SIG_DFL)
