"""Writes a sweep's directory: `sweep.json`, `results.csv`, and a run directory for each cell and seed."""

import time
from pathlib import Path

from agl_core.config.training import RunSettings
from agl_core.data.builtin import CLUTTERED_DATASET
from agl_core.errors import AglError
from agl_core.sweeps.exports import encode_cells_csv
from agl_core.sweeps.reading import open_sweep, read_runs
from agl_core.sweeps.record import RUNS_SUBDIRECTORY, SWEEP_FILE, Cell, RunResult, Sweep
from agl_core.sweeps.run_metrics import measure_target_overlap
from agl_core.sweeps.study import StudyHeading
from agl_core.sweeps.tasks import RunPayload
from agl_core.training.record import RunRecord
from agl_core.training.run_directory import RUN_FILE, open_run
from agl_core.utils.devices import Device
from agl_core.utils.files import write_atomically
from agl_core.utils.temporary_files import remove_orphans

RESULTS_FILE = "results.csv"
# The minimum interval between two writes of the summary, as a multiple of the duration of a write.
# The run directories are always current, so the summary of a large sweep may lag behind them.
WRITE_INTERVAL_FACTOR = 20


def validate_sweep_directory(path: Path) -> None:
    """Raise an `AglError` if a sweep in `path` would overwrite files that are not a sweep's."""
    has_name_conflict = any((path / name).exists() for name in (RESULTS_FILE, RUNS_SUBDIRECTORY))
    if path.is_file() or (has_name_conflict and not _contains_sweep(path)):
        raise AglError(
            f"{path} is not a sweep directory, and a sweep would overwrite it or its {RESULTS_FILE} or "
            f"{RUNS_SUBDIRECTORY}: choose another directory."
        )


def _contains_sweep(path: Path) -> bool:
    return (path / SWEEP_FILE).exists() or any(read_runs(path))


class SweepDirectory:
    """A sweep that is open for writing. The caller must hold the directory's lock."""

    def __init__(self, path: Path, heading: StudyHeading, cells: list[Cell], device: Device) -> None:
        """Load the results in `path`. `device` evaluates finished networks for the study's question."""
        remove_orphans(path)
        stored_results = open_sweep(path).results if _contains_sweep(path) else {}
        ended = {name: result for name, result in stored_results.items() if result.has_ended}
        self.sweep = Sweep(heading=heading, cells=cells, results=ended)
        self._path = path
        self._device = device
        self._needs_overlap = heading.question == "target"
        self._next_write_time = 0.0
        for cell in cells:
            for seed, run_name in cell.runs.items():
                is_complete = run_name in ended and (ended[run_name].focus or not self._needs_overlap)
                if not is_complete and (record := self._read_record(run_name, cell.get_seed_settings(seed))):
                    self._update_result(run_name, record)
        self.write_summary()

    def has_ended(self, run_name: str) -> bool:
        return run_name in self.sweep.results and self.sweep.results[run_name].has_ended

    def load_checkpoint(self, run_name: str, settings: RunSettings) -> RunPayload | None:
        """Return the payload from which a worker resumes the run, or None if it has not started."""
        record = self._read_record(run_name, settings)
        return RunPayload.read_checkpoint(self._get_run_path(run_name), record) if record else None

    def store_payload(self, run_name: str, payload: RunPayload) -> RunResult:
        """Write a task's `payload` to the run's directory, and return the run's updated result."""
        payload.write(self._get_run_path(run_name))
        self._update_result(run_name, payload.record)
        if time.monotonic() > self._next_write_time:
            self.write_summary()
        return self.sweep.results[run_name]

    def write_summary(self) -> None:
        """Write `sweep.json` and `results.csv`."""
        start_time = time.monotonic()
        write_atomically(self._path / SWEEP_FILE, self.sweep.model_dump_json().encode() + b"\n")
        write_atomically(self._path / RESULTS_FILE, encode_cells_csv(self.sweep))
        end_time = time.monotonic()
        self._next_write_time = end_time + WRITE_INTERVAL_FACTOR * (end_time - start_time)

    def _get_run_path(self, run_name: str) -> Path:
        return self._path / RUNS_SUBDIRECTORY / run_name

    def _update_result(self, run_name: str, record: RunRecord) -> None:
        result = RunResult.from_record(record)
        if self._needs_overlap and record.status == "finished" and record.data == CLUTTERED_DATASET:
            network = open_run(self._get_run_path(run_name)).network(device=self._device)
            result.focus = measure_target_overlap(network, record.settings.seed)
        self.sweep.results[run_name] = result

    def _read_record(self, run_name: str, expected_settings: RunSettings) -> RunRecord | None:
        run_path = self._get_run_path(run_name)
        if not (run_path / RUN_FILE).exists():
            return None
        record = open_run(run_path).record
        if record.changes or record.settings != expected_settings:
            raise AglError(
                f"{run_path} was resumed with other settings: move it, and the sweep trains that run again."
            )
        return record
