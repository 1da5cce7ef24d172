"""The Trial page: steps through the attentional phase of one sample."""

import streamlit as st

from agl_core import AglError
from pages.components import query_state
from pages.components.errors import show_error
from pages.components.navigation import show_device, show_navigation
from pages.views.trial import controls, state
from pages.views.trial.empty_state import show_empty_state
from pages.views.trial.exports import show_downloads
from pages.views.trial.gallery import show_gallery
from pages.views.trial.player import get_current_trials, show_player
from pages.views.trial.timeline import show_timeline
from pages.views.trial.trial_image import get_current_input
from pages.views.trial.uploads import show_network_upload
from pages.views.trial.validation import load_and_validate_state

# The container always exists, so that an error message does not shift the player, which would remount it.
with st.container(key="errors"):
    load_and_validate_state()
    show_navigation("trial", state.get_link_values, show_downloads)

with st.sidebar:
    gallery_container = st.container(gap="xsmall")
    controls.show_settings()
    show_network_upload()
    show_device()

view, network_name, trial_input = state.VIEW.get_current(), st.session_state["network"], None
try:
    if trial_input := get_current_input(view, network_name):
        # Placed above the player but filled after it, so that the trial does not wait for every snapshot.
        timeline_container = st.container(key="timeline_container")
        show_player(get_current_trials(trial_input))
        with timeline_container:
            show_timeline(state.get_active_config(), trial_input)
    else:
        query_state.write_url(state.get_link_values())
        show_empty_state(view, network_name)
except AglError as error:
    query_state.write_url(state.get_link_values())
    show_error(str(error))

# Filled last, so that the player does not wait for the predictions that order the gallery.
with gallery_container:
    show_gallery(network_name, view, trial_input)
