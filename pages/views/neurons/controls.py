"""The Neurons page's settings, and the sidebar controls that edit them."""

from typing import Annotated, Literal

import streamlit as st
from pydantic import Field

from agl_core.config.base import Settings
from agl_core.config.rules import ATTENTION_RULES, AttentionRuleName
from agl_core.config.types import Fraction
from pages.components.query_state import QueryState

MODEL_TITLES = {
    "gains": "Two kinds of gain",
    "normalisation": "Normalisation",
    "pairs": "Two stimuli at once",
    "similarity": "Feature similarity",
}
# The sizes in Reynolds and Heeger's Figures 2A and 2B.
PRESETS = {
    "Wide field": {"stimulus_size": 3, "field_size": 30},
    "Narrow field": {"stimulus_size": 5, "field_size": 3},
}
CONTRAST_OPTIONS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0)


class NeuronsView(Settings):
    """The page's settings. The field names are its query parameters."""

    model: Literal["gains", "normalisation", "pairs", "similarity"] = "normalisation"
    strength: Annotated[float, Field(ge=1, le=4)] = 2.0
    contrast: Annotated[float, Field(ge=CONTRAST_OPTIONS[0], le=1)] = 0.01
    stimulus_size: Annotated[int, Field(ge=1, le=40)] = 3
    field_size: Annotated[int, Field(ge=1, le=60)] = 30
    to_direction: bool = False
    other: Fraction = 0.2
    """L of the non-preferred stimulus."""
    alpha: Annotated[float, Field(ge=0, le=2)] = 0.5
    sigma: Annotated[float, Field(ge=0.01, le=1)] = 0.1
    attend: Annotated[int, Field(ge=0, le=9)] = 3
    similarity: Annotated[float, Field(ge=0, le=0.5)] = 0.15
    """β in Eq. 1."""
    rule: AttentionRuleName = "approx"
    weak: bool = False
    """Whether `rule` runs with THESIS_SETTINGS."""


VIEW = QueryState(NeuronsView, "neurons_")
_SETTING_SPECS = NeuronsView.describe_settings()


def show_controls() -> None:
    """Show the model selector, and the controls of the selected model."""
    model = st.radio(
        "Model", list(MODEL_TITLES), format_func=MODEL_TITLES.__getitem__, **VIEW.get_widget_options("model")
    )
    if model == "similarity":
        return _show_similarity_controls()
    if model == "normalisation":
        _show_presets()
        _show_slider("Stimulus size", "stimulus_size")
        _show_slider("Attention field size", "field_size")
    _show_slider("Strength of attention", "strength")
    if model == "pairs":
        _show_slider("Response to the other stimulus, L", "other")
        _show_slider("Its weight in the normalisation, α", "alpha")
        _show_slider("The constant σ", "sigma")
        return
    st.select_slider(
        "Contrast of the tuning curve",
        sorted({*CONTRAST_OPTIONS, VIEW.get_values()["contrast"]}),  # A link may give any contrast in range.
        format_func="{:g}".format,
        **VIEW.get_widget_options("contrast"),
    )
    if model == "normalisation":
        st.toggle("Attend to its direction too", **VIEW.get_widget_options("to_direction"))


def _show_presets() -> None:
    with st.container(horizontal=True, gap="xsmall", key="presets"):
        for label, values in PRESETS.items():
            is_active = values.items() <= VIEW.get_values().items()
            st.button(
                label,
                type="primary" if is_active else "secondary",
                width="stretch",
                on_click=VIEW.set,
                kwargs=values,
            )


def _show_similarity_controls() -> None:
    _show_slider("Attended digit", "attend")
    _show_slider("Strength β in Eq. 1", "similarity")
    st.segmented_control(
        "Our rule", ATTENTION_RULES, required=True, width="stretch", **VIEW.get_widget_options("rule")
    )
    st.toggle("At the thesis’s rate", help="0.005, in place of 0.5.", **VIEW.get_widget_options("weak"))


def _show_slider(label: str, name: str) -> None:
    spec = _SETTING_SPECS[name]
    # Streamlit requires the bounds to have the value's type.
    minimum, maximum = spec.value_type(spec.minimum), spec.value_type(spec.maximum)
    st.slider(label, minimum, maximum, **VIEW.get_widget_options(name))
