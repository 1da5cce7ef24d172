"""Shows the three models of the thesis's Table 1 side by side."""

import streamlit as st
import torch
from torch import Tensor

from agl_core.neuron_models.stimulus_pairs import (
    PAIR_MODELS,
    Stimulus,
    compute_modulation_index,
    compute_pair_responses,
)
from pages.views.neurons import charts
from pages.views.neurons.controls import NeuronsView

CONTRASTS, ALPHAS = torch.logspace(-3, 0, 61), torch.linspace(0, 2, 41)
SERIES_NAMES = ("Attention elsewhere", "On the preferred stimulus", "On the other stimulus")
CONTRAST_AXIS = charts.CONTRAST_AXIS | {"title": "Contrast of both"}
ALPHA_AXIS = {"title": "α, the other stimulus’s weight"}
MODULATION_AXIS = {"title": "Modulation index", "scale": {"domain": [-0.3, 0.7]}}


def show_model(view: NeuronsView) -> None:
    stimuli_by_contrast = _make_stimuli(CONTRASTS, view.other, torch.tensor(view.alpha))
    stimuli_by_alpha = _make_stimuli(torch.tensor(1.0), view.other, ALPHAS)
    responses = {
        name: compute_pair_responses(model, *stimuli_by_contrast, view.strength, view.sigma)
        for name, model in PAIR_MODELS.items()
    }
    max_response = max(float(curve.max()) for curves in responses.values() for curve in curves)
    response_axis = {"title": "Response", "scale": {"domain": [0, max_response], "nice": True}}
    charts.show_macro("render_pairs_header")
    charts.show_legend(SERIES_NAMES)
    with st.container(horizontal=True, gap="small", key="charts_of_pairs"):
        for model_index, (name, model) in enumerate(PAIR_MODELS.items()):
            curves = dict(zip(SERIES_NAMES, responses[name], strict=True))
            modulation = compute_modulation_index(model, *stimuli_by_alpha, view.strength, view.sigma)
            modulation_chart = charts.build_line_chart(
                ALPHAS, {name: modulation}, ALPHA_AXIS, MODULATION_AXIS, (charts.PURPLE,)
            )
            with st.container():
                charts.show_macro("render_pair_formula", name, model_index)
                charts.show_chart(
                    270, "", charts.build_line_chart(CONTRASTS, curves, CONTRAST_AXIS, response_axis)
                )
                charts.show_chart(220, "", modulation_chart)


def _make_stimuli(contrast: Tensor, other_response: float, other_alpha: Tensor) -> tuple[Stimulus, Stimulus]:
    """Return the preferred stimulus, whose L and α are 1, and the other one."""
    return Stimulus(contrast, 1, torch.tensor(1.0)), Stimulus(contrast, other_response, other_alpha)
