"""Shows the answer to a study's question, with its charts in Vega-Lite."""

from typing import Any

import streamlit as st

from agl_core.analysis.results import Answer, AnswerChart, ChartKind
from agl_core.rendering.palette import SERIES_COLOURS

CHART_HEIGHT = 350
ZERO_LINE_COLOUR = SERIES_COLOURS[5]
QUANTITATIVE_X = {"type": "quantitative", "field": "x"}
X_ENCODINGS: dict[ChartKind, dict[str, Any]] = {
    "settings": {"type": "ordinal", "field": "x", "scale": {"paddingInner": 0.7}, "axis": {"labelAngle": 0}},
    "frames": QUANTITATIVE_X | {"axis": {"tickCount": 5, "format": "d", "grid": False}},
    "runs": QUANTITATIVE_X
    | {"scale": {"type": "log"}, "axis": {"tickCount": 5, "format": ",~g", "grid": False}},
}
LINE_MARK = {"type": "line", "strokeWidth": 2.5}
POINT_MARK = {"type": "circle", "size": 60, "opacity": 0.85}
VALUE_MARKS: dict[ChartKind, list[dict[str, Any]]] = {
    "settings": [LINE_MARK, POINT_MARK],
    "frames": [LINE_MARK, POINT_MARK | {"opacity": 0}],  # The invisible points carry the tooltips.
    "runs": [POINT_MARK],
}
INTERVAL_MARKS: dict[ChartKind, dict[str, Any]] = {
    "settings": {"type": "rule", "strokeWidth": 2, "opacity": 0.5},
    "frames": {"type": "area", "opacity": 0.15},
}


def show_answer(answer: Answer, macros: Any) -> None:
    """Show `answer` with `macros`, the module of results.html.j2."""
    st.html(str(macros.render_answer(answer.sentence)))
    if answer.charts:
        for column, chart in zip(st.columns(len(answer.charts), gap="medium"), answer.charts, strict=True):
            column.vega_lite_chart(spec=_build_chart_spec(chart), width="stretch", height=CHART_HEIGHT)
        st.html(str(macros.render_method(answer.method)))


def _build_chart_spec(chart: AnswerChart) -> dict[str, Any]:
    series_names = list(dict.fromkeys(point.series for point in chart.points))
    by_series = {"field": "series", "type": "nominal", "sort": series_names}
    legend = {"title": None, "orient": "bottom", "symbolOpacity": 1, "symbolType": "circle"}
    encoding: dict[str, Any] = {
        "x": X_ENCODINGS[chart.kind] | {"title": chart.x_title},
        "color": by_series | {"scale": {"range": SERIES_COLOURS}, "legend": legend},
    }
    if chart.kind == "settings":
        encoding["xOffset"] = by_series  # Otherwise the intervals of the series would overlap.
    scale = {"domain": chart.y_domain, "clamp": True} if chart.y_domain else {"zero": False}
    y = {
        "field": "y",
        "type": "quantitative",
        "title": chart.y_title,
        "scale": scale,
        "axis": {"tickCount": 5},
    }

    layers: list[dict[str, Any]] = []
    tooltip_titles = {"x": chart.x_title, "y": chart.y_title}
    if chart.is_difference:
        zero_mark = {"type": "rule", "color": ZERO_LINE_COLOUR}
        layers.append({"data": {"values": [{"y": 0}]}, "encoding": {"y": y}, "mark": zero_mark})
    if interval_mark := INTERVAL_MARKS.get(chart.kind):
        bounds = {"y": y | {"field": "low"}, "y2": {"field": "high"}}
        layers.append({"mark": interval_mark, "encoding": encoding | bounds})
        tooltip_titles |= {"low": "from", "high": "to"}
    tooltip = [{"field": "series", "title": "of"}]
    tooltip += [
        {"field": field, "title": title, "format": ",.4~r"} for field, title in tooltip_titles.items()
    ]
    layers += [
        {"mark": mark, "encoding": encoding | {"y": y, "tooltip": tooltip}}
        for mark in VALUE_MARKS[chart.kind]
    ]
    return {
        "title": {"text": chart.title, "fontSize": 15},
        "data": {"values": [point._asdict() for point in chart.points]},
        "layer": layers,
    }
