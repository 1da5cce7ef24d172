"""Connects the player to the Trial page's state."""

from collections.abc import Sequence

import streamlit as st

from agl_core.config.app import DisplayOptions
from agl_core.rendering.panels import MapPosition, UnitIndex
from pages.components import hidden_controls, query_state
from pages.components.player import TrialRequest, mount_player, render_trials
from pages.components.trial_config import TrialConfig
from pages.services.network_references import parse_network_name
from pages.services.trial_input import TrialInput
from pages.views.trial import state
from pages.views.trial.state import CONFIGS, TrialView


def make_trial_requests(
    view: TrialView,
    configs: Sequence[TrialConfig],
    trial_input: TrialInput,
    requested_units: dict[int, MapPosition | UnitIndex],
) -> tuple[TrialRequest, ...]:
    """Return one request per config. `requested_units` holds the unit to inspect, by panel index."""
    display = DisplayOptions(**view.model_dump(include=set(DisplayOptions.model_fields)))
    return tuple(
        TrialRequest(
            parse_network_name(config.network).find_weights(),
            config,
            trial_input,
            display,
            requested_units.get(index),
        )
        for index, config in enumerate(configs)
    )


def get_current_trials(trial_input: TrialInput) -> tuple[TrialRequest, ...]:
    """Return the requests for the session's settings."""
    configs = [config.get_current() for config in state.get_shown_configs()]
    return make_trial_requests(
        state.VIEW.get_current(), configs, trial_input, st.session_state["requested_units"]
    )


def show_player(trials: tuple[TrialRequest, ...]) -> None:
    """Compute `trials` and mount the player, which also writes the URL."""
    mount_player(
        key="player",
        data=render_trials(trials)
        | {
            "urlParameters": query_state.add_global_parameters(state.get_link_values()),
            "clickedPanel": st.session_state.pop("clicked_panel", None),
            "isAttendDisabled": hidden_controls.is_hidden("attend"),
        },
        on_attend_change=_attend_to_clicked_class,
        on_position_change=_inspect_clicked_position,
    )


def _attend_to_clicked_class() -> None:
    click = st.session_state["player"]["attend"]
    CONFIGS[click["panel"]].set(attend=click["name"])


def _inspect_clicked_position() -> None:
    click = st.session_state["player"]["position"]
    st.session_state["requested_units"][click["panel"]] = MapPosition(click["layer"], click["x"], click["y"])
    st.session_state["clicked_panel"] = click["panel"]
