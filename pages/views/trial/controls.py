"""The Trial page's sidebar controls."""

from contextlib import suppress
from typing import Any

import streamlit as st

from agl_core import AglError
from agl_core.config.learning import THESIS_RULE, THESIS_SETTINGS
from agl_core.config.rules import ATTENTION_RULES, describe_rules
from pages.components.bound_widgets import bind_widget
from pages.components.query_state import QueryState
from pages.components.trial_config import RANK_LABELS, TrialConfig, list_attend_options
from pages.services import gallery_data, network_references
from pages.views.trial import state
from pages.views.trial.default_sample import choose_default_sample
from pages.views.trial.state import CONFIGS, VIEW

# The options of the rate sliders.
RATE_OPTIONS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0)
RATE_LABELS = {
    "attention_rate": ("Attention rate", "How far the gains move over all T iterations."),
    "weight_rate": ("Weight rate", "How much of what attention found goes into the weights."),
}
# A preset without a rule selects THESIS_RULE, unless the user has chosen a rule.
PRESETS = {
    "Easy to see": {name: TrialConfig.model_fields[name].default for name in ("rule", *THESIS_SETTINGS)},
    "Thesis settings": THESIS_SETTINGS,
}
_SETTING_SPECS = TrialConfig.describe_settings()


def show_settings() -> None:
    """Show the controls of setting A, of setting B in a comparison, and the display options."""
    if st.toggle("Compare two settings", **VIEW.get_widget_options("compare"), on_change=_toggle_comparison):
        tabs = st.tabs(state.TAB_LABELS, key=state.TAB_KEY, on_change="rerun")
        for tab, config in zip(tabs, CONFIGS, strict=True):
            with tab:
                _show_config(config)
    else:
        _show_config(CONFIGS[0])
    st.toggle(
        "Magnify",
        **VIEW.get_widget_options("magnify"),
        help="Fit each axis to its data, however small the change.",
    )
    st.toggle(
        "Signed Grad-CAM",
        **VIEW.get_widget_options("signed"),
        help="The map before its ReLU: blue counts against the class.",
    )
    st.toggle(
        "Plain responses",
        **VIEW.get_widget_options("responses"),
        help="Show the response itself, not its change.",
    )


def _toggle_comparison() -> None:
    """Unless B has been edited, initialise it as A with another attended class, so that the two differ."""
    a_values, b_values = (config.get_values() for config in CONFIGS)
    if not st.session_state["compare"]:
        st.session_state["is_b_edited"] |= b_values != st.session_state["b_initial_values"]
    elif not st.session_state["is_b_edited"]:
        st.session_state["b_initial_values"] = a_values | {
            "attend": "runner-up" if a_values["attend"] == "own" else "own"
        }
        CONFIGS[1].set(**st.session_state["b_initial_values"])


def _show_presets(config: QueryState[TrialConfig]) -> None:
    with st.container(horizontal=True, gap="xsmall", key=config.get_key("presets")):
        for label, values in PRESETS.items():
            is_active = values.items() <= config.get_values().items()
            st.button(
                label,
                key=config.get_key(label),
                type="primary" if is_active else "secondary",
                width="stretch",
                on_click=config.set,
                kwargs={"rule": config.get_values()["rule"] or THESIS_RULE} | values,
            )


def _show_config(config: QueryState[TrialConfig]) -> None:
    _show_presets(config)
    st.selectbox(
        "Attended class",
        list_attend_options(network_references.load_network(st.session_state["network"]).classes),
        format_func=lambda option: RANK_LABELS.get(option, option),
        **config.get_widget_options("attend"),
    )
    _show_network_selector(config)
    values = _get_displayed_values(config)
    st.segmented_control(
        "Rule",
        ATTENTION_RULES,
        default=values["rule"],
        **_bind_setting(config, "rule", values["rule"]),
        required=True,
        width="stretch",
        help=describe_rules(ATTENTION_RULES),
    )
    _show_slider(config, "span", "Attention span T")
    for name, (label, help_text) in RATE_LABELS.items():
        # A rate from the URL, or the network's default, may not be one of RATE_OPTIONS.
        default = getattr(
            TrialConfig(network=config.get_values()["network"], rule=values["rule"]).resolve(), name
        )
        st.select_slider(
            label,
            sorted({*RATE_OPTIONS, default, values[name]}),
            values[name],
            format_func="{:g}".format,
            help=help_text,
            **_bind_setting(config, name, values[name]),
        )
    _show_slider(config, "cap", "Cap on the gain")


def _show_slider(config: QueryState[TrialConfig], name: str, label: str) -> None:
    spec = _SETTING_SPECS[name]
    minimum, maximum = spec.value_type(spec.minimum), spec.value_type(spec.maximum)
    st.slider(label, minimum, maximum, **config.get_widget_options(name))


def _get_displayed_values(config: QueryState[TrialConfig]) -> dict[str, Any]:
    """Return the values that the user chose, and the network's defaults for the others."""
    current = config.get_current()
    # A chosen weight rate may conflict with the rule, and must then stay on its slider to be corrected.
    defaults = current.model_copy(update={"weight_rate": None}).resolve()
    return defaults.model_dump() | current.model_dump(exclude_none=True)


def _bind_setting(config: QueryState[TrialConfig], name: str, value: object) -> dict[str, Any]:
    return bind_widget(config.get_key(name), value, lambda edited: config.set(**{name: edited}))


def _show_network_selector(config: QueryState[TrialConfig]) -> None:
    """Setting B is offered only the networks that have the same gallery as A's."""
    a_network, is_setting_a = st.session_state["network"], config is CONFIGS[0]
    labels = network_references.list_network_choices(a_network, st.session_state[config.get_key("network")])
    gallery_key = gallery_data.get_gallery_key(a_network)

    def reset_sample_if_gallery_changed() -> None:
        with suppress(AglError):  # The page displays this error.
            if (
                is_setting_a
                and gallery_data.get_gallery_key(name := st.session_state["network"]) != gallery_key
            ):
                st.session_state["gallery_page"] = 0
                if st.session_state["sample"] != state.OWN_IMAGE:
                    st.session_state["sample"] = choose_default_sample(name)

    st.selectbox(
        "Network",
        [name for name in labels if is_setting_a or gallery_data.has_gallery_key(name, gallery_key)],
        format_func=labels.__getitem__,
        **config.get_widget_options("network"),
        on_change=reset_sample_if_gallery_changed,
    )
