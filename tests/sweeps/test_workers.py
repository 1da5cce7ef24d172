"""Sweeps with real worker processes, and with a real Dask scheduler on the loopback interface."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from unittest.mock import Mock

import psutil
import pytest
from loky.process_executor import TerminatedWorkerError

import agl_core as agl
from agl_core.sweeps.coordinator import SweepCallbacks
from agl_core.sweeps.executors import LocalExecutor, WorkerDiedError
from agl_core.sweeps.summary import summarise_cells
from tests.support.waiting import wait_until

STUDY = 'data = "few"\nnetwork = "sigmoid"\nepochs = 3\nseeds = 3'
TIMEOUT = 120


@pytest.fixture
def expected_accuracies(few_digits):
    return [
        agl.train("few", network="sigmoid", epochs=3, seed=seed).record.test_accuracy for seed in range(3)
    ]


@contextmanager
def start_sweep_command(study_path, output_directory, log_path):
    command = [sys.executable, "-m", "agl_core", "sweep", study_path, "--out", output_directory]
    with (
        log_path.open("wb") as log,
        subprocess.Popen(
            [*command, "--workers", "1", "--json"], stdout=subprocess.PIPE, stderr=log
        ) as process,
    ):
        try:
            yield process
        finally:
            process.kill()


def wait_for_worker(process, log_path, finished_count):
    """Return the sweep's worker process, once `finished_count` runs have finished."""
    wait_until(lambda: log_path.read_bytes().count(b" finished ") >= finished_count, TIMEOUT, interval=0.002)
    children = psutil.Process(process.pid).children()
    return next(child for child in children if "LokyProcess" in " ".join(child.cmdline()))


def has_exited(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_sweep_recovers_from_killed_worker_and_killed_coordinator(write_study, tmp_path, expected_accuracies):
    study_path, output_directory, log_path = write_study(STUDY), tmp_path / "out", tmp_path / "stderr.log"
    with start_sweep_command(study_path, output_directory, log_path) as process:
        wait_for_worker(process, log_path, finished_count=1).kill()
        worker = wait_for_worker(process, log_path, finished_count=2)
        process.kill()
        wait_until(lambda: has_exited(worker), timeout=20)
    with start_sweep_command(study_path, output_directory, log_path) as process:
        output, _ = process.communicate(timeout=TIMEOUT)
    log = log_path.read_text()
    assert process.returncode == 0 and "3 of 3 runs" not in log and "Traceback" not in log
    assert json.loads(output)["cells"][0]["n"] == 3
    assert summarise_cells(agl.open_sweep(output_directory))[0].accuracies == expected_accuracies


def make_local_executor_and_error():
    return LocalExecutor(1), TerminatedWorkerError()


def make_dask_executor_and_error():
    # Imported here, because importing Dask would slow the collection of every test run.
    from distributed import KilledWorker

    from agl_core.sweeps.dask_executor import DaskExecutor

    return DaskExecutor(Mock(), "address", "plugin"), KilledWorker("task", Mock(), 3)


@pytest.mark.parametrize("make_case", [make_local_executor_and_error, make_dask_executor_and_error])
def test_executor_translates_only_worker_death(make_case):
    executor, backend_error = make_case()
    killed, failed = Future(), Future()
    killed.set_exception(backend_error)
    failed.set_exception(MemoryError())
    with pytest.raises(WorkerDiedError, match="worker process exited"):
        executor.get_result(killed)
    with pytest.raises(MemoryError):
        executor.get_result(failed)


@pytest.fixture
def cluster(tmp_path_factory):
    """Yield a scheduler's address, its process, and a function that starts a worker.

    Each process has its own empty AGL_HOME and working directory.
    """
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"tcp://127.0.0.1:{listener.getsockname()[1]}"

    def start_dask(*arguments):
        directory = tmp_path_factory.mktemp("node")
        dashboard_options = ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        process = subprocess.Popen(
            [sys.executable, "-m", "dask", *arguments, *dashboard_options],
            cwd=directory,
            env=os.environ | {"AGL_HOME": str(directory), "TMPDIR": str(directory)},
            stderr=subprocess.DEVNULL,
        )
        stack.callback(process.wait, TIMEOUT)
        stack.callback(process.kill)
        return process

    with ExitStack() as stack:
        scheduler = start_dask("scheduler", "--host", address)
        yield address, scheduler, lambda: start_dask("worker", address, "--nthreads", "1", "--no-nanny")


def test_cluster_survives_worker_loss_and_reports_scheduler_loss(
    write_study, tmp_path, cluster, expected_accuracies
):
    address, scheduler, start_worker = cluster
    workers = [start_worker()]
    deadline = time.monotonic() + 1.5 * TIMEOUT

    def check_deadline(completed, total):
        """The coordinator would wait for a worker indefinitely. It reports progress on every poll."""
        assert time.monotonic() < deadline

    def replace_worker(note):
        if "finished" in note and len(workers) == 1:
            workers[0].kill()
            workers.append(start_worker())

    sweep = agl.sweep(
        write_study(STUDY),
        tmp_path / "out",
        scheduler=address,
        watcher=SweepCallbacks(trials=check_deadline, note=replace_worker),
    )
    assert len(workers) == 2 and summarise_cells(sweep)[0].accuracies == expected_accuracies
    assert agl.load(tmp_path / "out" / "runs" / sweep.cells[0].runs[2]).classes[3] == "3"

    def kill_scheduler(note):
        if "finished" in note:
            scheduler.kill()

    with pytest.raises(agl.AglError, match=r"connection to the scheduler .* was lost"):
        agl.sweep(
            write_study(STUDY),
            tmp_path / "interrupted",
            scheduler=address,
            watcher=SweepCallbacks(trials=check_deadline, note=kill_scheduler),
        )
    assert summarise_cells(agl.open_sweep(tmp_path / "interrupted"))[0].accuracies == expected_accuracies[:1]


def test_unreachable_scheduler_raises_with_its_address(write_study, tmp_path, few_digits, monkeypatch):
    monkeypatch.setattr("agl_core.sweeps.dask_executor.CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{non_listening_socket.getsockname()[1]}"
        with pytest.raises(agl.AglError, match=f"no Dask scheduler at {address}"):
            agl.sweep(write_study(STUDY), tmp_path / "out", scheduler=address)
