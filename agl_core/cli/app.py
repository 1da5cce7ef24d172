"""`agl app`"""

import os
import re
import runpy
import secrets
import sys
from typing import Annotated

import typer

from agl_core.cli.options import DeviceOption, validate_device
from agl_core.config.app import CLASSROOM_UPLOAD_MB
from agl_core.paths import APP_DIRECTORY, get_home_directory
from agl_core.utils.environment import DEVICE_VARIABLE, TEACHER_KEY_VARIABLE
from agl_core.utils.files import read_limited, write_atomically

# Streamlit's welcome message would request this machine's external address from the internet.
CLASSROOM_SERVER_OPTIONS = {
    "server.address": "0.0.0.0",
    "server.headless": "true",
    "server.maxUploadSize": CLASSROOM_UPLOAD_MB,
    "logger.hideWelcomeMessage": "true",
}


def serve_app(
    context: typer.Context,
    room: Annotated[bool, typer.Option("--room", help="Serve everyone on this network, as guests.")] = False,
    device: DeviceOption = None,
) -> None:
    """Open the app. Other options go to `streamlit run`, such as --server.port 8600."""
    if device is not None:
        os.environ[DEVICE_VARIABLE] = device  # The training process inherits it.
    validate_device(os.environ.get(DEVICE_VARIABLE))
    if room:
        os.environ[TEACHER_KEY_VARIABLE] = _load_teacher_key()
    options = [f"--{name}={value}" for name, value in CLASSROOM_SERVER_OPTIONS.items() if room]
    sys.argv = ["streamlit", "run", str(APP_DIRECTORY / "app.py"), *options, *context.args]
    runpy.run_module("streamlit", run_name="__main__")


def _load_teacher_key() -> str:
    """Return the stored key, creating it if needed, so that the teacher's cookie survives a restart."""
    path = get_home_directory() / "teacher.key"
    if not (path.exists() and re.fullmatch(rb"\s*[\w-]{16,}\s*", read_limited(path, 2**20))):
        write_atomically(path, secrets.token_urlsafe(12).encode(), mode=0o600)
    return path.read_text(encoding="ascii").strip()
