"""Exports a sweep as records and as CSV. Accuracies are fractions from 0 to 1."""

from typing import Any

from agl_core.sweeps.record import Sweep
from agl_core.sweeps.summary import summarise_cells
from agl_core.utils.csv_export import encode_csv


def make_cell_records(sweep: Sweep) -> list[dict[str, Any]]:
    """Return one record per cell: its settings, and its measured and published test accuracy."""
    records = []
    for summary in summarise_cells(sweep):
        published = summary.cell.published
        statistics = {
            "n": summary.ended_count,
            "failed": summary.failed_count,
            "mean": summary.mean,
            "standard_deviation": summary.standard_deviation,
            "published_mean": _convert_to_fraction(published.percent if published else None),
            "published_deviation": _convert_to_fraction(published.deviation if published else None),
        }
        records.append(summary.settings | statistics)
    return records


def encode_cells_csv(sweep: Sweep) -> bytes:
    """Return a CSV file with one row per cell."""
    return encode_csv(make_cell_records(sweep))


def encode_runs_csv(sweep: Sweep) -> bytes:
    """Return a CSV file with one row per cell and seed, including runs that have not started."""
    records = []
    for summary in summarise_cells(sweep):
        for seed, run_name in summary.cell.runs.items():
            record = summary.settings | {"seed": seed, "run": run_name, "status": "not run"}
            if result := summary.results.get(seed):
                record |= {
                    "status": result.status,
                    "epochs_run": result.epochs,
                    "test_accuracy": result.test_accuracy,
                    "seconds": result.seconds,
                    "largest_quotient": result.largest_quotient or None,
                }
            records.append(record)
    return encode_csv(records)


def encode_curves_csv(sweep: Sweep) -> bytes:
    """Return a CSV file with one row per point of each run's learning curve."""
    return encode_csv(
        [
            summary.settings
            | {"seed": seed, "epoch": epoch, "validation_accuracy": accuracy, "reward": reward}
            for summary in summarise_cells(sweep)
            for seed, result in summary.results.items()
            for epoch, accuracy, reward in result.curve
        ]
    )


def _convert_to_fraction(percent: float | None) -> float | None:
    return None if percent is None else round(percent / 100, 10)
