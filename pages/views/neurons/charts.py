"""The Vega-Lite charts and the template macros that the models' views share."""

from collections.abc import Iterable, Mapping
from typing import Any

import streamlit as st
from torch import Tensor

from agl_core.rendering.palette import SERIES_COLOURS
from agl_core.rendering.templates import TEMPLATES

GREY, PURPLE, ORANGE = SERIES_COLOURS[5], *SERIES_COLOURS[:2]
DEFAULT_COLOURS = (GREY, PURPLE, ORANGE)
CONTRAST_AXIS = {
    "title": "Contrast",
    "scale": {"type": "log", "nice": False},
    "axis": {"format": "~g", "values": [10**-n for n in range(6)], "grid": False},
}
DIRECTION_AXIS = {"title": "Direction, ° from the preferred", "axis": {"values": [-180, -90, 0, 90, 180]}}
# The fonts are large enough for a projector.
CHART_CONFIG = {"axis": {"labelFontSize": 13, "titleFontSize": 14, "titlePadding": 6}}

Spec = dict[str, Any]


def show_macro(name: str, *arguments: object) -> None:
    """Show the macro `name` of neurons.html.j2, called with `arguments`."""
    st.html(str(getattr(TEMPLATES.get_template("neurons.html.j2").module, name)(*arguments)))


def show_legend(series_names: Iterable[str]) -> None:
    show_macro("render_legend", zip(series_names, DEFAULT_COLOURS, strict=False))


def show_chart_row(height: int, specs_by_title: Mapping[str, Spec]) -> None:
    with st.container(horizontal=True, gap="small", key=f"charts_{height}"):
        for title, spec in specs_by_title.items():
            show_chart(height, title, spec)


def show_chart(height: int, title: str, spec: Spec) -> None:
    titled_spec = spec | {"title": {"text": title, "fontSize": 16, "offset": 8}, "config": CHART_CONFIG}
    st.vega_lite_chart(spec=titled_spec, width="stretch", height=height)


def build_line_chart(
    x_values: Tensor,
    curves: Mapping[str, Tensor],
    x_axis: Spec,
    y_axis: Spec,
    colours: tuple[str, ...] = DEFAULT_COLOURS,
) -> Spec:
    """Return a chart with one line for each of `curves`, which have the shape of `x_values`."""
    rows = [
        {"x": x, "y": y, "series": name}
        for name, curve in curves.items()
        for x, y in zip(x_values.tolist(), curve.tolist(), strict=True)
    ]
    return {
        "data": {"values": rows},
        "mark": {"type": "line", "strokeWidth": 3},
        "encoding": {
            "x": _encode_quantity("x", x_axis),
            "y": _encode_quantity("y", y_axis),
            "color": _encode_series(list(curves), colours),
        },
    }


def build_scatter_chart(x_values: Tensor, y_values: Tensor, x_axis: Spec, y_axis: Spec) -> Spec:
    rows = [{"x": x, "y": y} for x, y in zip(x_values.tolist(), y_values.tolist(), strict=True)]
    return {
        "data": {"values": rows},
        "mark": {"type": "circle", "size": 60, "color": ORANGE},
        "encoding": {"x": _encode_quantity("x", x_axis), "y": _encode_quantity("y", y_axis)},
    }


def build_bar_chart(values: Mapping[str, float], y_axis: Spec) -> Spec:
    return {
        "data": {"values": [{"series": name, "y": value} for name, value in values.items()]},
        "mark": {"type": "bar"},
        "encoding": {
            "x": {
                "field": "series",
                "type": "nominal",
                "sort": None,
                "title": None,
                "axis": {"labelAngle": 0},
            },
            "y": _encode_quantity("y", y_axis),
            "color": _encode_series(list(values), DEFAULT_COLOURS),
        },
    }


def _encode_quantity(field: str, options: Spec) -> Spec:
    return {"field": field, "type": "quantitative"} | options


def _encode_series(names: list[str], colours: tuple[str, ...]) -> Spec:
    scale = {"domain": names, "range": colours[: len(names)]}
    return {"field": "series", "type": "nominal", "scale": scale, "legend": None}
