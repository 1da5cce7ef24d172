"""Displays error messages."""

from collections.abc import Iterator
from contextlib import contextmanager
from html import escape

import streamlit as st

import agl_core as agl


def show_error(message: str) -> None:
    """Display `message` as plain text."""
    # st.error would interpret a value quoted from the URL as Markdown.
    st.html(f'<p class="agl-error" role="alert">{escape(message)}</p>')


@contextmanager
def collect_errors() -> Iterator[None]:
    """Catch an AglError, and queue its message in the session state for the page to display."""
    try:
        yield
    except agl.AglError as error:
        st.session_state.setdefault("errors_to_show", []).append(str(error))
