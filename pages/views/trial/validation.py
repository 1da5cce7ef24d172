"""Replaces the Trial page's values that are invalid for the selected network."""

import reprlib
from typing import Any, NamedTuple

import streamlit as st

from agl_core import AglError
from pages.components import query_state
from pages.components.errors import show_error
from pages.components.trial_config import TrialConfig, list_attend_options
from pages.services import gallery_data, network_references
from pages.views.trial.default_sample import choose_default_sample
from pages.views.trial.state import CONFIGS, OWN_IMAGE, VIEW, SecondTrialConfig, TrialView, parse_linked_units

MAX_LISTED_OPTIONS = 12


class InvalidValue(NamedTuple):
    replacement: str | None
    message: str


def load_and_validate_state() -> None:
    """Load the state from the URL if it is new, replace invalid values, and display their errors."""
    is_from_query = query_state.load_from_query(VIEW, *CONFIGS)
    query_names = set(st.query_params) if is_from_query else set()
    if is_from_query:
        st.session_state.update(
            gallery_page=0,
            requested_units=parse_linked_units(st.query_params),
            is_b_edited=not query_names.isdisjoint(CONFIGS[1].parameter_names),
            b_initial_values=CONFIGS[1].get_values(),
        )
    values = {key: st.session_state[key] for group in (VIEW, *CONFIGS) for key in group.parameter_names}
    for key, (replacement, message) in find_invalid_values(values).items():
        if key.endswith("weight_rate") and not is_from_query:
            continue  # The user's next edit may resolve the conflict, which the page displays.
        st.session_state[key] = replacement
        if key == "b_network" and not is_from_query:
            st.session_state["is_b_edited"] = False  # B's edits were for another gallery.
        if key in query_names:
            query_state.show_link_error(message)
        elif key == "network":
            show_error(f"{message} The default is shown instead.")


def find_invalid_values(page_values: dict[str, Any]) -> dict[str, InvalidValue]:
    """Return those of `page_values`, keyed by query parameter, that are invalid for the selected network."""
    values, invalid_values = dict(page_values), dict[str, InvalidValue]()

    def replace_value(key: str, replacement: str | None, reason: str) -> None:
        invalid_values[key] = InvalidValue(
            replacement, f"{key} cannot be {reprlib.repr(values[key])}: {reason}"
        )
        values[key] = replacement or ""  # Later checks see the replacement.

    for key in ("network", "b_network"):
        fallback = TrialConfig().network if key == "network" else values["network"]
        try:
            _validate_network(values[key])
            if key == "b_network":
                _validate_same_gallery(values[key], values["network"])
        except AglError as error:
            replace_value(key, fallback, str(error))
    network_name = values["network"]
    classes = network_references.load_network(network_name).classes
    for key, default in (
        ("attend", TrialConfig().attend),
        ("b_attend", SecondTrialConfig().attend),
        ("shows", None),
    ):
        options = classes if key == "shows" else list_attend_options(classes)
        if values[key] not in (default, *options):
            replace_value(key, default, f"it should be one of {', '.join(options[:MAX_LISTED_OPTIONS])}.")
    for config in CONFIGS:
        try:
            TrialConfig(
                **{field: values[config.get_key(field)] for field in TrialConfig.model_fields}
            ).resolve()
        except AglError as error:
            replace_value(config.get_key("weight_rate"), None, str(error))
    indices = TrialView(sample=values["sample"]).indices
    if not indices or gallery_data.find_missing_dataset(network_name):
        return invalid_values
    if not gallery_data.has_gallery(network_name):
        replace_value("sample", OWN_IMAGE, "this network was saved without examples.")
    elif max(indices) >= (image_count := len(gallery_data.load_gallery_images(network_name).labels)):
        reason = f"it should be a number from 0 to {image_count - 1}, or two joined by '-'."
        replace_value("sample", choose_default_sample(network_name), reason)
    return invalid_values


def _validate_network(name: str) -> None:
    """Raise AglError if the network, or its gallery if it has one, cannot be loaded."""
    network_references.load_network(name)
    if gallery_data.has_gallery(name):
        gallery_data.load_gallery_images(name)


def _validate_same_gallery(name: str, other_name: str) -> None:
    if gallery_data.get_gallery_key(name) != gallery_data.get_gallery_key(other_name):
        raise AglError("both settings need networks of the same dataset.")
