"""Status messages and progress bars. They go to standard error, so that a command's result can be piped."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from agl_core.utils.progress import ProgressCallback

DATASET_PROGRESS_TITLE = "Loading the dataset"


def print_note(text: str) -> None:
    """Print `text` to standard error, unless it is empty."""
    if text:
        print(text, file=sys.stderr, flush=True)


@contextmanager
def show_progress_bar(title: str) -> Iterator[ProgressCallback]:
    """Yield a callback that updates a progress bar, if standard error is a terminal."""
    with show_progress_bars(title) as (progress,):
        yield progress


@contextmanager
def show_progress_bars(*titles: str) -> Iterator[list[ProgressCallback]]:
    """Yield one callback for each title. They share one bar, which shows the latest caller's progress."""
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console,
        disable=not console.is_terminal,
        transient=True,
        refresh_per_second=2,
        # A sweep reports only twice a minute, too rarely for the default window of the time estimate.
        speed_estimate_period=600,
    ) as display:
        task_id = display.add_task("", visible=False)

        def update_bar(title: str, completed: int, total: int) -> None:
            if display.tasks[0].description != title:
                display.reset(task_id, description=title, completed=completed)
            display.update(task_id, completed=completed, total=total or None, visible=True)

        yield [partial(update_bar, title) for title in titles]
