"""The Trial page's exports. Each file is generated only when its button is clicked."""

from collections.abc import Callable
from functools import partial
from urllib.parse import parse_qsl

import streamlit as st

from agl_core import AglError
from agl_core.rendering.exports import EXPORT_FORMATS, ExportSource
from agl_core.tracing.api import Trace, apply_reward, is_selection_correct
from pages.components.player import TrialRequest
from pages.services import classroom
from pages.services.executors import SLOW_EXECUTOR
from pages.views.trial import state
from pages.views.trial.player import get_current_trials
from pages.views.trial.trial_image import get_current_input

# The server holds a download in memory, and the arrays of all units take up to 0.7 MB per iteration.
MAX_GUEST_NPZ_SPAN = 50


def show_downloads(query: str) -> None:
    """Show a download button for each format. `query` is the URL's query, with the player's state."""
    try:
        trial_input = get_current_input(state.VIEW.get_current(), st.session_state["network"])
        trials = get_current_trials(trial_input) if trial_input else ()
    except AglError:
        return  # The page displays this error.
    if not trials:
        return
    first_trial = trials[0]
    source = ExportSource(
        get_trace=partial(_run_rewarded_trace, first_trial, ("flip", "1") in parse_qsl(query)),
        get_panels=lambda: [trial.build_panel() for trial in trials],
        query=query,
    )
    exceeds_guest_span = classroom.is_guest() and first_trial.config.span > MAX_GUEST_NPZ_SPAN
    st.caption("Save this trial" + (". All but the page hold setting A alone." if len(trials) > 1 else ""))
    with st.container(horizontal=True, gap="xsmall"):
        for extension, (label, encode) in EXPORT_FORMATS.items():
            is_disabled = exceeds_guest_span and extension == "npz"
            st.download_button(
                f"{label} (.{extension})",
                b"" if is_disabled else partial(_run_export, encode, source),
                f"trial.{extension}",
                on_click="ignore",
                disabled=is_disabled,
                help=f"In this room, only up to T = {MAX_GUEST_NPZ_SPAN}." if is_disabled else None,
            )


def _run_export(encode: Callable[[ExportSource], bytes], source: ExportSource) -> bytes:
    return SLOW_EXECUTOR.submit(encode, source).result()


def _run_rewarded_trace(trial: TrialRequest, is_flipped: bool) -> Trace:
    trace, labels = trial.run_trace(), trial.input.labels
    assert trace.network
    if labels or is_flipped:
        trace = apply_reward(trace.network, trace, is_selection_correct(trace, labels) != is_flipped)
    return trace
