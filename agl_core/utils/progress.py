"""The callback by which long operations report progress."""

from collections.abc import Callable

ProgressCallback = Callable[[int, int], None]
"""Called with the number of completed units and their total (0 if unknown)."""


def ignore_progress(done: int, total: int) -> None:
    """Do nothing. This is the default `ProgressCallback`."""
