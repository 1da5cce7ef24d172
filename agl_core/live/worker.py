"""Runs a `TrainingScheduler` in a child process, so that work in the parent never delays a batch.

Calls and results are pickled, through pipes that only the parent and its child hold.
"""

import os
import pickle
import signal
import subprocess
import sys
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, Concatenate, ParamSpec, TypeVar

import torch

import agl_core
from agl_core.errors import AglError, format_error, translate_memory_errors
from agl_core.live.scheduler import TrainingScheduler

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

CLOSE_TIMEOUT_SECONDS = 60


class Worker:
    """A thread-safe handle on the child process, which it starts on demand and restarts if it has died.

    When the parent exits, the child saves its runs and exits too.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._has_been_called = False

    @property
    def may_be_training(self) -> bool:
        """False before the first call, so that a status query need not wait for the child to import torch."""
        return self._has_been_called

    @property
    def pid(self) -> int | None:
        """The process ID of the child, or None if it is not running."""
        process = self._process
        return process.pid if process and process.poll() is None else None

    def start(self) -> None:
        """Start the child ahead of the first call, unless it is running. It does not wait for the imports."""
        with self._lock:
            self._ensure_process()

    def call(
        self,
        method: Callable[Concatenate[TrainingScheduler, Arguments], Result],
        *args: Arguments.args,
        **kwargs: Arguments.kwargs,
    ) -> Result:
        """Call `method` on the child's scheduler. Raise `AglError` if it raises or the child dies."""
        with self._lock:
            process, self._has_been_called = self._ensure_process(), True
            assert process.stdin and process.stdout
            try:
                pickle.dump((method, args, kwargs), process.stdin)
                process.stdin.flush()
                result: Result | AglError = pickle.load(process.stdout)
            except (OSError, EOFError, pickle.UnpicklingError):
                process.kill()
                process.wait()
                raise AglError(
                    "The training process exited. Its runs can be resumed from their latest snapshots."
                ) from None
        if isinstance(result, AglError):
            raise result
        return result

    def close(self, timeout: float = CLOSE_TIMEOUT_SECONDS) -> int | None:
        """Close the child's input, as the parent's exit does, and wait until it has saved its runs.

        Return its exit code, or None if there was no child. It is killed after `timeout` seconds.
        """
        with self._lock:
            process, self._process = self._process, None
            if process is None:
                return None
            with suppress(subprocess.TimeoutExpired):
                process.communicate(timeout=timeout)
            process.kill()  # No effect if it has exited.
            return process.wait()

    def _ensure_process(self) -> subprocess.Popen[bytes]:
        if self._process is None or self._process.poll() is not None:
            # -P and the explicit path import this copy of the package, whatever the working directory holds.
            code = f"import sys; sys.path.insert(0, sys.argv[1]); import {__name__} as w; w.serve_calls()"
            command = [sys.executable, "-P", "-c", code, str(Path(agl_core.__file__).parents[1])]
            self._process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        return self._process


def serve_calls() -> None:
    """The child's main loop: execute the calls from stdin, and train while none is pending."""
    # Ctrl-C reaches the whole process group. The parent's exit closes stdin, which ends this loop cleanly.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    result_stream = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # A library's output to stdout would corrupt the result stream.
    calls: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_read_calls, args=(calls,), daemon=True).start()
    # One core is left to the parent.
    scheduler = TrainingScheduler(thread_count=max(torch.get_num_threads() - 1, 1))
    with suppress(BrokenPipeError):
        while True:
            try:
                call = calls.get(block=not scheduler.is_busy)
            except Empty:
                scheduler.train_step()
                continue
            if call is None:
                break
            pickle.dump(_execute_call(scheduler, *call), result_stream)
            result_stream.flush()
    scheduler.close()


def _read_calls(calls: SimpleQueue[Any]) -> None:
    """Put each call from stdin into `calls`, and None at the end of the input."""
    with suppress(EOFError, pickle.UnpicklingError):
        while True:
            calls.put(pickle.load(sys.stdin.buffer))
    calls.put(None)


def _execute_call(
    scheduler: TrainingScheduler, method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    """Return the result of `method`, or an `AglError` for the parent to raise."""
    try:
        with translate_memory_errors():
            return method(scheduler, *args, **kwargs)
    except AglError as error:
        return error
    except Exception as error:  # The other runs must continue.
        traceback.print_exc()
        return AglError(f"The training process failed in {method.__name__}: {format_error(error)}.")
