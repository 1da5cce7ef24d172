"""Starts the real app and a real Chromium, for the browser tests and the benchmarks."""

import os
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from playwright.sync_api import Browser, ViewportSize, sync_playwright

from start import find_chromium

ROOT = Path(__file__).parents[2]
LAPTOP_VIEWPORT = ViewportSize(width=1366, height=768)
STREAMLIT_RUN = (sys.executable, "-m", "streamlit", "run", "app.py")
# Classroom mode, bound to the loopback address.
ROOM_COMMAND = (sys.executable, "-m", "agl_core", "app", "--room", "--server.address", "127.0.0.1")
# Chromium treats this host as remote, so its pages are not a secure context, as for a room's guests.
ROOM_HOST = "room.test"


class Server(NamedTuple):
    url: str
    pid: int
    home: Path
    output: Path


@contextmanager
def serve_app(
    command: Sequence[str] = STREAMLIT_RUN, directory: Path = ROOT, home: Path | None = None
) -> Iterator[Server]:
    """Yield once the port is open, before any request. AGL_HOME is `home`, or else an empty directory."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    options = ["--server.port", str(port), "--server.headless", "true"]
    with (
        TemporaryDirectory(ignore_cleanup_errors=True) as temporary_directory,
        (output := Path(temporary_directory) / "output.txt").open("w") as output_file,
        subprocess.Popen(
            [*command, *options],
            cwd=directory,
            stdout=output_file,
            env=os.environ | {"AGL_HOME": str(home or temporary_directory)},
        ) as process,
    ):
        try:
            deadline = time.monotonic() + 60
            while not _is_port_open(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"The server exited, or did not open port {port} within 60 s.")
                time.sleep(0.02)
            yield Server(f"http://localhost:{port}", process.pid, home or Path(temporary_directory), output)
        finally:
            process.terminate()


def _is_port_open(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def launch_chromium(*flags: str) -> Iterator[Browser]:
    """Launch the Chromium on PATH, or else Playwright's own."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=find_chromium(),
            args=[f"--host-resolver-rules=MAP {ROOM_HOST} 127.0.0.1", *flags],
        )
