"""A run's directory: `run.json`, and a weights file for each snapshot.

Weights are written first and `run.json` last, each atomically, so it only refers to complete files.
"""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from filelock import FileLock, Timeout

from agl_core.data.dataset import DataSet
from agl_core.data.registry import STANDARD_DATASETS, is_available_locally, load_dataset
from agl_core.errors import AglError, DamagedFileError, format_error
from agl_core.networks.network import Network
from agl_core.networks.storage import NetworkHeader, read_network
from agl_core.paths import expand_user_path, get_runs_directory
from agl_core.training.record import FAILURE_STATUSES, RunRecord
from agl_core.utils.devices import Device
from agl_core.utils.files import list_files, retry_while_in_use, write_atomically
from agl_core.utils.progress import ProgressCallback, ignore_progress
from agl_core.utils.temporary_files import PARTIAL_SUFFIX

RUN_FILE = "run.json"
LOCK_FILE = ".lock"


@dataclass(frozen=True)
class Run:
    """A training run, as it was when it was opened. It can be passed wherever a path is expected.

    Attributes:
        directory: The absolute path of the run's directory.
        record: The content of `run.json`: settings, status, metrics and snapshots.
    """

    directory: Path
    record: RunRecord

    def network(self, step: int | None = None, *, device: Device = None) -> Network:
        """Load the network of one snapshot.

        Args:
            step: The step of one of `record.snapshots`. None selects the latest.
            device: The device to load it on. None selects it automatically.

        Returns:
            A new network, which the caller may modify.

        Raises:
            AglError: There is no snapshot at `step`, or its file cannot be read.
        """
        steps = [snapshot.step for snapshot in self.record.snapshots]
        if step is not None and step not in steps:
            raise AglError(f"This run has no snapshot at step {step}, only at {', '.join(map(str, steps))}.")
        try:
            return read_network(
                get_snapshot_path(self.directory, steps[-1] if step is None else step), device
            )
        except AglError:
            # The run may be training, and have replaced that snapshot.
            if (current := open_run(self.directory)).record.snapshots == self.record.snapshots:
                raise
            return current.network(step, device=device)

    def load_dataset(self, progress: ProgressCallback | None = None) -> DataSet:
        """Load the run's dataset.

        Args:
            progress: Receives the progress of a download. If it is None, nothing is downloaded.

        Returns:
            The dataset that the run was trained on.

        Raises:
            AglError: The dataset is not available, or its fingerprint differs from the run's.
        """
        name = self.record.data
        if not is_available_locally(name) and not (progress and name in STANDARD_DATASETS):
            advice = "Download it, or import" if name in STANDARD_DATASETS else "Import"
            raise AglError(
                f"This run's dataset '{name}' is not available locally. "
                f"{advice} it: agl data import DIRECTORY --name {name}"
            )
        data = load_dataset(name, progress or ignore_progress)
        if data.header.fingerprint != self.record.fingerprint:
            raise AglError(f"The local dataset '{name}' is not the one that this run was trained on.")
        return data

    def __fspath__(self) -> str:
        return str(self.directory)

    def __repr__(self) -> str:
        return f"Run({self.directory}: {self.record.status} at step {self.record.snapshots[-1].step})"


def locate_run(path: str | os.PathLike[str]) -> Path:
    """Return the absolute directory that `path` refers to, in any form that `open_run` accepts."""
    location = expand_user_path(path)
    if location.name == RUN_FILE and location.is_file():
        location = location.parent
    elif len(location.parts) == 1 and not location.exists() and (get_runs_directory() / location).is_dir():
        location = get_runs_directory() / location
    return location.absolute()


def open_run(path: str | os.PathLike[str]) -> Run:
    """Open a run, without loading its weights.

    If its latest snapshot is damaged or missing, warn and open it as paused at the last intact snapshot.

    Args:
        path: The run's directory or its `run.json`, or the name of a run in the runs directory of
            `AGL_HOME`. An existing relative path takes precedence over a name.

    Returns:
        The run.

    Raises:
        AglError: `path` is not a run, or its `run.json` is unreadable, damaged or of a newer format.
    """
    directory = locate_run(path)
    record = read_record(directory, str(path))
    snapshots = record.snapshots
    latest = next((s for s in reversed(snapshots) if _is_intact(get_snapshot_path(directory, s.step))), None)
    # Without any intact weights, the run still opens, for its metrics.
    if latest is None or latest is snapshots[-1]:
        return Run(directory, record)
    if read_record(directory, str(path)) != record:  # A trainer has just replaced the snapshot.
        return open_run(path)
    record.message = (
        f"{get_snapshot_path(directory, snapshots[-1].step)} is damaged or missing, "
        f"so the run falls back on its snapshot from {latest.trials:,} trials."
    )
    record.snapshots = snapshots[: snapshots.index(latest) + 1]
    if record.status not in FAILURE_STATUSES:
        record.status, record.test_accuracy = "paused", None
    warnings.warn(record.message, stacklevel=1)
    return Run(directory, record)


def read_record(directory: Path, name: str | None = None) -> RunRecord:
    """Return `run.json` as it is stored. Errors call the run `name`, by default `directory`."""
    try:
        return RunRecord.parse(retry_while_in_use((directory / RUN_FILE).read_bytes), directory / RUN_FILE)
    except (FileNotFoundError, NotADirectoryError):
        raise AglError(f"{name or directory} is not a run: there is no {RUN_FILE} in it.") from None
    except OSError as error:
        raise AglError(f"{name or directory} cannot be read: {format_error(error)}.") from None


def _is_intact(path: Path) -> bool:
    try:
        stat = path.stat()
        return _verify_weights(path, stat.st_mtime_ns, stat.st_size)
    except FileNotFoundError:
        return False
    except (OSError, AglError):
        # Denied access or a newer format is no reason to discard a snapshot. Loading it reports the cause.
        return path.exists()


@lru_cache(maxsize=1024)
def _verify_weights(path: Path, modified_ns: int, size: int) -> bool:
    """`modified_ns` and `size` serve only as part of the cache key."""
    with suppress(DamagedFileError):
        return bool(NetworkHeader.read(path))
    return False


def get_snapshot_path(directory: Path, step: int) -> Path:
    """Return the path of the weights file for `step`, whether or not it exists."""
    return directory / f"weights-{step:09}.safetensors"


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Hold the exclusive write lock of `directory`, which the operating system frees if the process dies.

    Raise `AglError` if it is locked or cannot be written.
    """
    lock = FileLock(directory / LOCK_FILE, thread_local=False)
    try:
        lock.acquire(timeout=0.3)  # `is_locked` holds the lock briefly.
    except Timeout:
        raise AglError(f"{directory} is being trained already.") from None
    except OSError as error:
        raise AglError(f"{directory} cannot be written: {format_error(error)}.") from None
    try:
        yield
    finally:
        lock.release()


def is_locked(directory: Path) -> bool:
    """Return whether any process, including this one, holds the lock of `directory`."""
    try:
        with FileLock(directory / LOCK_FILE, timeout=0):
            return False
    except OSError as error:
        return isinstance(error, Timeout)


def validate_unused_directory(directory: Path) -> None:
    """Raise `AglError` unless `directory` is new, empty, or holds only the files of an interrupted start."""
    if (directory / RUN_FILE).exists():
        raise AglError(
            f"{directory} already holds a run: choose another directory, or continue it with `agl resume`."
        )
    replaceable_names = (LOCK_FILE, get_snapshot_path(directory, 0).name)
    if directory.is_file() or any(
        file.name not in replaceable_names and file.suffix != PARTIAL_SUFFIX for file in list_files(directory)
    ):
        raise AglError(f"{directory} is not an empty directory: choose another for the run.")


def commit_record(directory: Path, record: RunRecord) -> None:
    """Write `record`, and only then remove the weights files that it no longer refers to."""
    write_atomically(directory / RUN_FILE, record.model_dump_json(indent=1).encode() + b"\n")
    referenced = {get_snapshot_path(directory, snapshot.step) for snapshot in record.snapshots}
    patterns = (
        f"weights-{'[0-9]' * 9}.safetensors",
        f"weights-*{PARTIAL_SUFFIX}",
        f"{RUN_FILE}*{PARTIAL_SUFFIX}",
    )
    for file in {file for pattern in patterns for file in directory.glob(pattern)} - referenced:
        with suppress(OSError):  # Windows cannot remove an open file. The next commit retries.
            file.unlink()
