"""Statistics of each cell of a sweep, over its seeds."""

import statistics
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from agl_core.sweeps.record import Cell, RunResult, Sweep

CurveMetric = Literal["accuracy", "reward"]

# The first columns of every table and export.
LEADING_SETTINGS = ("data", "network", "rule", "span", "attention_rate")


class CurveBand(NamedTuple):
    """The mean and range of a metric over seeds, at each epoch."""

    epoch: list[float]
    mean: list[float]
    minimum: list[float]
    maximum: list[float]


@dataclass(frozen=True)
class CellSummary:
    """A cell with the results of its runs. A statistic is None if too few runs have ended."""

    cell: Cell
    results: dict[int, RunResult]
    """By seed, for the runs that have started."""

    @property
    def accuracies(self) -> list[float]:
        """The test accuracies. Omitting failed runs would bias the mean in favour of an unstable rule."""
        return [result.test_accuracy for result in self.results.values() if result.test_accuracy is not None]

    @property
    def ended_count(self) -> int:
        return len(self.accuracies)

    @property
    def failed_count(self) -> int:
        return sum(result.has_failed for result in self.results.values())

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.accuracies) if self.ended_count else None

    @property
    def standard_deviation(self) -> float | None:
        """The sample standard deviation, with n − 1 degrees of freedom."""
        return statistics.stdev(self.accuracies) if self.ended_count > 1 else None

    @property
    def difference_from_published(self) -> float | None:
        """The mean minus the published accuracy, in percentage points."""
        published = self.cell.published
        return 100 * self.mean - published.percent if published and self.mean is not None else None

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The cell's effective settings, in column order."""
        values = self.cell.effective_settings
        return {name: values[name] for name in (*LEADING_SETTINGS, *values)}

    def compute_band(self, metric: CurveMetric) -> CurveBand | None:
        """Aggregate the curves of the ended runs or, if there are none, of the started runs.

        A failed run contributes up to the epoch at which it failed. Returns None if no run has a value.
        """
        ended = [result for result in self.results.values() if result.has_ended]
        curves = [
            np.array(points).T
            for result in ended or self.results.values()
            if (points := [(p.epoch, y) for p in result.curve if (y := getattr(p, metric)) is not None])
        ]
        if not curves:
            return None
        # Unfinished runs are cut to the shortest, so that every point averages the same seeds.
        select_epochs = max if ended else min
        epochs = select_epochs((curve[0] for curve in curves), key=lambda epochs: epochs[-1])
        values = np.array([np.interp(epochs, x, y, right=np.nan) for x, y in curves])
        return CurveBand(
            epoch=epochs.tolist(),
            mean=np.nanmean(values, 0).tolist(),
            minimum=np.nanmin(values, 0).tolist(),
            maximum=np.nanmax(values, 0).tolist(),
        )


def summarise_cells(sweep: Sweep) -> list[CellSummary]:
    """Return one summary per cell, in the order of the study."""
    return [
        CellSummary(
            cell, {seed: sweep.results[name] for seed, name in cell.runs.items() if name in sweep.results}
        )
        for cell in sweep.cells
    ]


def find_varying_settings(summaries: list[CellSummary]) -> list[str]:
    """Return "rule" and the names of the other settings that differ between `summaries`."""
    settings = [summary.settings for summary in summaries]
    distinct_values = {name: {values[name] for values in settings} - {None} for name in settings[0]}
    if all(values["weight_rate"] == values["attention_rate"] for values in settings):
        del distinct_values["weight_rate"]
    return [name for name, values in distinct_values.items() if name == "rule" or len(values) > 1]
