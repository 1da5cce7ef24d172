"""Converts runs' metrics to SVG polylines. Both axes run from 0 to 1, and y points down."""

from collections.abc import Sequence
from typing import NamedTuple

from agl_core.config.types import DEFAULT_BATCH_SIZE
from agl_core.training.record import EvaluationMetrics
from pages.views.train.run_status import RunStatus

MAX_POINTS = 300
MAX_ANGLE_DEGREES = 100
# The number of `.colour-N` classes in progress.css.
COLOUR_COUNT = 7


class ChartLine(NamedTuple):
    points: str
    """The `points` attribute of an SVG polyline."""
    colour_class: str
    label: str


class RateMarker(NamedTuple):
    """A vertical line at a change of rates."""

    x: float
    colour_class: str
    weight_rate: float


class TrainingChart(NamedTuple):
    title: str
    subtitle: str
    y_max_label: str
    max_trial_count: int
    """The number of trials at x = 1."""
    lines: list[ChartLine]
    markers: list[RateMarker]


def get_colour_class(index: int) -> str:
    return f"colour-{index % COLOUR_COUNT}"


def build_charts(statuses: dict[str, RunStatus], selected_name: str) -> list[TrainingChart]:
    """Chart the accuracy and reward of all runs, and the selected run's feedback angles if it has any."""
    curves = {name: _downsample_curve(status.curve) for name, status in statuses.items()}
    max_trial_count = max(DEFAULT_BATCH_SIZE, *(curve[-1].trials for curve in curves.values()))

    def build_line(
        index: int, curve: list[EvaluationMetrics], values: Sequence[float | None], label: str = ""
    ) -> ChartLine:
        points = [
            f"{metrics.trials / max_trial_count:.4f},{1 - value:.4f}"
            for metrics, value in zip(curve, values, strict=True)
            if value is not None
        ]
        # The last point is repeated, so that a single point renders as a dot.
        return ChartLine(" ".join(points + points[-1:]), get_colour_class(index), label)

    markers = [
        RateMarker(change.trials / max_trial_count, get_colour_class(index), change.effective_weight_rate)
        for index, status in enumerate(statuses.values())
        for change in status.run.record.changes
    ]
    accuracy_lines, reward_lines = [], []
    for index, curve in enumerate(curves.values()):
        accuracy_lines.append(build_line(index, curve, [metrics.accuracy for metrics in curve]))
        reward_lines.append(build_line(index, curve, [metrics.reward for metrics in curve]))
    angle_lines = [
        build_line(
            index,
            curves[selected_name],
            [metrics.angles[layer_name] / MAX_ANGLE_DEGREES for metrics in curves[selected_name]],
            f"{layer_name} {angle:.0f}°",
        )
        for index, (layer_name, angle) in enumerate(statuses[selected_name].latest_metrics.angles.items())
    ]
    charts = [
        TrainingChart("Accuracy", "validation", "100%", max_trial_count, accuracy_lines, markers),
        TrainingChart("Reward", "recent mean", "1", max_trial_count, reward_lines, markers),
        TrainingChart("Feedback angle", "w′ to w", f"{MAX_ANGLE_DEGREES}°", max_trial_count, angle_lines, []),
    ]
    return [chart for chart in charts if chart.lines]


def _downsample_curve(curve: list[EvaluationMetrics]) -> list[EvaluationMetrics]:
    return [*curve[: -1 : len(curve) // MAX_POINTS + 1], curve[-1]]
