"""The Look page's sidebar: the world, the scene and the agent's settings."""

import streamlit as st

from agl_core.active_inference import lines_model
from agl_core.config.active_inference import LookSettings
from agl_core.data.digits import DIGIT_COUNT, load_digit_bytes
from agl_core.rendering.templates import TEMPLATES
from pages.components.gallery import GalleryEntry, render_gallery
from pages.components.html_buttons import show_buttons
from pages.services import classroom
from pages.views.look.state import VIEW, LookView

SETTING_SPECS = LookSettings.describe_settings()
WORLD_LABELS = {"lines": "Lines", "digits": "Digits"}
MODE_LABELS = {"watch": "Watch it", "play": "Play against it"}
BELIEF_LABELS = {
    "exact": "Exact",
    "particles": "Sequential Monte Carlo",
    "amortised": "Amortised network",
    "variational": "Variational (slow)",
}
DISCOUNTS = (0.85, 0.9, 0.95, 0.98, 0.99, 1.0)
# The digits are sorted by label, so this stride cycles through the labels.
DIGIT_STRIDE = DIGIT_COUNT // 10 + 1


def show_controls() -> None:
    """Show the widgets that edit `VIEW`."""
    for name, labels in (("world", WORLD_LABELS), ("mode", MODE_LABELS)):
        st.segmented_control(
            name.capitalize(),
            list(labels),
            format_func=labels.__getitem__,
            **VIEW.get_widget_options(name),
            required=True,
            width="stretch",
            label_visibility="collapsed",
            on_change=_apply_world_defaults if name == "world" else None,
        )
    view = VIEW.get_current()
    if view.mode == "watch":
        with st.container(key="scenes"):
            (_show_line_editor if view.world == "lines" else _show_digit_gallery)(view)
    st.segmented_control(
        "Policy",
        SETTING_SPECS["policy"].choices,
        **VIEW.get_widget_options("policy"),
        required=True,
        width="stretch",
        help="`information` looks where it expects to learn most, and answers when a look is no longer worth "
        "the wait. `random` and `fixed` use up all their looks.",
    )
    st.selectbox(
        "Belief",
        [
            name
            for name in BELIEF_LABELS
            if not (LookSettings.validate_values(belief=name).is_slow and classroom.is_guest())
        ],
        format_func=BELIEF_LABELS.__getitem__,
        **VIEW.get_widget_options("belief"),
        disabled=view.world == "digits",
    )
    st.slider(
        "Most looks",
        SETTING_SPECS["looks"].minimum,
        SETTING_SPECS["looks"].maximum,
        **VIEW.get_widget_options("looks"),
    )
    st.select_slider(
        "Discount",
        sorted({*DISCOUNTS, view.discount}),
        format_func="{:g}".format,
        **VIEW.get_widget_options("discount"),
        disabled=view.policy != "information",
        help="What a reward is worth one look later. With less, the agent answers sooner.",
    )


def _apply_world_defaults() -> None:
    VIEW.set(
        **LookView(world=st.session_state[VIEW.get_key("world")]).model_dump(include={"belief", "looks"})
    )


def _show_line_editor(view: LookView) -> None:
    def cycle_level(line_index: str) -> None:
        levels = VIEW.get_current().shown_levels
        levels[int(line_index)] = (levels[int(line_index)] + 1) % lines_model.LEVEL_COUNT
        VIEW.set(levels="".join(map(str, levels)))

    html = TEMPLATES.get_template("drawing.html.j2").render(
        levels=view.shown_levels, image=view.scene.image[None]
    )
    show_buttons("drawing", html, {}, line=cycle_level)
    with st.container(horizontal=True, gap="xsmall"):
        st.button(
            "Another world",
            width="stretch",
            on_click=lambda: VIEW.set(seed=(VIEW.get_current().seed + 1) % 2**63, levels=None),
        )
        st.button("Clear", width="stretch", on_click=lambda: VIEW.set(levels="0" * lines_model.LINE_COUNT))


def _show_digit_gallery(view: LookView) -> None:
    digits = load_digit_bytes()
    labels = digits.labels.tolist()
    indices = (position * DIGIT_STRIDE % DIGIT_COUNT for position in range(DIGIT_COUNT))
    entries = [GalleryEntry((index,), [str(labels[index])]) for index in indices]
    show_buttons(
        "look_gallery",
        render_gallery(entries, digits, st.session_state.get(VIEW.get_key("page"), 0)),
        {"sample": str(view.shown_digit)},
        sample=lambda index: VIEW.set(digit=int(index)),
        page=lambda page: VIEW.set(page=int(page)),
    )
