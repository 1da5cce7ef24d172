import os
import time
from concurrent.futures import Future
from contextlib import nullcontext

import pytest
from hypothesis import settings

import agl_core as agl
from agl_core.paths import get_data_directory

# Two processes share the tests, and more threads than cores would slow both. Torch is not loaded yet.
os.environ |= {"OMP_NUM_THREADS": "1", "OMP_WAIT_POLICY": "PASSIVE"}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """A temporary AGL_HOME, which isolates each test from the user's datasets and runs."""
    directory = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("AGL_HOME", str(directory))
    monkeypatch.delenv("AGL_DEVICE", raising=False)
    return directory


@pytest.fixture(scope="session")
def mnist_conv():
    return agl.load("mnist-conv")


@pytest.fixture
def few_digits():
    """Install the dataset `few`, of 360 training digits: 12 batches per epoch, the last one partial."""
    from agl_core.data.builtin import DIGIT_CLASSES
    from agl_core.data.dataset import DataSet
    from agl_core.data.digits import load_digit_bytes
    from agl_core.data.types import select_subset

    data = DataSet.split("few", DIGIT_CLASSES, select_subset(load_digit_bytes(), slice(None, None, 10)))
    data.write(get_data_directory() / "few.safetensors")
    return data


class InProcessExecutor:
    """Runs a sweep's tasks in the test's process, which saves the seconds that a worker takes to start."""

    def __init__(self):
        self.tasks = []
        self.before_task = lambda task: None
        self.clock = time.monotonic

    def count_workers(self):
        return 1

    def submit(self, task):
        from agl_core.sweeps.tasks import run_task

        future = Future()
        try:
            self.before_task(task)
            self.tasks.append(task)
            future.set_result(run_task(task, agl.dataset(task.dataset_name), self.clock))
        except Exception as error:
            future.set_exception(error)
        return future

    def get_result(self, future):
        return future.result(timeout=0)


@pytest.fixture
def executor(monkeypatch):
    """Make `agl.sweep` and `agl sweep` use an `InProcessExecutor`, and return it."""
    instance = InProcessExecutor()
    monkeypatch.setattr("agl_core.sweeps.api.open_local_executor", lambda worker_count: nullcontext(instance))
    return instance
