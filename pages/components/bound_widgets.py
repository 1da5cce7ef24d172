"""Binds a widget to a value that the server owns, so that only a user's edit changes that value."""

from collections.abc import Callable
from typing import Any

import streamlit as st

REVISION_SEPARATOR = "--"


def bind_widget(name: str, value: object, on_edit: Callable[[Any], None]) -> dict[str, Any]:
    """Return the `key` and `on_change` for a widget that is also given `value` as its default.

    A browser keeps the value of a widget that is out of view, such as in a closed popover, and sends it back
    as if it were an edit. So whenever `value` changes by other means, the widget gets a new key.
    """
    widgets: dict[str, tuple[int, object]] = st.session_state.setdefault("bound_widgets", {})
    revision, shown_value = widgets.get(name, (0, value))
    if shown_value != value:
        revision += 1
    widgets[name] = revision, value
    key = f"{name}{REVISION_SEPARATOR}{revision}"

    def handle_edit() -> None:
        edited_value = st.session_state[key]
        widgets[name] = revision, edited_value
        on_edit(edited_value)

    return {"key": key, "on_change": handle_edit}
