"""The Share button: a link to the view, its QR code, and the page's exports."""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import segno
import streamlit as st

from agl_core.rendering.templates import TEMPLATES
from pages.components import hidden_controls, query_state
from pages.components.html_buttons import show_buttons
from pages.services import classroom

# A longer link makes a QR code too dense to scan from the back of a classroom.
MAX_QR_LINK_LENGTH = 600

GetLinkValues = Callable[[], Mapping[str, Any]]


def show_share_button(
    page: str, get_link_values: GetLinkValues, show_exports: Callable[[str], None] | None
) -> None:
    """Show the button, and its dialog after a click. `show_exports` receives the browser's query string."""
    # buttons.js sends the browser's URL as this button's value, since only the browser knows the iteration.
    button = '<button name="url" class="share">Share</button>'
    show_buttons("share", button, {}, url=lambda url: st.session_state.update(url_to_share=url))
    if url := st.session_state.pop("url_to_share", None):
        _show_dialog(
            _update_query(url, query_state.add_global_parameters(get_link_values())), page, show_exports
        )


def _update_query(url: str, values: Mapping[str, Any]) -> str:
    """Return the browser's `url` with the server's `values`, which are newer while a view is computed."""
    parts, query = urlsplit(url), urlencode(values, doseq=True)
    pairs = parse_qsl(parts.query, keep_blank_values=True)
    is_current = query == urlencode([pair for pair in pairs if pair[0] not in query_state.PLAYER_PARAMETERS])
    # The selected neuron and the flipped reward apply only to the trial that they were chosen in.
    player_names = query_state.PLAYER_PARAMETERS if is_current else ("t",)
    player_pairs = [pair for pair in pairs if pair[0] in player_names]
    return parts._replace(query="&".join(filter(None, [query, urlencode(player_pairs)]))).geturl()


def _set_hide_parameter(url: str, names: list[str]) -> str:
    parts = urlsplit(url)
    pairs = [
        pair
        for pair in parse_qsl(parts.query, keep_blank_values=True)
        if pair[0] != hidden_controls.HIDE_PARAMETER
    ]
    if names:
        pairs.append((hidden_controls.HIDE_PARAMETER, ",".join(names)))
    return parts._replace(query=urlencode(pairs, safe=",:")).geturl()


@st.dialog("Share this view", width="medium")
def _show_dialog(url: str, page: str, show_exports: Callable[[str], None] | None) -> None:
    link_container, labels = st.container(), hidden_controls.get_control_labels(page)
    hidden_names = st.pills(
        "Controls to hide from whoever opens the link",
        list(labels),
        default=[name for name in labels if hidden_controls.is_hidden_by_name(name)],
        format_func=labels.__getitem__,
        selection_mode="multi",
    )
    link = _set_hide_parameter(url, hidden_names)
    has_qr_code = classroom.is_classroom_mode() and len(link) <= MAX_QR_LINK_LENGTH
    qr_code = segno.make_qr(link).png_data_uri(light="white") if has_qr_code else None
    link_container.html(
        TEMPLATES.get_template("share.html.j2").render(
            link=link, qr_code=qr_code, in_room=classroom.is_classroom_mode()
        )
    )
    if show_exports:
        show_exports(urlsplit(url).query)
