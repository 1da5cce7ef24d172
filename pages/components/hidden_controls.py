"""Hides the controls that the URL's `hide` parameter names. It uses CSS, and is not access control."""

import reprlib

import streamlit as st

from agl_core import AglError
from pages.components.bound_widgets import REVISION_SEPARATOR
from pages.components.errors import show_error
from pages.components.page_registry import PAGE_SPECS, ControlSpec

HIDE_PARAMETER = "hide"
ALL_CONTROLS = "all"
# The controls that every page has, in addition to those in its `PageSpec`.
GLOBAL_CONTROLS = {
    "pages": ControlSpec("Other pages", ["navigation"]),
    ALL_CONTROLS: ControlSpec("The whole sidebar", []),
}

_CURRENT_PAGE_KEY, _HIDDEN_CONTROLS_KEY = "current_page", "hidden_controls"


def _get_controls(page: str) -> dict[str, ControlSpec]:
    return PAGE_SPECS[page].controls | GLOBAL_CONTROLS


def get_control_labels(page: str) -> dict[str, str]:
    """Return the label of each control that can be hidden on `page`, by name."""
    return {name: control.label for name, control in _get_controls(page).items()}


def parse_hide_parameter(text: str, page: str) -> list[tuple[str, str]]:
    """Return the (page, control) pairs that `text`, the `hide` parameter of a link to `page`, hides.

    A name means `page`'s control if it has one, and otherwise any page's. `train.network` names its page.
    Raises AglError for an unknown name.
    """
    pairs = []
    for item in filter(None, map(str.strip, text.split(","))):
        qualifier, _, name = item.rpartition(".")
        matching_pages = [
            other for other in PAGE_SPECS if name in _get_controls(other) and qualifier in ("", other)
        ]
        if not matching_pages:
            choices = ", ".join(_get_controls(page))
            raise AglError(f"hide cannot be {reprlib.repr(item)}: choose from {choices}.")
        is_local = page in matching_pages and name not in GLOBAL_CONTROLS
        pairs += [(other, name) for other in ([page] if is_local else matching_pages)]
    return pairs


def is_hidden_by_name(name: str) -> bool:
    """Return whether the `hide` parameter lists the current page's control `name`."""
    return (st.session_state.get(_CURRENT_PAGE_KEY), name) in st.session_state.get(_HIDDEN_CONTROLS_KEY, [])


def is_hidden(name: str) -> bool:
    """Return whether the current page's control `name` is hidden, by name or with the whole sidebar."""
    return is_hidden_by_name(name) or is_hidden_by_name(ALL_CONTROLS)


def get_link_values() -> dict[str, str]:
    """Return the `hide` parameter for a link to the current page, or {} if nothing is hidden."""
    names = dict.fromkeys(
        name if name in GLOBAL_CONTROLS or page == st.session_state[_CURRENT_PAGE_KEY] else f"{page}.{name}"
        for page, name in st.session_state.get(_HIDDEN_CONTROLS_KEY, [])
    )
    return {HIDE_PARAMETER: ",".join(names)} if names else {}


def hide_controls(page: str) -> None:
    """Emit the CSS that hides `page`'s controls. The session's first URL decides which are hidden."""
    st.session_state[_CURRENT_PAGE_KEY] = page
    if _HIDDEN_CONTROLS_KEY not in st.session_state:
        pairs = []
        # Parse each item separately, so that an invalid one does not discard the others.
        for item in st.query_params.get(HIDE_PARAMETER, "").split(","):
            try:
                pairs += parse_hide_parameter(item, page)
            except AglError as error:
                show_error(f"In this link: {error}")
        st.session_state[_HIDDEN_CONTROLS_KEY] = pairs
    selectors = [
        f':is(.st-key-{key}, [class*="st-key-{key}{REVISION_SEPARATOR}"])'
        for name, control in _get_controls(page).items()
        if is_hidden_by_name(name)
        for key in control.widget_keys
    ]
    # Streamlit wraps each container in an element that would otherwise leave a gap.
    selectors += [f'[data-testid="stLayoutWrapper"]:has(> {selector})' for selector in selectors]
    if is_hidden_by_name(ALL_CONTROLS):
        selectors += ['[data-testid="stSidebar"]', '[data-testid="stExpandSidebarButton"]']
    if selectors:
        st.html(f"<style>{', '.join(selectors)} {{ display: none; }}</style>")
