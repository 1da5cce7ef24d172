"""The question `span`: does a longer span improve accuracy, for equal samples and for equal time?"""

import statistics
from collections.abc import Iterable

from agl_core.analysis.intervals import Interval, ValuesBySeed, get_accuracy_percentages
from agl_core.analysis.results import Answer, AnswerChart, ChartPoint, InsufficientDataError
from agl_core.sweeps.summary import CellSummary


def compute_answer(summaries: list[CellSummary]) -> Answer:
    """Compare each span with the baseline T = 1, each at the rates with the best validation accuracy.

    For equal time, the baseline is the longest T = 1 cell that takes no more time than the other span.
    """
    epochs = min(summary.cell.settings.epochs for summary in summaries)
    spans = sorted({summary.cell.settings.span for summary in _select_cells(summaries, epochs=epochs)})
    if spans[0] > 1 or len(spans) < 2:
        raise InsufficientDataError(
            "It needs cells of T = 1 and of a longer span, with the same number of epochs."
        )
    baselines, longer_spans = _select_cells(summaries, span=1), spans[1:]
    cells_by_span = {span: _select_cells(summaries, span=span, epochs=epochs) for span in spans}
    accuracies = {span: _get_tuned_accuracies(cells) for span, cells in cells_by_span.items()}
    time_ratios = {
        span: _compute_epoch_seconds(_select_cells(summaries, span=span)) / _compute_epoch_seconds(baselines)
        for span in longer_spans
    }
    baseline_epochs = {summary.cell.settings.epochs for summary in baselines}
    equal_time_epochs = {
        span: max(count for count in baseline_epochs if count <= epochs * max(ratio, 1))
        for span, ratio in time_ratios.items()
    }
    equal_samples = {
        span: Interval.from_differences(accuracies[span], accuracies[1]) for span in longer_spans
    }
    equal_time = {
        span: Interval.from_differences(
            accuracies[span], _get_tuned_accuracies(_select_cells(baselines, epochs=equal_time_epochs[span]))
        )
        for span in longer_spans
    }
    method = (
        f"T = 1 gets {Interval.from_values(accuracies[1]).mean:.2f}% right. "
        f"Spans of {_format_list(longer_spans)} took "
        f"{_format_list(f'{ratio:.1f}' for ratio in time_ratios.values())} times as long, so T = 1 was given "
        f"{_format_list(equal_time_epochs.values())} epochs against their {epochs}."
    )
    charts = [_build_difference_chart(equal_samples, equal_time), _build_rate_chart(cells_by_span)]
    return Answer(_format_conclusion(equal_samples, equal_time), method, charts)


def _format_conclusion(equal_samples: dict[int, Interval], equal_time: dict[int, Interval]) -> str:
    samples_span, time_span = _find_best_span(equal_samples), _find_best_span(equal_time)
    if equal_time[time_span].low > 0:
        verdict = "Yes"
    else:
        verdict = "For the samples, but not for the time" if equal_samples[samples_span].low > 0 else "No"
        time_span = max(equal_time)
    return (
        f"{verdict}: with the same samples the best longer span, T = {samples_span}, differs from T = 1 by "
        f"{equal_samples[samples_span]:.2f} points, "
        f"and in the same time T = {time_span} differs by {equal_time[time_span]:.2f}."
    )


def _build_difference_chart(
    equal_samples: dict[int, Interval], equal_time: dict[int, Interval]
) -> AnswerChart:
    points = [
        ChartPoint(series, span, *difference)
        for series, differences in (("same samples", equal_samples), ("same time", equal_time))
        for span, difference in differences.items()
    ]
    return AnswerChart(
        "Against T = 1, each at its best rates",
        "Span T",
        "Test accuracy, points more",
        points,
        is_difference=True,
    )


def _build_rate_chart(cells_by_span: dict[int, list[CellSummary]]) -> AnswerChart:
    points = []
    for span, cells in cells_by_span.items():
        for rate in sorted({summary.cell.settings.attention_rate for summary in cells}):
            accuracies = _get_tuned_accuracies(_select_cells(cells, attention_rate=rate))
            points.append(ChartPoint(f"T = {span}", rate, *Interval.from_values(accuracies)))
    return AnswerChart(
        "Each attention rate, at its best weight rate", "Attention rate", "Test accuracy, %", points
    )


def _find_best_span(differences: dict[int, Interval]) -> int:
    """Return the span with the largest mean, among those with a significant improvement if there are any."""
    return max(differences, key=lambda span: (differences[span].low > 0, differences[span].mean))


def _select_cells(summaries: list[CellSummary], **settings: float) -> list[CellSummary]:
    return [
        summary for summary in summaries if settings.items() <= summary.cell.settings.model_dump().items()
    ]


def _get_tuned_accuracies(summaries: list[CellSummary]) -> ValuesBySeed:
    """Return the test accuracies of the cell with the best final validation accuracy."""
    best = max(
        summaries, key=lambda summary: sum(result.curve[-1].accuracy for result in summary.results.values())
    )
    return get_accuracy_percentages(best)


def _compute_epoch_seconds(summaries: list[CellSummary]) -> float:
    """Return the median duration of an epoch."""
    results = [result for summary in summaries for result in summary.results.values()]
    # `seconds` is rounded to 0.1, so it is 0 for a very short run.
    return statistics.median(max(result.seconds, 0.05) / max(result.epochs, 1e-9) for result in results)


def _format_list(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))
