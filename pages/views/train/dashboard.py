"""The fragment that polls the open runs and shows their progress."""

import streamlit as st

from agl_core import AglError
from agl_core.rendering.panels import Panel
from agl_core.rendering.templates import TEMPLATES
from pages.components.errors import show_error
from pages.components.player import show_probe
from pages.services import classroom, gallery_data, ownership
from pages.services.executors import TRACE_EXECUTOR
from pages.views.train import history, probe
from pages.views.train.charts import build_charts
from pages.views.train.run_cards import build_run_cards
from pages.views.train.run_status import RunStatus, get_run_statuses, get_run_titles

POLL_INTERVAL_SECONDS = 0.45
# In a classroom, one guest trains at a time while thirty others may be polling.
TRAINING_GUEST_POLL_SECONDS, IDLE_GUEST_POLL_SECONDS = 1, 5


def show_welcome() -> None:
    st.html(TEMPLATES.get_template("welcome.html.j2").render())


def show_dashboard(statuses: dict[str, RunStatus], selected_name: str) -> None:
    for name, status in statuses.items():
        if status.message:
            show_error(f"{get_run_titles(statuses)[name]}: {status.message}")
    fragment = st.fragment(_poll_and_show_runs, run_every=_choose_poll_interval(statuses))
    fragment(statuses, selected_name, _get_shared_state(statuses))


def _choose_poll_interval(statuses: dict[str, RunStatus]) -> float | None:
    if not any(status.live or status.is_external for status in statuses.values()):
        return None
    if not classroom.is_guest():
        return POLL_INTERVAL_SECONDS
    is_training = any(
        status.state == "training" and ownership.can_modify_run(status.run.directory)
        for status in statuses.values()
    )
    return TRAINING_GUEST_POLL_SECONDS if is_training else IDLE_GUEST_POLL_SECONDS


def _get_shared_state(statuses: dict[str, RunStatus]) -> list[object]:
    """Return the values that are also shown outside the fragment, whose change needs a full rerun."""
    states = [status.state for status in statuses.values()]
    return [states, [status.next_rates for status in statuses.values()], probe.PROBE.get_values()]


def _poll_and_show_runs(
    initial_statuses: dict[str, RunStatus], selected_name: str, initial_shared_state: list[object]
) -> None:
    run, error_message = initial_statuses[selected_name].run, None
    try:
        gallery_data.load_validation_images(run)
        request = probe.build_request(run)
    except AglError as error:
        request, error_message = None, str(error)
    try:
        statuses, trial = get_run_statuses(
            {name: status.run.directory for name, status in initial_statuses.items()}, request
        )
    except AglError as error:
        return show_error(str(error))
    if _get_shared_state(statuses) != initial_shared_state:
        st.rerun()

    status = statuses[selected_name]
    if request and not status.live:
        try:
            trial = TRACE_EXECUTOR.submit(probe.trace_latest_snapshot, status.run, request).result()
        except AglError as error:
            error_message = str(error)
    panels = [probe.build_panel(status.run, trial)] if trial else []
    show_probe(_render_progress(statuses, selected_name, panels), panels, attend=probe.set_attended_class)
    if error_message:
        show_error(error_message)
    if request:
        try:
            history.show_timeline(selected_name, status.run)
            history.show_confusions(status)
        except AglError as error:
            if not status.live:  # A live run may just have replaced its latest snapshot.
                show_error(str(error))


def _render_progress(statuses: dict[str, RunStatus], selected_name: str, panels: list[Panel]) -> str:
    cards = build_run_cards(statuses)
    configurations = {
        (status.run.record.data, status.run.record.settings.network) for status in statuses.values()
    }
    return TEMPLATES.get_template("progress.html.j2").render(
        cards=cards,
        selected_card=next(card for card in cards if card.name == selected_name),
        has_mixed_configurations=len(configurations) > 1,
        charts=build_charts(statuses, selected_name),
        panels=panels,
    )
