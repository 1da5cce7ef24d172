"""Downloads or imports a dataset in a background thread."""

import threading
from collections.abc import Callable
from concurrent.futures import Future

from agl_core.data.importing import ImportResult
from agl_core.errors import translate_memory_errors
from agl_core.utils.progress import ProgressCallback

MAX_CONCURRENT_JOBS = 2

_JOB_SEMAPHORE = threading.Semaphore(MAX_CONCURRENT_JOBS)


class DatasetJob:
    """Runs `load_dataset` in a thread that outlives the script run. `future` holds its result or error."""

    def __init__(self, title: str, load_dataset: Callable[[ProgressCallback], ImportResult]) -> None:
        self.title = title
        self.completed_fraction = 0.0
        self.future: Future[ImportResult] = Future()
        # A daemon thread, because the process would join an executor's threads before exiting.
        threading.Thread(target=self._run, args=(load_dataset,), daemon=True).start()

    def _run(self, load_dataset: Callable[[ProgressCallback], ImportResult]) -> None:
        try:
            with _JOB_SEMAPHORE, translate_memory_errors():
                self.future.set_result(load_dataset(self._update_progress))
        except Exception as error:
            self.future.set_exception(error)

    def _update_progress(self, completed: int, total: int) -> None:
        self.completed_fraction = min(completed / total, 1) if total else 0
