"""The Train page: start, control and inspect training runs."""

from contextlib import suppress

import streamlit as st

from agl_core import AglError
from pages.components import query_state
from pages.components.errors import show_error
from pages.components.navigation import show_device, show_navigation
from pages.views.train import dashboard, probe, run_controls, run_form, run_selector
from pages.views.train.state import FORM


def get_link_values() -> dict[str, object]:
    run_values = run_selector.get_link_values()
    return {**FORM.to_query(), **run_values, **(probe.PROBE.to_query() if run_values else {})}


with st.container(key="errors"):
    query_state.load_from_query(FORM, probe.PROBE)
    show_navigation("train", get_link_values)

statuses = run_selector.load_open_runs()
selected_name = run_selector.resolve_selected_run(statuses)

with st.sidebar:
    form_tab, probe_tab, runs_tab = st.tabs(["New run", "Probe", "Runs"])
    with form_tab:
        request = run_form.show_form()
    with runs_tab:
        run_selector.show_run_selector()
    show_device()

query_state.write_url(get_link_values())
run_controls.show_run_controls(request, statuses, selected_name)
run_selector.show_unopened_runs(statuses)
for message in st.session_state.pop("errors_to_show", []):
    show_error(message)

if selected_name:
    with probe_tab, suppress(AglError):  # The dashboard shows the same error.
        probe.show_controls(statuses[selected_name].run)
    dashboard.show_dashboard(statuses, selected_name)
else:
    dashboard.show_welcome()
    probe_tab.caption("Start or open a run, and then choose here which picture to watch it on.")
