"""Formats the cells of one dataset for the table in results.html.j2."""

from typing import NamedTuple

from agl_core.config.training import RunSettings
from agl_core.sweeps import formatting
from agl_core.sweeps.summary import CellSummary

MAX_ROWS = 200
# The subtitle lists those of these that all cells share, unless they have their default values.
SUBTITLE_SETTINGS = (
    *("network", "epochs", "batch", "span", "attention_rate", "weight_rate"),
    *("cooldown", "optimiser", "keep", "dropout"),
)


class TableRow(NamedTuple):
    setting_values: list[str]
    curve_colour: str
    accuracy: str
    ended_count: int
    published_accuracy: str
    difference: str
    remark: str


class Table(NamedTuple):
    subtitle: str
    setting_names: list[str]
    rows: list[TableRow]
    has_published: bool
    cell_count: int
    """It exceeds the number of rows if the table is truncated."""


def build_table(summaries: list[CellSummary], varying_settings: list[str], colours: dict[int, str]) -> Table:
    """Format the first MAX_ROWS `summaries`. `colours` has the colour of each plotted one, by index."""
    shown = summaries[:MAX_ROWS]
    return Table(
        subtitle=_format_shared_settings(summaries[0], varying_settings),
        setting_names=[formatting.format_setting_name(name) for name in varying_settings],
        rows=[
            _build_row(summary, varying_settings, colours.get(index, "none"))
            for index, summary in enumerate(shown)
        ],
        has_published=any(summary.cell.published for summary in shown),
        cell_count=len(summaries),
    )


def _build_row(summary: CellSummary, varying_settings: list[str], curve_colour: str) -> TableRow:
    difference = summary.difference_from_published
    return TableRow(
        setting_values=[formatting.format_setting_value(summary.settings[name]) for name in varying_settings],
        curve_colour=curve_colour,
        accuracy=formatting.format_accuracy(summary),
        ended_count=summary.ended_count,
        published_accuracy=formatting.format_published_accuracy(summary),
        difference="" if difference is None else f"{difference:+.2f}".replace("-", "−"),
        remark=formatting.format_incomplete_runs(summary),
    )


def _format_shared_settings(summary: CellSummary, varying_settings: list[str]) -> str:
    values = summary.settings | {"weight_rate": summary.cell.settings.weight_rate}  # None unless it was set.
    shared = {
        name: values[name]
        for name in SUBTITLE_SETTINGS
        if name not in varying_settings
        and values[name] not in (None, 0, RunSettings.model_fields[name].default)
    }
    return formatting.format_settings(shared, " · ")
