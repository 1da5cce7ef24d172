"""The lifetime of a trainer's lock, and the detection of a trainer that was killed."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from agl_core.training.run_directory import is_locked, lock_directory

# Exists while a trainer has the run open, so it outlasts the lock only if that trainer was killed.
TRAINING_MARKER = ".training"


@contextmanager
def acquire_training_lock(directory: Path) -> Iterator[ExitStack]:
    """Lock `directory` for a block that sets up a trainer, and yield the stack that releases the lock.

    If the block raises, the lock is released. Otherwise it stays held until the stack is closed.
    """
    lock = ExitStack()
    try:
        lock.enter_context(lock_directory(directory))
        yield lock
        lock.enter_context(_mark_training(directory))
    except BaseException:
        lock.close()
        raise


def was_interrupted(directory: Path) -> bool:
    """Return whether the last process that trained this run exited without closing it."""
    marker = directory / TRAINING_MARKER
    # Checked twice, since the trainer may close the run between the first two checks.
    return marker.exists() and not is_locked(directory) and marker.exists()


@contextmanager
def _mark_training(directory: Path) -> Iterator[None]:
    marker = directory / TRAINING_MARKER
    with suppress(OSError):  # The next save reports a full disk.
        marker.touch()
    try:
        yield
    finally:
        with suppress(OSError):
            marker.unlink()
