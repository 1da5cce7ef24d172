"""Means and confidence intervals over paired seeds."""

import math
import statistics
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from scipy.special import stdtrit

from agl_core.sweeps.summary import CellSummary

CONFIDENCE_LEVEL = 0.95

ValuesBySeed = Mapping[int, float]


class Interval(NamedTuple):
    """A mean over seeds, and its confidence interval by Student's t."""

    mean: float
    low: float
    high: float

    @classmethod
    def from_values(cls, values: ValuesBySeed) -> "Interval":
        """`values` needs at least two seeds."""
        count, mean = len(values), statistics.fmean(values.values())
        standard_error = statistics.stdev(values.values()) / math.sqrt(count)
        half_width = float(stdtrit(count - 1, (1 + CONFIDENCE_LEVEL) / 2)) * standard_error
        return cls(mean, mean - half_width, mean + half_width)

    @classmethod
    def from_differences(cls, first: ValuesBySeed, second: ValuesBySeed) -> "Interval":
        """Return the interval of the paired differences `first` − `second`."""
        return cls.from_values({seed: value - second[seed] for seed, value in first.items()})

    def __format__(self, format_spec: str) -> str:
        """Return text such as "−1.0 (−2.3 to +0.5)", with `format_spec` applied to each number."""
        mean, low, high = (f"{value:+z{format_spec}}".replace("-", "−") for value in self)
        return f"{mean} ({low} to {high})"


def get_accuracy_percentages(summary: CellSummary) -> ValuesBySeed:
    """Return the test accuracy of each run, in percent. Every run must have ended."""
    return {seed: 100 * (result.test_accuracy or 0) for seed, result in summary.results.items()}


def compute_mean_by_seed(groups: Iterable[ValuesBySeed]) -> ValuesBySeed:
    """Return each seed's mean over `groups`, which must all have the same seeds."""
    groups = list(groups)
    return {seed: statistics.fmean(group[seed] for group in groups) for seed in groups[0]}
