"""Limits on the computation and storage that a guest may use in classroom mode."""

import shutil
import time
from collections.abc import Iterable

from agl_core import AglError
from agl_core.config.training import TrainingOptions
from agl_core.paths import get_home_directory
from agl_core.utils.progress import ProgressCallback
from pages.services import classroom, ownership

# A status request waits for the current batch, whose time and memory grow with `batch` and `span`.
MAX_GUEST_SETTINGS = {"batch": 128, "span": 20, "epochs": 60}
MAX_IMAGES = 20_000
READ_TIMEOUT_SECONDS = 60
MAX_STORAGE_MB = 1000
MIN_FREE_DISK_MB = 2000


def validate_options(run_options: Iterable[TrainingOptions]) -> None:
    """Raise AglError if the visitor is a guest and any of `run_options` exceeds MAX_GUEST_SETTINGS."""
    if not classroom.is_guest():
        return
    for options in run_options:
        for name, maximum in MAX_GUEST_SETTINGS.items():
            if (value := getattr(options, name) or 0) > maximum:
                raise AglError(f"In this room, {name} can be {maximum} at most, got {value}.")


def validate_storage() -> None:
    """Raise AglError if a guest's files exceed MAX_STORAGE_MB, or less than MIN_FREE_DISK_MB is free."""
    if not classroom.is_guest():
        return
    files = [file for run in ownership.list_own_runs().values() for file in run.glob("weights-*.safetensors")]
    used_bytes = 0
    for file in files + ownership.list_own_dataset_files():
        try:
            used_bytes += file.stat().st_size
        except OSError:
            continue  # A live run has just replaced it.
    if used_bytes > MAX_STORAGE_MB * 2**20:
        raise AglError(
            f"Your runs and datasets exceed your storage quota of {MAX_STORAGE_MB} MB. "
            "The teacher can delete some."
        )
    get_home_directory().mkdir(parents=True, exist_ok=True)
    if shutil.disk_usage(get_home_directory()).free < MIN_FREE_DISK_MB * 2**20:
        raise AglError(f"The server's disk is nearly full: less than {MIN_FREE_DISK_MB} MB is free.")


def limit_import(progress: ProgressCallback) -> ProgressCallback:
    """Wrap `progress` so that it aborts an import, with AglError, past MAX_IMAGES or READ_TIMEOUT_SECONDS."""
    deadline = time.monotonic() + READ_TIMEOUT_SECONDS

    def report_progress(completed: int, total: int) -> None:
        if total > MAX_IMAGES:
            raise AglError(f"In this room, a zip can hold {MAX_IMAGES:,} images at most, got {total:,}.")
        if time.monotonic() > deadline:
            raise AglError(
                f"The import timed out after {READ_TIMEOUT_SECONDS} s: use smaller or fewer images."
            )
        progress(completed, total)

    return report_progress
