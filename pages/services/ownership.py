"""Access control for runs, datasets and uploaded networks.

In classroom mode, a guest sees what they own and what the teacher created in the app. The teacher sees
everything.
"""

from pathlib import Path

from agl_core import AglError
from agl_core.data import registry
from agl_core.paths import get_networks_directory
from agl_core.training import run_registry
from agl_core.training.run_directory import is_locked
from agl_core.utils.files import list_files, write_atomically
from pages.services import classroom
from pages.services.identity import TEACHER_ID, get_visitor_id

OWNER_FILE = ".owner"
NETWORK_SUFFIX = ".safetensors"


def _read_owner(run_directory: Path) -> bytes | None:
    """Return the owner's visitor ID, or None for a run that was trained outside the app."""
    try:
        return (run_directory / OWNER_FILE).read_bytes()
    except OSError:
        return None


def can_modify_run(run_directory: Path) -> bool:
    """Return whether the visitor may control the run."""
    if classroom.is_classroom_mode():
        return classroom.is_teacher() or _read_owner(run_directory) == get_visitor_id()
    # Outside classroom mode all browsers belong to one user, so a run is reserved only while it is locked.
    return _read_owner(run_directory) in (get_visitor_id(), None, TEACHER_ID) or not is_locked(run_directory)


def claim_run(run_directory: Path) -> None:
    """Record the visitor as the run's owner. An earlier visitor is replaced only outside classroom mode."""
    owner = _read_owner(run_directory)
    if owner is None or not (classroom.is_classroom_mode() or owner in (get_visitor_id(), TEACHER_ID)):
        write_atomically(run_directory / OWNER_FILE, get_visitor_id())


def list_visible_runs() -> dict[str, Path]:
    """Return the directories of the runs that the visitor may see, by name."""
    return {
        name: directory for name, directory in run_registry.list_runs().items() if _is_run_visible(directory)
    }


def list_own_runs() -> dict[str, Path]:
    """Return the directories of the visitor's own runs, by name."""
    return {
        name: directory
        for name, directory in run_registry.list_runs().items()
        if _read_owner(directory) == get_visitor_id()
    }


def find_visible_run(name: str) -> Path:
    """Return the directory of run `name`. A hidden run raises the same AglError as a missing one."""
    if not _is_run_visible(directory := run_registry.find_run_directory(name)):
        raise run_registry.make_unknown_run_error(name)
    return directory


def _is_run_visible(run_directory: Path) -> bool:
    return not classroom.is_guest() or _read_owner(run_directory) in (get_visitor_id(), TEACHER_ID)


def claim_file(file: Path, owner: bytes) -> None:
    """Add `owner` to the owners of `file`. Identical uploads share one file, so it can have several."""
    write_atomically(_get_owner_marker_path(file, owner), b"")


def list_visible_datasets() -> list[str]:
    """Return the names of the built-in and standard datasets, and of the imported ones that are visible."""
    public_names = (*registry.BUILTIN_LOADERS, *registry.STANDARD_DATASETS)
    return [
        name
        for name in registry.list_dataset_names()
        if name in public_names or _is_file_visible(registry.get_dataset_path(name))
    ]


def list_own_dataset_files() -> list[Path]:
    """Return the files of the datasets that the visitor imported."""
    files = map(registry.get_dataset_path, registry.list_dataset_names())
    return [file for file in files if _get_owner_marker_path(file, get_visitor_id()).exists()]


def list_uploaded_networks() -> dict[str, Path]:
    """Return the uploaded networks that the visitor may see, by file name."""
    files = list_files(get_networks_directory(), "*" + NETWORK_SUFFIX)
    return {file.name: file for file in files if _is_file_visible(file)}


def find_uploaded_network(name: str) -> Path:
    """Return the path of the visible upload `name`, or raise AglError."""
    if (file := list_uploaded_networks().get(name)) is None:
        raise AglError("no network file of that name has been uploaded.")
    return file


def _is_file_visible(file: Path) -> bool:
    return not classroom.is_guest() or any(
        _get_owner_marker_path(file, owner).exists() for owner in (get_visitor_id(), TEACHER_ID)
    )


def _get_owner_marker_path(file: Path, owner: bytes) -> Path:
    return file.with_name(f".{file.name}.{owner[:20].decode()}{OWNER_FILE}")
