"""The drawing pad, and the upload widgets for an image and a network."""

from contextlib import suppress

import streamlit as st

import agl_core as agl
from agl_core.data.strokes import COORDINATE_ALPHABET, MAX_STROKES_LENGTH
from agl_core.rendering import encoding
from agl_core.rendering.templates import read_asset
from pages.components.errors import show_error
from pages.services import classroom, gallery_data, ownership, visitor_state
from pages.services.identity import get_visitor_id
from pages.services.network_uploads import MAX_NETWORK_MB, store_uploaded_network
from pages.services.trial_input import TrialInput
from pages.views.trial import state
from pages.views.trial.default_sample import choose_default_sample
from pages.views.trial.state import VIEW, TrialView
from pages.views.trial.trial_image import UPLOADED_IMAGE_KEY, UploadedImage

MAX_IMAGE_MB = 100

_mount_pad = st.components.v2.component(
    "agl_pad", html=read_asset("pad.html"), css=read_asset("pad.css"), js=read_asset("pad.js")
)


def show_image_input(network: agl.Network, view: TrialView, trial_input: TrialInput | None) -> None:
    """Show the drawing pad, a preview of `trial_input`, the image uploader and the label selector."""
    _mount_pad(
        key="pad",
        data={
            "strokes": view.drawing if network.reads_digits else None,
            "preview": trial_input and encoding.encode_image(trial_input.image),
            "alphabet": COORDINATE_ALPHABET,
            "maxLength": MAX_STROKES_LENGTH,
        },
        on_strokes_change=_store_drawing,
    )
    st.file_uploader(
        "Or a picture of one digit" if network.reads_digits else "A photo",
        key="own_file",
        max_upload_size=classroom.get_upload_limit_mb(MAX_IMAGE_MB),
        on_change=_store_image,
    )
    # Streamlit clears an uploader that was not rendered, so the stored upload needs its own controls.
    if (upload := visitor_state.get_value(UPLOADED_IMAGE_KEY)) and not st.session_state["own_file"]:
        st.text(upload.name)
        st.button("Remove it", on_click=_store_image)
    st.selectbox(
        "What it shows",
        network.classes,
        index=None,
        placeholder="Not said",
        help="This decides the reward. The network never sees it.",
        **VIEW.get_widget_options("shows"),
    )


def show_network_upload() -> None:
    """Show the network uploader, except to guests: a network can require unbounded computation."""
    if classroom.is_guest():
        return
    with st.expander("Your own network"):
        st.file_uploader(
            "A file from `agl.save`",
            key="network_file",
            max_upload_size=classroom.get_upload_limit_mb(MAX_NETWORK_MB),
            on_change=_store_network,
        )
        if message := st.session_state.pop("network_upload_error", None):
            show_error(message)


def _store_drawing() -> None:
    replaces_upload = not st.session_state["drawing"] and visitor_state.get_value(UPLOADED_IMAGE_KEY)
    with suppress(agl.AglError):
        VIEW.set(
            drawing=TrialView.validate_values(drawing=st.session_state["pad"]["strokes"]["text"]).drawing
        )
    if replaces_upload or not st.session_state["drawing"]:
        VIEW.set(shows=None)


def _store_image() -> None:
    file = st.session_state["own_file"]
    upload = file and UploadedImage(file.name, file.getvalue())
    visitor_state.set_value(UPLOADED_IMAGE_KEY, upload, file.size if file else 0)
    VIEW.set(shows=None)
    if file:
        VIEW.set(drawing="")


def _store_network() -> None:
    if not (file := st.session_state["network_file"]):
        return
    try:
        path = store_uploaded_network(file.getvalue(), file.name)
        ownership.claim_file(path, get_visitor_id())
        sample = choose_default_sample(path.name) if gallery_data.has_gallery(path.name) else state.OWN_IMAGE
        st.session_state.update(network=path.name, sample=sample, gallery_page=0)
    except agl.AglError as error:
        st.session_state["network_upload_error"] = str(error)
