"""The executor protocol, and the default executor, which uses local processes."""

import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import closing, contextmanager, suppress
from functools import lru_cache
from typing import Protocol

import loky
import psutil
from loky.process_executor import TerminatedWorkerError

from agl_core.data.registry import load_dataset
from agl_core.sweeps.tasks import RunPayload, TrainingTask, run_task

# A worker uses up to 1 GB of memory.
MAX_DEFAULT_WORKERS = 8
PARENT_POLL_SECONDS = 0.5


class WorkerDiedError(Exception):
    """A worker process exited while it was running a task."""

    def __str__(self) -> str:
        return "its worker process exited, perhaps for lack of memory"


class Executor(Protocol):
    """Runs training tasks concurrently."""

    def count_workers(self) -> int:
        """Return the number of tasks that can run at once. It may change between calls."""

    def submit(self, task: TrainingTask) -> Future[RunPayload]:
        """Start `task` on an idle worker."""

    def get_result(self, future: Future[RunPayload]) -> RunPayload:
        """Return the payload of a completed `future`. Raise the task's exception, or `WorkerDiedError`."""


class LocalExecutor:
    """An `Executor` with one pool per process, since a pool fails all of its tasks when one process dies."""

    def __init__(self, worker_count: int) -> None:
        self._worker_count = worker_count
        self._latest_futures: dict[loky.ProcessPoolExecutor, Future[RunPayload]] = {}

    def count_workers(self) -> int:
        return self._worker_count

    def submit(self, task: TrainingTask) -> Future[RunPayload]:
        idle_pool = next((pool for pool, future in self._latest_futures.items() if future.done()), None)
        pool = idle_pool or loky.ProcessPoolExecutor(
            1, initializer=_initialise_worker, initargs=(os.getpid(),), env={"OMP_NUM_THREADS": "1"}
        )
        try:
            self._latest_futures[pool] = pool.submit(_run_task_in_worker, task)
        except loky.BrokenProcessPool:
            del self._latest_futures[pool]
            return self.submit(task)
        return self._latest_futures[pool]

    def get_result(self, future: Future[RunPayload]) -> RunPayload:
        try:
            return future.result()
        except TerminatedWorkerError as error:
            raise WorkerDiedError from error

    def close(self) -> None:
        """Kill the workers, without waiting for their tasks."""
        for pool in self._latest_futures:
            pool.shutdown(kill_workers=True)


@contextmanager
def open_local_executor(worker_count: int | None) -> Iterator[Executor]:
    """Yield an executor of `worker_count` processes; by default one per core, up to MAX_DEFAULT_WORKERS."""
    worker_count = worker_count or min(loky.cpu_count(only_physical_cores=True), MAX_DEFAULT_WORKERS)
    with closing(LocalExecutor(worker_count)) as executor:
        yield executor


def _initialise_worker(parent_pid: int) -> None:
    """Ignore SIGINT, which the parent handles, and exit when the parent dies."""

    def exit_with_parent() -> None:
        with suppress(psutil.NoSuchProcess):
            while psutil.Process(parent_pid).status() != psutil.STATUS_ZOMBIE:
                time.sleep(PARENT_POLL_SECONDS)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=exit_with_parent, daemon=True).start()


_load_cached_dataset = lru_cache(maxsize=1)(load_dataset)


def _run_task_in_worker(task: TrainingTask) -> RunPayload:
    return run_task(task, _load_cached_dataset(task.dataset_name))
