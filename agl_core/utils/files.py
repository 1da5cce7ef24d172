"""File operations that report an `OSError` as a one-line `AglError`."""

import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from agl_core.errors import AglError, format_error
from agl_core.utils.temporary_files import make_temporary_path

Result = TypeVar("Result")

RETRY_DELAYS_SECONDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 4)


def retry_while_in_use(operation: Callable[[], Result]) -> Result:
    """Return `operation()`, retrying on `PermissionError` after each of `RETRY_DELAYS_SECONDS`.

    Windows denies access to a file while a reader, an indexer or a virus scanner has it open.
    """
    for delay in RETRY_DELAYS_SECONDS:
        try:
            return operation()
        except PermissionError:
            time.sleep(delay)
    return operation()


def list_files(directory: Path, pattern: str = "*") -> list[Path]:
    """Return the sorted entries that match `pattern`, without those that file managers create."""
    return sorted(
        path
        for path in directory.glob(pattern)
        if not path.name.startswith("._") and path.name not in (".DS_Store", "Thumbs.db", "desktop.ini")
    )


def read_limited(path: Path, max_bytes: int) -> bytes:
    """Return the content of `path`. Raise `AglError` if it is unreadable or larger than `max_bytes`."""
    try:
        if not path.is_file():
            raise OSError("it is not a file" if path.exists() else "it does not exist")
        if path.stat().st_size > max_bytes:
            raise OSError(f"it is larger than {max_bytes // 2**20} MB")
        return path.read_bytes()
    except OSError as error:
        raise AglError(f"{path} cannot be read: {format_error(error)}.") from None


def write_atomically(path: Path, content: bytes, mode: int = 0o666) -> None:
    """Write `content` to `path` with the permissions `mode`, creating parent directories.

    A crash or a full disk leaves either the old or the new file intact. Raises `AglError` on failure.
    """
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = make_temporary_path(path)
        try:
            with open(temporary_path, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            retry_while_in_use(lambda: temporary_path.replace(path))
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        raise AglError(f"{path} cannot be written: {format_error(error)}.") from None


def sanitise_stem(name: str) -> str:
    """Return the stem of the file `name` as at most 40 lower-case word characters and hyphens."""
    return re.sub(r"\W+", "-", Path(name).stem.lower()).strip("-")[:40]
