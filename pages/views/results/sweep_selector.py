"""Selects the sweep to show: a shipped one, an uploaded one, or a directory on this machine."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import streamlit as st
from pydantic import field_validator

from agl_core.config.base import Settings
from agl_core.paths import parse_typed_path
from agl_core.sweeps.reading import open_sweep
from agl_core.sweeps.record import MAX_SWEEP_BYTES, SHIPPED_RESULTS_DIRECTORY, SWEEP_FILE, Sweep
from agl_core.sweeps.study import list_shipped_studies
from agl_core.sweeps.summary import CurveMetric
from pages.components.query_state import QueryState
from pages.services import classroom, visitor_state

CUSTOM_SWEEP = "own"
# The visitor state that holds the user's sweep: a Path, an upload as (content, file name), or None.
SOURCE_KEY = "own_sweep"


@cache
def load_shipped_sweeps() -> dict[str, Sweep]:
    names = [name for name in list_shipped_studies() if (SHIPPED_RESULTS_DIRECTORY / name).exists()]
    return {name: open_sweep(SHIPPED_RESULTS_DIRECTORY / name) for name in names}


class ResultsView(Settings):
    """The page's URL parameters."""

    sweep: str = "figure-7"
    measure: CurveMetric = "accuracy"

    @field_validator("sweep")
    @classmethod
    def _validate_sweep_name(cls, sweep: str) -> str:
        if sweep not in (names := [*load_shipped_sweeps(), CUSTOM_SWEEP]):
            raise ValueError(f"it should be one of {', '.join(names)}")
        return sweep


VIEW = QueryState(ResultsView, "results_")


def get_link_values() -> dict[str, str]:
    return VIEW.to_query() | {"sweep": VIEW.get_current().sweep}


def show_sweep_selector() -> Callable[[], Sweep | None]:
    """Return a function that loads the selected sweep, so that its errors are raised outside the sidebar."""
    titles = {name: sweep.heading.title for name, sweep in load_shipped_sweeps().items()}
    titles[CUSTOM_SWEEP] = "Your own sweep"
    name = st.radio("Sweep", list(titles), format_func=titles.__getitem__, **VIEW.get_widget_options("sweep"))
    if name != CUSTOM_SWEEP:
        return partial(load_shipped_sweeps().get, name)
    return _show_source_inputs()


def _show_source_inputs() -> Callable[[], Sweep | None]:
    st.file_uploader(
        f"Its {SWEEP_FILE}",
        "json",
        key="sweep_file",
        max_upload_size=classroom.get_upload_limit_mb(MAX_SWEEP_BYTES // 2**20),
        on_change=_handle_upload,
    )
    if not classroom.is_guest():
        st.text_input(
            "Or its folder on this machine",
            key="sweep_path",
            persist_state="session",
            on_change=_handle_path_change,
        )
    source = visitor_state.get_value(SOURCE_KEY)
    if isinstance(source, Path):
        if not st.session_state.get("sweep_path"):
            st.text(f"Showing {source}")
        st.button("Read it again", width="stretch", help="For a sweep that is still running.")
        return partial(open_sweep, source)
    if source and not st.session_state["sweep_file"]:
        st.text(f"Showing {source[1]}")
    return partial(Sweep.parse, *source) if source else lambda: None


def _handle_upload() -> None:
    upload = st.session_state["sweep_file"]
    if upload:
        visitor_state.set_value(SOURCE_KEY, (upload.getvalue(), Path(upload.name)), upload.size)
    else:
        _handle_path_change()


def _handle_path_change() -> None:
    text = st.session_state.get("sweep_path", "").strip()
    visitor_state.set_value(SOURCE_KEY, parse_typed_path(text) if text else None)
