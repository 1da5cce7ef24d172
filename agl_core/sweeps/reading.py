"""Opens a sweep, and rebuilds it from its runs if `sweep.json` is damaged or missing."""

import os
import warnings
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from agl_core.errors import AglError, DamagedFileError
from agl_core.paths import expand_user_path
from agl_core.sweeps.grid import make_cell_name, make_run_name
from agl_core.sweeps.record import MAX_SWEEP_BYTES, RUNS_SUBDIRECTORY, SWEEP_FILE, Cell, RunResult, Sweep
from agl_core.sweeps.study import StudyHeading
from agl_core.training.record import RunRecord
from agl_core.training.run_directory import read_record
from agl_core.utils.files import list_files, read_limited


def open_sweep(path: str | os.PathLike[str]) -> Sweep:
    """Read a stored sweep. Nothing is written, so the sweep may still be running.

    If `sweep.json` is damaged or missing, the sweep is rebuilt from its run directories, with a warning.

    Args:
        path: A sweep's directory, or its `sweep.json`.

    Returns:
        The study's heading, its cells, and the result of each run that has started.

    Raises:
        AglError: If `path` is not a sweep, is damaged and has no runs, or was written by a newer AGL.
    """
    file = expand_user_path(path)
    file = file / SWEEP_FILE if file.is_dir() else file
    content = read_limited(file, MAX_SWEEP_BYTES) if file.exists() else b""
    try:
        return Sweep.parse(content, file)
    except DamagedFileError:
        if file.name == SWEEP_FILE and any(read_runs(file.parent)):
            warnings.warn(
                f"{file} is damaged or missing, so the sweep is rebuilt from its runs.", stacklevel=1
            )
            return _rebuild_sweep(file.parent, content)
        if not file.exists():
            raise AglError(f"{path} is not a sweep: there is no {SWEEP_FILE} in it.") from None
        raise


def read_runs(directory: Path) -> Iterator[tuple[Cell, RunRecord]]:
    """Yield each run of the sweep in `directory` that still has its cell's settings, with that cell."""
    for path in list_files(directory / RUNS_SUBDIRECTORY, "*-seed*"):
        try:
            record = read_record(path)
        except AglError:
            continue
        seed, settings = record.settings.seed, record.settings.model_copy(update={"seed": 0})
        name = make_run_name(make_cell_name(record.data, record.fingerprint, settings), seed)
        if name == path.name and not record.changes:
            identity = {"data": record.data, "fingerprint": record.fingerprint}
            yield Cell(**identity, settings=settings, published=None, runs={seed: name}), record


def _rebuild_sweep(directory: Path, content: bytes) -> Sweep:
    heading, cells, results = _parse_partial_sweep(content)
    cells_by_identity = {(cell.fingerprint, cell.settings): cell for cell in cells}
    for cell, record in read_runs(directory):
        cells_by_identity.setdefault((cell.fingerprint, cell.settings), cell).runs |= cell.runs
        name = cell.runs[record.settings.seed]
        if name not in results or not results[name].has_ended:
            results[name] = RunResult.from_record(record)
    heading = heading or StudyHeading(title=directory.absolute().name[:200])
    return Sweep(heading=heading, cells=list(cells_by_identity.values()), results=results)


def _parse_partial_sweep(content: bytes) -> tuple[StudyHeading | None, list[Cell], dict[str, RunResult]]:
    """Return the complete entries of a truncated `sweep.json`, which include results of deleted runs."""
    heading, cells, results = None, [], {}
    with suppress(ValueError, LookupError, TypeError, AttributeError):
        fields: Any = from_json(content.partition(b"\0")[0], allow_partial=True)
        heading = StudyHeading.model_validate(fields["heading"])
        # The last entry that was parsed may be incomplete and still valid.
        cells = [Cell.model_validate(cell) for cell in fields["cells"][: None if "results" in fields else -1]]
        results = {
            name: RunResult.model_validate(result) for name, result in [*fields["results"].items()][:-1]
        }
    return heading, cells, results
