"""The Trial page's settings, and their mapping to the session state and the URL query."""

import re

import streamlit as st
from pydantic import field_validator

from agl_core.config.app import DisplayOptions
from agl_core.data.samples import Sample
from agl_core.data.strokes import Strokes
from agl_core.rendering.panels import MapPosition, UnitIndex
from pages.components.query_state import Query, QueryState
from pages.components.trial_config import TrialConfig

# The value of `sample` for a drawn or uploaded image.
OWN_IMAGE = "yours"
TAB_KEY, TAB_LABELS = "setting_tab", ("Setting A", "Setting B")


class SecondTrialConfig(TrialConfig):
    """Setting B of a comparison."""

    attend: str = "own"


class TrialView(DisplayOptions):
    """The values that both settings of a comparison share."""

    sample: str = "4863"
    """An index into the gallery, two indices joined by "-" to overlay, or OWN_IMAGE."""
    compare: bool = False
    drawing: Strokes = ""
    shows: str | None = None
    """The label of the drawn or uploaded image."""

    @field_validator("sample")
    @classmethod
    def _validate_sample(cls, sample: str) -> str:
        if sample != OWN_IMAGE and not re.fullmatch(r"[0-9]{1,9}(-[0-9]{1,9})?", sample):
            raise ValueError("it should be a number, or two joined by '-'")
        return sample

    @property
    def indices(self) -> Sample:
        """The gallery indices in `sample`. Empty for OWN_IMAGE."""
        return () if self.sample == OWN_IMAGE else tuple(map(int, self.sample.split("-")))


VIEW = QueryState(TrialView)
CONFIGS: tuple[QueryState[TrialConfig], QueryState[TrialConfig]] = (
    QueryState(TrialConfig),
    QueryState(SecondTrialConfig, "b_", "b_"),
)


def parse_linked_units(query: Query) -> dict[int, MapPosition | UnitIndex]:
    """Return, by panel index, the unit in each `neuron=layer:unit` parameter that the player wrote."""
    matches = (
        re.fullmatch("([0-9]{1,3}):([0-9]{1,9})", query.get(config.query_prefix + "neuron", ""))
        for config in CONFIGS
    )
    return {index: UnitIndex(int(match[1]), int(match[2])) for index, match in enumerate(matches) if match}


def get_shown_configs() -> tuple[QueryState[TrialConfig], ...]:
    """Return setting A, and setting B too in a comparison."""
    return CONFIGS if st.session_state["compare"] else CONFIGS[:1]


def get_active_config() -> QueryState[TrialConfig]:
    """Return the setting whose tab is selected."""
    return get_shown_configs()[-1 if st.session_state.get(TAB_KEY) == TAB_LABELS[1] else 0]


def get_link_values() -> dict[str, str]:
    """Return the query parameters that reproduce the current view."""
    values = VIEW.to_query()
    for config in get_shown_configs():
        values |= config.to_query()
    unused_names = () if values.get("sample") == OWN_IMAGE else ("drawing", "shows")
    return {name: value for name, value in values.items() if name not in unused_names}
