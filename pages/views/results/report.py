"""Shows a sweep: for each dataset, a table beside its learning curves."""

from collections.abc import Callable
from functools import partial
from typing import Any

import streamlit as st

from agl_core.analysis.api import answer_of
from agl_core.data.registry import get_dataset_title
from agl_core.rendering.palette import SERIES_COLOURS
from agl_core.rendering.templates import TEMPLATES, read_asset
from agl_core.sweeps import exports
from agl_core.sweeps.record import Sweep
from agl_core.sweeps.summary import CellSummary, CurveMetric, find_varying_settings, summarise_cells
from pages.views.results.answer import show_answer
from pages.views.results.curves import METRIC_TITLES, build_curves_chart
from pages.views.results.sweep_selector import VIEW
from pages.views.results.table import build_table

MAX_SECTIONS = 20
CHART_HEIGHT = 330
CSV_ENCODERS: dict[str, Callable[[Sweep], bytes]] = {
    "cells": exports.encode_cells_csv,
    "runs": exports.encode_runs_csv,
    "curves": exports.encode_curves_csv,
}


def show_empty_state() -> None:
    st.html(TEMPLATES.get_template("own_sweep.html.j2").render())


def show_options(sweep: Sweep) -> CurveMetric:
    """Show the selector of the curves' metric and the export buttons, and return the selected metric."""
    metric: CurveMetric = st.segmented_control(
        "Curves",
        list(METRIC_TITLES),
        format_func=str.capitalize,
        required=True,
        width="stretch",
        **VIEW.get_widget_options("measure"),
    )
    st.caption("Export as CSV")
    with st.container(horizontal=True, gap="xsmall"):
        for name, encode in CSV_ENCODERS.items():
            st.download_button(
                name.capitalize(),
                partial(encode, sweep),
                f"{name}.csv",
                "text/csv",
                on_click="ignore",
                width="stretch",
            )
    return metric


def show_report(sweep: Sweep, metric: CurveMetric) -> None:
    """Show the sweep's heading and answer, and for each dataset a table and the curves of `metric`."""
    summaries = summarise_cells(sweep)
    dataset_names = list(dict.fromkeys(summary.cell.data for summary in summaries))
    macros: Any = TEMPLATES.get_template("results.html.j2").module
    st.html(f"<style>{read_asset('results.css')}</style>")
    st.html(str(macros.render_heading(sweep.heading)))
    if answer := answer_of(sweep):
        show_answer(answer, macros)
    for name in dataset_names[:MAX_SECTIONS]:
        section = [summary for summary in summaries if summary.cell.data == name]
        varying_settings, colours = find_varying_settings(section), _assign_curve_colours(section)
        table = build_table(section, varying_settings, colours)
        table_column, chart_column = st.columns([11, 9], gap="medium")
        table_column.html(
            str(macros.render_table(get_dataset_title(name), table, sweep.heading.published_in))
        )
        if colours:
            curves = [(section[index], colour) for index, colour in colours.items()]
            spec = build_curves_chart(curves, varying_settings, metric)
            chart_column.vega_lite_chart(spec=spec, width="stretch", height=CHART_HEIGHT)
    has_failed_runs = any(summary.failed_count for summary in summaries)
    st.html(str(macros.render_footer(has_failed_runs, len(dataset_names) > MAX_SECTIONS)))


def _assign_curve_colours(summaries: list[CellSummary]) -> dict[int, str]:
    """Return colours by index. If there are too few, the cells with the best validation accuracy get them."""
    final_accuracies = {
        index: band.mean[-1]
        for index, summary in enumerate(summaries)
        if (band := summary.compute_band("accuracy"))
    }
    best_indices = sorted(final_accuracies, key=final_accuracies.__getitem__, reverse=True)
    return dict(zip(sorted(best_indices[: len(SERIES_COLOURS)]), SERIES_COLOURS, strict=False))
