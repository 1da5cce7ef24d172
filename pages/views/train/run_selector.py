"""The runs that a visitor has open. Their names are in the URL, so that they survive a reload."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import streamlit as st

from agl_core.config.rules import RULE_SPECS
from agl_core.live.scheduler import TrainingScheduler
from agl_core.paths import get_runs_directory, parse_typed_path
from agl_core.training.run_registry import register_run
from pages.components.errors import collect_errors
from pages.services import classroom, network_references, ownership
from pages.views.train.run_status import TRAINING_WORKER, RunStatus, get_run_statuses

# One run for every rule must fit, or some runs of a group would train without being shown.
MAX_OPEN_RUNS = len(RULE_SPECS)
# Widget keys: the names of the open runs, and that of the selected one.
OPEN_RUNS_KEY, SELECTED_RUN_KEY = "runs", "watched"


@dataclass
class LastStart:
    """The result of the last click on Start.

    The next click can abort a callback at any access to the session state, so Start mutates this object.
    """

    unopened_names: list[str] = field(default_factory=list)
    time: float = -math.inf


def get_last_start() -> LastStart:
    last_start: LastStart = st.session_state.setdefault("last_start", LastStart())
    return last_start


def get_open_run_names() -> list[str]:
    """Return the names of the runs that were just started, or else of those that are open."""
    return get_last_start().unopened_names or st.session_state[OPEN_RUNS_KEY]


def load_open_runs() -> dict[str, RunStatus]:
    """Return the open runs by name. On a first visit, they are the URL's or else the visitor's live runs."""
    TRAINING_WORKER.start()
    if OPEN_RUNS_KEY not in st.session_state:
        names = st.query_params.get_all("run") or list_own_live_runs()
        st.session_state[OPEN_RUNS_KEY] = list(dict.fromkeys(names))
        st.session_state[SELECTED_RUN_KEY] = st.query_params.get("watched")
    if (last_start := get_last_start()).unopened_names:
        st.session_state[OPEN_RUNS_KEY], last_start.unopened_names = last_start.unopened_names, []
    statuses: dict[str, RunStatus] = {}
    for name in st.session_state[OPEN_RUNS_KEY][:MAX_OPEN_RUNS]:
        with collect_errors():
            statuses |= get_run_statuses({name: ownership.find_visible_run(name)})[0]
    st.session_state[OPEN_RUNS_KEY] = list(statuses)
    return statuses


def resolve_selected_run(statuses: dict[str, RunStatus]) -> str | None:
    """Return the name of the run that the probe, timeline and rates refer to. It defaults to the first."""
    if st.session_state.get(SELECTED_RUN_KEY) not in statuses:
        st.session_state[SELECTED_RUN_KEY] = next(iter(statuses), None)
    name: str | None = st.session_state[SELECTED_RUN_KEY]
    return name


def get_link_values() -> dict[str, object]:
    names, selected_name = get_open_run_names(), st.session_state.get(SELECTED_RUN_KEY)
    return ({"run": names} if names else {}) | (
        {"watched": selected_name} if selected_name in names[1:] else {}
    )


def list_own_live_runs() -> dict[str, Path]:
    """Return the directories, by name, of the visitor's runs that are in the training queue."""
    live_directories = []
    if TRAINING_WORKER.may_be_training:
        with collect_errors():
            live_directories = TRAINING_WORKER.call(TrainingScheduler.list_live_directories)
    own_runs = ownership.list_own_runs() if live_directories else {}
    return {name: directory for name, directory in own_runs.items() if directory in live_directories}


def show_unopened_runs(statuses: dict[str, RunStatus]) -> None:
    """Offer to open the visitor's other live runs, since Pause and Stop act only on open runs."""
    live_names = list(list_own_live_runs())
    if unopened_count := len({*live_names} - statuses.keys()):
        names = list(dict.fromkeys([*live_names, *statuses]))[:MAX_OPEN_RUNS]
        label = "1 other run of yours is training: open it"
        if unopened_count > 1:
            label = f"{unopened_count} other runs of yours are training: open them"
        st.button(label, type="tertiary", on_click=lambda: st.session_state.update({OPEN_RUNS_KEY: names}))


def show_run_selector() -> None:
    st.multiselect(
        "Open runs",
        list(dict.fromkeys([*ownership.list_visible_runs(), *st.session_state[OPEN_RUNS_KEY]])),
        format_func=network_references.format_run_label,
        key=OPEN_RUNS_KEY,
        max_selections=MAX_OPEN_RUNS,
        placeholder="Choose runs to see or compare",
        persist_state="session",
    )
    if not classroom.is_guest():
        st.text_input(
            "Open a run from elsewhere", key="run_path", placeholder="Its folder", on_change=_open_typed_path
        )
        st.text(f"Runs are kept in {get_runs_directory()}")


def _open_typed_path() -> None:
    if text := st.session_state["run_path"].strip():
        with collect_errors():
            name = register_run(parse_typed_path(text))
            names = [*(other for other in st.session_state[OPEN_RUNS_KEY] if other != name), name]
            st.session_state.update(
                {OPEN_RUNS_KEY: names[-MAX_OPEN_RUNS:], SELECTED_RUN_KEY: name, "run_path": ""}
            )
