"""Builds the Vega-Lite chart of a sweep's learning curves."""

from typing import Any

from agl_core.sweeps.formatting import format_settings
from agl_core.sweeps.summary import CellSummary, CurveMetric

METRIC_TITLES: dict[CurveMetric, str] = {"accuracy": "Validation accuracy", "reward": "Reward in training"}
# The y axis is fitted without the first 1/50 of the epochs, whose steep rise would compress the rest.
SKIPPED_EPOCH_DIVISOR = 50


def build_curves_chart(
    curves: list[tuple[CellSummary, str]], varying_settings: list[str], metric: CurveMetric
) -> dict[str, Any]:
    """Plot the mean and the range over seeds of `metric`, for each (summary, colour) in `curves`."""
    points: list[dict[str, Any]] = [
        dict(zip(band._fields, point, strict=True))
        | {"colour": colour, "cell": _format_label(summary, varying_settings)}
        for summary, colour in curves
        if (band := summary.compute_band(metric))
        for point in zip(*band, strict=True)
    ]
    last_epoch = max((point["epoch"] for point in points), default=0)
    minima = [point["minimum"] for point in points if point["epoch"] >= last_epoch / SKIPPED_EPOCH_DIVISOR]
    domain = [min(minima, default=0), max((point["maximum"] for point in points), default=1)]
    y = {
        "type": "quantitative",
        "title": METRIC_TITLES[metric],
        "scale": {"domain": domain, "nice": True, "zero": False},
        "axis": {"format": ".3~%", "tickCount": 6},
    }
    tooltip = [
        {"field": "cell"},
        {"field": "epoch", "type": "quantitative", "format": ".1f"},
        {"field": "mean", "type": "quantitative", "format": ".1%", "title": metric},
    ]
    return {
        "data": {"values": points},
        "encoding": {
            "x": {"field": "epoch", "type": "quantitative", "title": "Epoch", "scale": {"nice": False}},
            "color": {"field": "colour", "type": "nominal", "scale": None},
        },
        "layer": [
            {
                "mark": {"type": "area", "opacity": 0.18, "clip": True},
                "encoding": {"y": y | {"field": "minimum"}, "y2": {"field": "maximum"}},
            },
            {
                "mark": {"type": "line", "strokeWidth": 2, "clip": True},
                "encoding": {"y": y | {"field": "mean"}},
            },
            {
                "mark": {"type": "circle", "size": 120, "opacity": 0, "clip": True},
                "encoding": {"y": y | {"field": "mean"}, "tooltip": tooltip},
            },
        ],
    }


def _format_label(summary: CellSummary, varying_settings: list[str]) -> str:
    values = summary.settings
    return format_settings(
        {name: values[name] for name in varying_settings if values[name] is not None}, ", "
    )
