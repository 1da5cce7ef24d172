"""Selects, downloads or imports the dataset to train on."""

from pathlib import Path

import streamlit as st

from agl_core.data import registry
from agl_core.data.dataset import describe_dataset
from agl_core.data.file_sources import Source
from agl_core.data.importing import ImportResult, import_images
from agl_core.paths import parse_typed_path
from agl_core.utils.progress import ProgressCallback
from pages.components import dataset_download
from pages.components.bound_widgets import bind_widget
from pages.components.errors import collect_errors
from pages.services import classroom, identity, ownership, quotas
from pages.services.dataset_jobs import DatasetJob
from pages.views.train.state import FORM

MAX_UPLOAD_MB = 1000


def show_dataset_selector() -> str | None:
    """Show the selector, and return the selected dataset's name, or None if it is not available locally."""
    with collect_errors():
        if imported := dataset_download.pop_job_result():
            FORM.set(data=imported.data.name)
            st.session_state["imported_name"] = imported.data.name
            st.session_state["ignored_files_message"] = imported.ignored_message
    name: str = st.selectbox(
        "Data",
        ownership.list_visible_datasets(),
        format_func=registry.get_dataset_title,
        **FORM.get_widget_options("data"),
    )
    dataset_download.show_download(name)
    if is_available := registry.is_available_locally(name):
        with collect_errors():
            st.caption(describe_dataset(registry.read_dataset_header(name)))
    if ignored_files_message := st.session_state.pop("ignored_files_message", None):
        st.text(ignored_files_message)
    with st.popover(
        "Your own pictures", width="stretch", disabled=dataset_download.has_pending_job(), key="own_data"
    ):
        st.caption("A subfolder for each class, with or without `train` and `test` folders above them.")
        st.toggle(
            "Handwriting",
            key="handwriting",
            help="Crop and centre each picture's ink, as in MNIST. It applies to the chosen import too.",
            on_change=_repeat_import,
        )
        st.file_uploader(
            "A zip",
            "zip",
            key="upload",
            max_upload_size=classroom.get_upload_limit_mb(MAX_UPLOAD_MB),
            on_change=_import_upload,
        )
        if not classroom.is_guest():
            st.text_input("Or a folder or zip on this machine", **bind_widget("data_path", "", _import_path))
    return name if is_available else None


def _start_import(source: Source) -> None:
    # Read here, since the job's thread has no access to the session.
    owner, is_guest = identity.get_visitor_id(), classroom.is_guest()
    handwriting = st.session_state["handwriting"]

    def import_and_claim(progress: ProgressCallback) -> ImportResult:
        limited_progress = quotas.limit_import(progress) if is_guest else progress
        imported = import_images(source, progress=limited_progress, handwriting=handwriting)
        ownership.claim_file(registry.get_dataset_path(imported.data.name), owner)
        return imported

    with collect_errors():
        quotas.validate_storage()
        st.session_state.update(imported_source=source, imported_name=None)
        dataset_download.set_pending_job(DatasetJob("Reading pictures", import_and_claim))


def _import_upload() -> None:
    if upload := st.session_state["upload"]:
        _start_import(upload)
    elif not isinstance(st.session_state.get("imported_source"), Path):
        st.session_state["imported_source"] = None


def _import_path(text: str) -> None:
    if text.strip():
        _start_import(parse_typed_path(text))


def _repeat_import() -> None:
    """Import the last source again, if its import failed or its dataset is still selected."""
    source = st.session_state.get("imported_source")
    if source and st.session_state["imported_name"] in (None, FORM.get_values()["data"]):
        _start_import(source)
