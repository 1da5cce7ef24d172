"""The Streamlit component that sends whole trials to the browser, which scrubs them without the server."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import streamlit as st

import agl_core as agl
from agl_core.config.app import DisplayOptions
from agl_core.rendering.panels import MapPosition, Panel, UnitIndex
from agl_core.rendering.player import TRIAL_HEADING, TRIAL_SLIDER_LABEL, build_player_data, read_player_script
from agl_core.rendering.templates import TEMPLATES, read_asset
from agl_core.tracing.api import trace_class
from pages.components.trial_config import TrialConfig
from pages.services import network_references
from pages.services.executors import TRACE_EXECUTOR
from pages.services.trial_input import TrialInput

# In a classroom, some thirty students request the trial that the teacher shows.
TRIAL_CACHE_SIZE = 32
PROBE_KEY = "probe_player"


def register_player(name: str, stylesheet: str, heading: str, slider_label: str) -> Callable[..., object]:
    """Register a player component and return its mount function. `stylesheet` extends player.css."""
    return st.components.v2.component(
        name,
        html=TEMPLATES.get_template("player.html.j2").render(heading=heading, slider_label=slider_label),
        css=read_asset("player.css") + read_asset(stylesheet),
        js=read_player_script(),
    )


mount_player = register_player("agl_player", "progress.css", TRIAL_HEADING, TRIAL_SLIDER_LABEL)


class TrialRequest(NamedTuple):
    """Every input of a panel. It is hashable, and serves as the cache key."""

    weights: network_references.WeightsFileKey
    config: TrialConfig
    input: TrialInput
    display: DisplayOptions
    requested_unit: MapPosition | UnitIndex | None

    def run_trace(self) -> agl.Trace:
        """Run the trial on the calling thread."""
        return trace_class(
            network_references.load_weights(self.weights), self.input.image, self.config.attend, self.config
        )

    def build_panel(self) -> Panel:
        """Run the trial on the calling thread and return its panel."""
        return Panel.from_trace(
            self.run_trace(), self.input.labels, self.display, self.config.network, self.requested_unit
        )


def render_trials(trials: tuple[TrialRequest, ...]) -> dict[str, Any]:
    """Return the player's data for `trials`. The result is cached, so callers must not mutate it."""
    return TRACE_EXECUTOR.submit(_build_cached_player_data, trials).result()


@lru_cache(maxsize=TRIAL_CACHE_SIZE)
def _build_cached_player_data(trials: tuple[TrialRequest, ...]) -> dict[str, Any]:
    return build_player_data([trial.build_panel() for trial in trials])


def show_read_only_player(key: str, trials: tuple[TrialRequest, ...], initial_query: str) -> None:
    """Show a player that sends no events, and takes its initial state from `initial_query`, not the URL."""
    mount_player(key=key, data=render_trials(trials) | {"readOnly": True, "initialQuery": initial_query})


def show_probe(header_html: str, panels: list[Panel], attend: Callable[[str], None]) -> None:
    """Show a player with `header_html` instead of the phase cards. It does not write to the URL.

    `panels` may be empty. `attend` receives the attend option of a clicked probability bar.
    """
    data = build_player_data(panels) if panels else {"views": "", "span": 1, "panels": []}
    mount_player(
        key=PROBE_KEY,
        data=data | {"phases": header_html},
        on_attend_change=lambda: attend(st.session_state[PROBE_KEY]["attend"]["name"]),
    )
