"""The Look page: scrub through an active-inference episode, or play against the agent."""

import streamlit as st

from pages.components import query_state
from pages.components.navigation import show_navigation
from pages.views.look import background_inference, controls, game, state

with st.container(key="errors"):
    query_state.load_from_query(state.VIEW)
    show_navigation("look", state.get_link_values)

with st.sidebar:
    controls.show_controls()

view = state.VIEW.get_current()
if view.mode == "play":
    game.show_game(view)
else:
    background_inference.show_episode(view)
