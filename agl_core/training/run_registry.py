"""Runs by name: the subdirectories of the runs directory, and its link files to runs elsewhere."""

import hashlib
from pathlib import Path

from agl_core.errors import AglError
from agl_core.paths import get_runs_directory
from agl_core.training.run_directory import RUN_FILE, open_run
from agl_core.utils.files import list_files, write_atomically

LINK_SUFFIX = ".link"


def list_runs() -> dict[str, Path]:
    """Return each run's directory by name, the most recently saved first."""
    runs = []
    for entry in list_files(get_runs_directory()):
        try:
            name, directory = _resolve_entry(entry)
            runs.append(((directory / RUN_FILE).stat().st_mtime, name, directory))
        except (OSError, ValueError):
            continue
    return {name: directory for _, name, directory in sorted(runs, reverse=True)}


def find_run_directory(name: str) -> Path:
    """Return the directory of the run `name`, or raise `AglError`.

    Only a listed name is accepted, so that a name from a URL cannot open any other path.
    """
    for entry in list_files(get_runs_directory()):
        if entry.name in (name, name + LINK_SUFFIX):
            return _resolve_entry(entry)[1]
    raise make_unknown_run_error(name)


def make_unknown_run_error(name: str) -> AglError:
    """Return the error for a run that does not exist, or that the caller must treat as nonexistent."""
    return AglError(f"There is no run named '{name}'.")


def register_run(path: Path) -> str:
    """Add the run at `path` to the registry, and return its name. Raise `AglError` if it is not a run."""
    directory = open_run(path).directory.resolve()
    if directory.parent == get_runs_directory().resolve():
        return directory.name
    name = f"{directory.name}-{hashlib.sha256(bytes(directory)).hexdigest()[:4]}"
    write_atomically(get_runs_directory() / (name + LINK_SUFFIX), str(directory).encode())
    return name


def _resolve_entry(entry: Path) -> tuple[str, Path]:
    if entry.suffix == LINK_SUFFIX and entry.is_file():
        return entry.stem, Path(entry.read_text(encoding="utf-8"))
    return entry.name, entry
