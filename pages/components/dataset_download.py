"""The download button and progress bar for a dataset job."""

from functools import partial

import streamlit as st

from agl_core.data.api import load_or_import
from agl_core.data.importing import ImportResult
from agl_core.data.registry import get_dataset_title, is_available_locally
from pages.services.dataset_jobs import DatasetJob

_PENDING_JOB_KEY = "pending_dataset_job"

# The latest download of each standard dataset, which all sessions share.
_downloads: dict[str, DatasetJob] = {}


def set_pending_job(job: DatasetJob) -> None:
    """Make `job` the one whose progress and result this session receives."""
    st.session_state[_PENDING_JOB_KEY] = job


def has_pending_job() -> bool:
    return _PENDING_JOB_KEY in st.session_state


def pop_job_result() -> ImportResult | None:
    """If the session's job has ended, remove it and return its result or raise its error."""
    if has_pending_job() and st.session_state[_PENDING_JOB_KEY].future.done():
        result: ImportResult = st.session_state.pop(_PENDING_JOB_KEY).future.result()
        return result
    return None


def show_download(name: str, primary: bool = False) -> None:
    """Show the pending job's progress, or else a download button if dataset `name` is not on disk."""
    if name in _downloads and not _downloads[name].future.done():
        st.session_state.setdefault(_PENDING_JOB_KEY, _downloads[name])
    if has_pending_job():
        _show_progress()
    elif not is_available_locally(name):
        st.button(
            f"Download {get_dataset_title(name)}",
            on_click=_start_download,
            args=(name,),
            type="primary" if primary else "secondary",
            width="stretch",
        )


@st.fragment(run_every=0.3)
def _show_progress() -> None:
    job = st.session_state.get(_PENDING_JOB_KEY)
    if job is None or job.future.done():
        st.rerun()
    st.progress(job.completed_fraction, f"{job.title}: {job.completed_fraction:.0%}")


def _start_download(name: str) -> None:
    if name not in _downloads or _downloads[name].future.done():
        _downloads[name] = DatasetJob(f"Downloading {get_dataset_title(name)}", partial(load_or_import, name))
    set_pending_job(_downloads[name])
