"""Names temporary files after their process, so that those of a killed process can be removed."""

import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil

PARTIAL_SUFFIX = ".partial"
# Strict, because exports go into users' own directories. The second form has no process id.
_TEMPORARY_NAME = re.compile(r"(\.agl-(?P<pid>\d{1,9})|\.(safetensors|json|csv)\.[0-9a-f]{8})\.partial$")
# Start times of processes and modification times of files are both rounded.
_CLOCK_TOLERANCE_SECONDS = 5


def make_temporary_path(target: Path) -> Path:
    """Return an unused path in the directory of `target`."""
    _remove_orphans_once(target.parent)
    return target.with_name(f"{target.name}.{secrets.token_hex(4)}{_get_process_suffix()}")


@contextmanager
def make_temporary_directory() -> Iterator[Path]:
    """Yield an empty directory that is removed on exit, or by a later process if this one is killed."""
    _remove_orphans_once(Path(tempfile.gettempdir()))
    with tempfile.TemporaryDirectory(_get_process_suffix(), "agl-", ignore_cleanup_errors=True) as directory:
        yield Path(directory)


def remove_orphans(directory: Path) -> None:
    """Remove the temporary files and directories in `directory` whose process has ended."""
    for path in directory.glob(f"*{PARTIAL_SUFFIX}"):
        with suppress(OSError, psutil.AccessDenied):
            match = _TEMPORARY_NAME.search(path.name)
            if match and not (match["pid"] and _is_writer_alive(int(match["pid"]), path)):
                (shutil.rmtree if path.is_dir() else Path.unlink)(path)


# Scanning on every write would make filling a directory quadratic.
_remove_orphans_once = cache(remove_orphans)


def _get_process_suffix() -> str:
    return f".agl-{os.getpid()}{PARTIAL_SUFFIX}"


def _is_writer_alive(pid: int, path: Path) -> bool:
    try:
        # A process that started after `path` was written has only reused the id.
        return psutil.Process(pid).create_time() <= path.stat().st_mtime + _CLOCK_TOLERANCE_SECONDS
    except psutil.NoSuchProcess:
        return False
