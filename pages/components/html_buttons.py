"""A component that displays HTML and calls Python functions when its buttons are clicked."""

from collections.abc import Callable
from functools import partial

import streamlit as st

from agl_core.rendering.templates import read_asset

_mount_buttons = st.components.v2.component(
    "agl_buttons",
    css="".join(map(read_asset, ("gallery.css", "history.css", "game.css", "lessons.css"))),
    js=read_asset("buttons.js"),
)


def show_buttons(key: str, html: str, pressed: dict[str, str], **handlers: Callable[[str], object]) -> None:
    """Display `html`. A click on a button calls `handlers[button.name]` with the button's `value`.

    `pressed` maps a button name to the value of the button that gets `aria-pressed`.
    """

    def handle_click(name: str) -> None:
        handlers[name](st.session_state[key][name])

    callbacks = {f"on_{name}_change": partial(handle_click, name) for name in handlers}
    _mount_buttons(key=key, data={"html": html, "pressed": pressed}, **callbacks)  # type: ignore[arg-type]
