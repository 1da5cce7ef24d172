"""Builds Streamlit's pages from `page_registry.PAGE_SPECS`, and shows the links between them."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from agl_core.paths import APP_DIRECTORY
from agl_core.utils.devices import describe_device
from pages.components.errors import show_error
from pages.components.hidden_controls import hide_controls
from pages.components.page_registry import DEFAULT_PAGE, PAGE_SPECS
from pages.components.share_dialog import GetLinkValues, show_share_button
from pages.services.classroom import has_outdated_key
from pages.services.devices import get_training_device, get_viewing_device

OTHER_PAGES = tuple(name for name in PAGE_SPECS if name != DEFAULT_PAGE)


def build_pages() -> dict[str, Any]:
    """Return the `st.Page` objects for `st.navigation`. Each registered page is under its own name."""
    scripts = {name: APP_DIRECTORY / "pages" / f"{name}.py" for name in PAGE_SPECS}
    return {
        DEFAULT_PAGE: st.Page(
            scripts[DEFAULT_PAGE], title=PAGE_SPECS[DEFAULT_PAGE].title, url_path="home", default=True
        ),
        **{name: st.Page(scripts[name], title=PAGE_SPECS[name].title) for name in OTHER_PAGES},
        # Streamlit serves its default page only at /, so the path /trial needs a second entry.
        "default_page_by_name": st.Page(scripts[DEFAULT_PAGE], title="One trial"),
    }


def show_navigation(
    page: str, get_link_values: GetLinkValues, show_exports: Callable[[str], None] | None = None
) -> None:
    """Show the page links and the Share button on `page`, and apply the URL's `hide` parameter.

    `get_link_values` returns the page's query parameters. `show_exports` adds widgets to the Share dialog.
    """
    hide_controls(page)
    if has_outdated_key():
        show_error("You are a guest now: the teacher's key has changed. Open the link that the app printed.")
    pages = build_pages()
    with st.sidebar, st.container(horizontal=True, gap=None, vertical_alignment="center", key="navigation"):
        for name in PAGE_SPECS:
            # A link to the current page would clear its query.
            st.page_link(pages[name], disabled=name == page)
        show_share_button(page, get_link_values, show_exports)


def show_device() -> None:
    """Show which devices compute traces and train."""
    viewing, training = describe_device(get_viewing_device()), describe_device(get_training_device())
    st.caption(f"Computing on {viewing}" + (f", and training on {training}" if training != viewing else ""))
