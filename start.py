"""Sets up `.venv`, then runs the app (`python3 start.py`) or the tests (`python3 start.py test`).

Other arguments go to `agl app`, such as --room, or to pytest. This file needs only the standard library.
"""

# Python 3.7 and later must be able to run this file up to the version check.
from __future__ import annotations

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import venv
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT_DIRECTORY = Path(__file__).resolve().parent
VENV_DIRECTORY = ROOT_DIRECTORY / ".venv"
PYTHON = str(VENV_DIRECTORY / ("Scripts" if os.name == "nt" else "bin") / "python")


def install_package(target: str) -> None:
    """Install the pip `target` into `.venv`, unless it was installed since the dependencies last changed."""
    dependency_files = b"".join(
        (ROOT_DIRECTORY / name).read_bytes() for name in ("requirements.txt", "pyproject.toml")
    )
    digest = hashlib.sha256(dependency_files + f"{ROOT_DIRECTORY}{target}".encode()).hexdigest()[:16]
    marker_file = VENV_DIRECTORY / f"installed-{digest}"
    if not marker_file.exists():
        print("Installing into .venv; the first time takes a few minutes.", flush=True)
        venv.create(VENV_DIRECTORY, with_pip=True, symlinks=os.name != "nt")
        # Compiling every module of these libraries takes far longer than compiling the few that get imported.
        subprocess.check_call([PYTHON, "-m", "pip", "install", "--no-compile", "--editable", target])
        marker_file.touch()


def find_chromium() -> str | None:
    """Return Chromium's path. The headless shell is preferred: the full browser builds a UI for each page."""
    return shutil.which("chromium-headless-shell") or shutil.which("chromium")


def install_debian_chromium() -> None:
    """Install the headless shell with apt if Chromium is missing and this process is root on Debian."""
    if find_chromium() or not shutil.which("apt-get"):
        return
    if os.geteuid() == 0 and "ID=debian" in Path("/etc/os-release").read_text():
        subprocess.check_call(["apt-get", "update"])
        subprocess.check_call(["apt-get", "install", "--yes", "chromium-headless-shell"])


def run_module(*arguments: str) -> None:
    """Run `python -m <arguments>` in `.venv`. This never returns."""
    command = [PYTHON, "-m", *arguments]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(PYTHON, command)  # Replaces this process, so that signals reach the server.


def main(arguments: list[str]) -> None:
    os.chdir(ROOT_DIRECTORY)
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Otherwise each start would recompile torch.
    if arguments[:1] == ["test"]:
        with ThreadPoolExecutor() as executor:
            # apt can run concurrently with pip; Playwright's installer needs pip to have finished.
            apt_install = executor.submit(install_debian_chromium)
            install_package(".[dev]")
        apt_install.result()
        if not find_chromium():
            subprocess.check_call([PYTHON, "-m", "playwright", "install", "chromium"])
        run_module("pytest", *arguments[1:])
    else:
        install_package(".")
        run_module("agl_core", "app", *arguments)


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("AGL needs Python 3.11 or newer.")
    if (platform.system(), platform.machine()) == ("Darwin", "x86_64"):
        sys.exit("PyTorch has no current build for Intel Macs. On Apple silicon, use an arm64 Python.")
    try:
        main(sys.argv[1:])
    except subprocess.CalledProcessError as error:
        sys.exit(f"Setup stopped: `{' '.join(error.cmd)}` failed.")
