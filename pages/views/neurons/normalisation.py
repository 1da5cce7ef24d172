"""Shows Reynolds and Heeger's model: its four fields, and the recorded neuron's curves."""

from functools import lru_cache

import torch

from agl_core.neuron_models.normalisation import (
    DIRECTIONS,
    OTHER_POSITION,
    RECORDED_POSITION,
    Population,
    build_population,
    compute_gains,
    compute_response_ratio,
)
from agl_core.rendering import encoding
from pages.views.neurons import charts
from pages.views.neurons.controls import NeuronsView

CONTRASTS = torch.logspace(-5, 0, 61)
# Every fourth neuron gives enough resolution for the display.
SUBSAMPLE = slice(None, None, 4)


def compute_view_gains(view: NeuronsView) -> tuple[float, float]:
    """Return the recorded neuron's response gain and contrast gain under `view`."""
    return compute_gains(*_build_populations(view))


def show_model(view: NeuronsView) -> None:
    ignored, attended = _build_populations(view)
    fields = [attended.drive, attended.attention, attended.pool, attended.compute_response(view.contrast)]
    image_uris = [
        encoding.encode_image((field / field.max())[None, SUBSAMPLE, SUBSAMPLE]) for field in fields
    ]
    charts.show_macro("render_normalisation_header", image_uris, *compute_view_gains(view))

    populations = {"Attention on the other stimulus": ignored, "Attention on this one": attended}
    by_contrast, by_direction = {}, {}
    for name, population in populations.items():
        by_contrast[name] = population.compute_contrast_response(CONTRASTS)
        by_direction[name] = population.compute_tuning_curve(view.contrast)[SUBSAMPLE]
    response_axis = {"title": "Response"}
    # The domain depends only on the strength, so that the other settings move the curve and not the axis.
    ratio_axis = {
        "title": "Attended over ignored",
        "scale": {"domain": [1, max(view.strength, 2)]},
        "axis": {"labelExpr": "'×' + datum.label"},
    }
    charts.show_legend(populations)
    charts.show_chart_row(
        370,
        {
            "Contrast response": charts.build_line_chart(
                CONTRASTS, by_contrast, charts.CONTRAST_AXIS, response_axis
            ),
            "Effect of attention": charts.build_line_chart(
                CONTRASTS,
                {"Effect": compute_response_ratio(ignored, attended, CONTRASTS)},
                charts.CONTRAST_AXIS,
                ratio_axis,
                (charts.PURPLE,),
            ),
            f"Tuning at contrast {view.contrast:g}": charts.build_line_chart(
                DIRECTIONS[SUBSAMPLE], by_direction, charts.DIRECTION_AXIS, response_axis
            ),
        },
    )


@lru_cache(maxsize=8)
def _build_populations(view: NeuronsView) -> tuple[Population, Population]:
    ignored, attended = (
        build_population(view.stimulus_size, view.field_size, view.strength, position, view.to_direction)
        for position in (OTHER_POSITION, RECORDED_POSITION)
    )
    return ignored, attended
