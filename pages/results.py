"""The Results page: a shipped sweep beside the thesis's accuracies, or the user's own sweep."""

import streamlit as st

from agl_core import AglError
from pages.components import query_state
from pages.components.errors import show_error
from pages.components.navigation import show_navigation
from pages.views.results import report, sweep_selector

with st.container(key="errors"):
    query_state.load_from_query(sweep_selector.VIEW)
    show_navigation("results", sweep_selector.get_link_values)

query_state.write_url(sweep_selector.get_link_values())
with st.sidebar:
    load_sweep = sweep_selector.show_sweep_selector()

try:
    sweep = load_sweep()
except AglError as error:
    show_error(str(error))
else:
    if sweep is None:
        report.show_empty_state()
    else:
        with st.sidebar:
            metric = report.show_options(sweep)
        report.show_report(sweep, metric)
