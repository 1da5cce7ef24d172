"""Formats a cell's settings and statistics for a table."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from agl_core.sweeps.summary import CellSummary

SETTING_LABELS = {"span": "T", "attention_rate": "rate"}


def format_setting_name(name: str) -> str:
    return SETTING_LABELS.get(name, name.replace("_", " "))


def format_setting_value(value: Any) -> str:
    """None, the value of a setting that the rule ignores, becomes a dash."""
    if value is None:
        return "–"
    if isinstance(value, bool):
        return "yes" if value else "no"
    return f"{value:g}" if isinstance(value, float) else str(value)


def format_settings(values: dict[str, Any], separator: str) -> str:
    """Return text such as "rule heb, T 5"."""
    return separator.join(
        f"{format_setting_name(name)} {format_setting_value(value)}" for name, value in values.items()
    )


def format_accuracy(summary: "CellSummary") -> str:
    """Return the test accuracy in percent, such as "98.48 ± 0.10", or the reason that there is none."""
    if summary.mean is None:
        return "unfinished" if summary.results else "not run"
    deviation = summary.standard_deviation
    return _format_mean_and_deviation(100 * summary.mean, None if deviation is None else 100 * deviation)


def format_published_accuracy(summary: "CellSummary") -> str:
    """Return the published accuracy in percent, or "" if the cell has none."""
    published = summary.cell.published
    return _format_mean_and_deviation(published.percent, published.deviation) if published else ""


def format_incomplete_runs(summary: "CellSummary") -> str:
    """Return text such as "2 failed at epoch 1 to 3; 1 paused at epoch 5", or "" if there are none."""
    epochs_by_status = {
        "failed": [result.epochs for result in summary.results.values() if result.has_failed],
        "paused": [result.epochs for result in summary.results.values() if not result.has_ended],
    }
    return "; ".join(
        f"{len(epochs)} {status} at epoch {_format_epoch_range(epochs)}"
        for status, epochs in epochs_by_status.items()
        if epochs
    )


def _format_mean_and_deviation(mean: float, deviation: float | None) -> str:
    return f"{mean:.2f}" if deviation is None else f"{mean:.2f} ± {deviation:.2f}"


def _format_epoch_range(epochs: list[float]) -> str:
    first, last = (f"{round(epoch, 1):g}" for epoch in (min(epochs), max(epochs)))
    return first if first == last else f"{first} to {last}"
