"""The Neurons page: four models of attention in biological neurons."""

import streamlit as st

from pages.components import query_state
from pages.components.navigation import show_navigation
from pages.views.neurons import controls
from pages.views.neurons.models import show_model

with st.container(key="errors"):
    query_state.load_from_query(controls.VIEW)
    show_navigation("neurons", controls.VIEW.to_query)

with st.sidebar:
    controls.show_controls()

query_state.write_url(controls.VIEW.to_query())
show_model(controls.VIEW.get_current())
