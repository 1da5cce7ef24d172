"""Runs tasks on a Dask cluster. Datasets and weights are sent over its connections."""

import secrets
import warnings
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager, suppress

from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from agl_core.data.dataset import DataSet
from agl_core.errors import AglError, format_error
from agl_core.sweeps.executors import Executor, WorkerDiedError
from agl_core.sweeps.tasks import RunPayload, TrainingTask, run_task

CONNECT_TIMEOUT_SECONDS = 10


class DatasetPlugin(WorkerPlugin):
    """Holds the datasets. The scheduler sends a plugin to every worker, even one that joins or restarts."""

    def __init__(self, datasets: dict[str, DataSet]) -> None:
        self.datasets = datasets


class _OpaqueTask:
    """Hides a task from Dask, which searches tuple and dict arguments for subtasks and rebuilds them."""

    def __init__(self, task: TrainingTask) -> None:
        self.task = task


class DaskExecutor:
    """An `Executor` in which each thread of the cluster is a worker."""

    def __init__(self, client: Client, address: str, plugin_name: str) -> None:
        self._client, self._address, self._plugin_name = client, address, plugin_name
        self._executor = client.get_executor(pure=False)

    def count_workers(self) -> int:
        with suppress(OSError):
            if self._client.status == "running":
                thread_counts: dict[str, int] = self._client.nthreads()
                return sum(thread_counts.values())
        raise AglError(
            f"The connection to the scheduler at {self._address} was lost. Run the sweep again to resume."
        )

    def submit(self, task: TrainingTask) -> Future[RunPayload]:
        # Dask advises scattering large arguments, but scattered data is lost when its worker dies.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            future: Future[RunPayload] = self._executor.submit(
                _run_task_in_worker, _OpaqueTask(task), self._plugin_name
            )
        return future

    def get_result(self, future: Future[RunPayload]) -> RunPayload:
        try:
            return future.result()
        except KilledWorker as error:
            raise WorkerDiedError from error


@contextmanager
def open_dask_executor(address: str, datasets: dict[str, DataSet]) -> Iterator[Executor]:
    """Connect to the scheduler at `address`, and send `datasets` to its workers.

    Raises an `AglError` if the scheduler is unreachable or the cluster cannot import AGL.
    """
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise AglError(f"There is no Dask scheduler at {address}: {format_error(error)}.") from None
    plugin_name = f"agl-{secrets.token_hex(8)}"
    with client:
        try:
            client.register_plugin(DatasetPlugin(datasets), plugin_name)
            yield DaskExecutor(client, address, plugin_name)
        except ImportError as error:
            raise AglError(
                f"Install this version of AGL on the scheduler and its workers: {format_error(error)}."
            ) from None
        finally:
            with suppress(Exception):  # A failed cleanup must not mask the error that ended the sweep.
                if client.status == "running":
                    client.unregister_worker_plugin(plugin_name)


def _run_task_in_worker(wrapper: _OpaqueTask, plugin_name: str) -> RunPayload:
    plugin = get_worker().plugins[plugin_name]
    assert isinstance(plugin, DatasetPlugin)
    return run_task(wrapper.task, plugin.datasets[wrapper.task.dataset_name])
