"""The buttons that start, pause, step, resume and stop runs, and the sliders for their rates."""

from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from typing import Any

import streamlit as st

from agl_core.config.types import MAX_EPOCHS
from agl_core.training.record import FAILURE_STATUSES
from pages.components.bound_widgets import bind_widget
from pages.services import classroom, ownership, quotas
from pages.views.train import run_commands
from pages.views.train.run_form import TrainingRequest
from pages.views.train.run_selector import SELECTED_RUN_KEY
from pages.views.train.run_status import RunStatus, get_run_titles

RATE_OPTIONS = [digit / 10**exponent for exponent in range(6, -2, -1) for digit in (1, 2, 5)]
# The slider option for a weight rate of None, which equals the attention rate.
SAME_RATE_OPTION = "same"


def show_run_controls(
    request: TrainingRequest | None, statuses: dict[str, RunStatus], selected_name: str | None
) -> None:
    with st.container(horizontal=True, gap="xsmall", vertical_alignment="center", key="run_controls"):
        st.button(
            "Start new" if statuses else "Start",
            type="secondary" if statuses else "primary",
            disabled=request is None,
            help=None if request else "Choose a rule, and data that is here.",
            on_click=run_commands.start_runs,
            args=(request,),
        )
        if selected_name:
            _show_open_run_controls(statuses, selected_name)


def _show_open_run_controls(statuses: dict[str, RunStatus], selected_name: str) -> None:
    selected_status, titles = statuses[selected_name], get_run_titles(statuses)
    own_statuses = {
        name: status for name, status in statuses.items() if ownership.can_modify_run(status.run.directory)
    }

    def list_directories(*states: str) -> list[Path]:
        return [status.run.directory for status in own_statuses.values() if status.state in states]

    live, paused = list_directories("training", "queued"), list_directories("paused")
    # A failed run is resumed only while it is the selected one.
    failed = [path for path in list_directories(*FAILURE_STATUSES) if path == selected_status.run.directory]
    resumable = dict.fromkeys(paused + list_directories("stopped") + failed)
    finished = [status for status in own_statuses.values() if status.state == "finished"]
    if live:
        _show_button("Pause", partial(run_commands.close_runs, status="paused"), live, is_primary=True)
    elif resumable or not finished:
        _show_button("Resume", run_commands.resume_runs, resumable, is_primary=True)
    else:
        _show_button("Train as long again", run_commands.resume_runs, _double_epochs(finished))
    _show_button("Step one batch", run_commands.step_runs, live + paused)
    _show_button("Stop", partial(run_commands.close_runs, status="stopped"), live + paused)
    with st.popover("Rates", disabled=selected_status.run.directory not in live + paused + failed):
        _show_rate_sliders(selected_status, titles[selected_name])
    if len(statuses) > 1:
        st.caption("Look inside", width="content")
        st.segmented_control(
            "Look inside",
            list(statuses),
            format_func=titles.__getitem__,
            key=SELECTED_RUN_KEY,
            required=True,
            label_visibility="collapsed",
            persist_state="session",
        )
    if read_only_statuses := [status for name, status in statuses.items() if name not in own_statuses]:
        verb = "trains" if any(status.live for status in read_only_statuses) else "owns"
        st.caption(f"Another browser {verb} this: you can only watch.", width="content")


def _show_button(
    label: str, command: Callable[[Any], None], directories: Collection[Path], is_primary: bool = False
) -> None:
    st.button(
        label,
        type="primary" if is_primary else "secondary",
        disabled=not directories,
        on_click=command,
        args=(directories,),
    )


def _double_epochs(statuses: list[RunStatus]) -> dict[Path, int]:
    """Return twice each run's epochs, up to the visitor's limit. Runs at that limit are omitted."""
    max_epochs = quotas.MAX_GUEST_SETTINGS["epochs"] if classroom.is_guest() else MAX_EPOCHS
    return {
        status.run.directory: min(2 * epochs, max_epochs)
        for status in statuses
        if (epochs := status.run.record.settings.epochs) < max_epochs
    }


def _show_rate_sliders(status: RunStatus, title: str) -> None:
    record, rates, directory = status.run.record, status.next_rates, status.run.directory
    uses_attention = record.settings.rule_spec.uses_attention
    # Every rate that the run has used stays an option, so that a change can be reverted.
    used_rates = {record.settings.attention_rate, record.settings.weight_rate}
    for change in (*record.changes, rates):
        used_rates |= {change.attention_rate, change.weight_rate}
    rate_options: list[float | str] = [
        *sorted(rate for rate in {*RATE_OPTIONS, *used_rates} if rate is not None)
    ]
    sliders = {
        "attention_rate": (f"{'Attention rate' if uses_attention else 'Rate'} of {title}", rate_options)
    }
    if uses_attention or rates.weight_rate is not None:
        sliders["weight_rate"] = ("Weight rate", [SAME_RATE_OPTION, *rate_options])
    for name, (label, options) in sliders.items():
        value = SAME_RATE_OPTION if getattr(rates, name) is None else getattr(rates, name)
        st.select_slider(
            label,
            options,
            value,
            format_func=lambda option: option if option == SAME_RATE_OPTION else f"{option:g}",
            width=420,
            **bind_widget(f"{name} of {directory}", value, partial(_apply_rate_option, directory, name)),
        )
    st.caption("A change takes effect at once, and is recorded with the run.")


def _apply_rate_option(directory: Path, name: str, option: float | str) -> None:
    run_commands.change_rate(directory, name, None if option == SAME_RATE_OPTION else float(option))
