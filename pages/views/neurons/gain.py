"""Shows response gain and contrast gain side by side."""

import torch

from agl_core.neuron_models.gain import compute_gain_responses
from pages.views.neurons import charts
from pages.views.neurons.controls import NeuronsView

CONTRASTS, DIRECTIONS = torch.logspace(-3, 0, 61), torch.linspace(-180, 180, 73)
SERIES_NAMES = ("Ignored", "Response gain", "Contrast gain")


def show_model(view: NeuronsView) -> None:
    by_contrast = compute_gain_responses(CONTRASTS, torch.tensor(0.0), view.strength)
    by_direction = compute_gain_responses(torch.tensor(view.contrast), DIRECTIONS, view.strength)
    y_axis = {"title": "Response", "scale": {"domain": [0, max(view.strength, 2)]}}
    charts.show_macro("render_gain_header")
    charts.show_legend(SERIES_NAMES)
    charts.show_chart_row(
        480,
        {
            "Contrast response": charts.build_line_chart(
                CONTRASTS, dict(zip(SERIES_NAMES, by_contrast, strict=True)), charts.CONTRAST_AXIS, y_axis
            ),
            "What attention adds": charts.build_line_chart(
                CONTRASTS,
                dict(zip(SERIES_NAMES[1:], by_contrast.compute_increments(), strict=True)),
                charts.CONTRAST_AXIS,
                {"title": "Attended − ignored"},
                (charts.PURPLE, charts.ORANGE),
            ),
            f"Tuning at contrast {view.contrast:g}": charts.build_line_chart(
                DIRECTIONS, dict(zip(SERIES_NAMES, by_direction, strict=True)), charts.DIRECTION_AXIS, y_axis
            ),
        },
    )
