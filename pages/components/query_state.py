"""Synchronises a page's settings with the URL query. One model validates both query and widget values."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Generic, TypeVar
from urllib.parse import urlencode

import streamlit as st

from agl_core import AglError
from agl_core.config.base import Settings
from agl_core.rendering.templates import read_asset
from pages.components import hidden_controls
from pages.components.errors import show_error

# buttons.js adds this parameter, with a new value each time, to make the page load its state from the URL.
RELOAD_PARAMETER = "reload"
# The query parameters that only the player in the browser reads and writes.
PLAYER_PARAMETERS = ("t", "neuron", "flip", "b_neuron", "b_flip")

_mount_url_writer = st.components.v2.component("agl_url_writer", js=read_asset("url_writer.js"))

Model = TypeVar("Model", bound=Settings)
Query = Mapping[str, str]


@dataclass(frozen=True)
class QueryState(Generic[Model]):
    """Maps each field of `model` to a session-state key and a query parameter, each with its prefix."""

    model: type[Model]
    session_prefix: str = ""
    query_prefix: str = ""

    def get_key(self, name: str) -> str:
        """Return the session-state key, which is also the widget key, of field `name`."""
        return self.session_prefix + name

    def get_widget_options(self, name: str) -> dict[str, Any]:
        """Return the keyword arguments that bind a widget to field `name` and persist it across pages."""
        return {"key": self.get_key(name), "persist_state": "session"}

    @property
    def parameter_names(self) -> list[str]:
        """The names of the query parameters."""
        return [self.query_prefix + name for name in self.model.model_fields]

    def parse(self, query: Query) -> tuple[Model, list[str]]:
        """Return the settings in `query`, with defaults for invalid values, and an error message for each."""
        query_values = {
            name: query[self.query_prefix + name]
            for name in self.model.model_fields
            if self.query_prefix + name in query
        }
        # Validate all values together first, since one may be valid only in combination with a later one.
        with suppress(AglError):
            return self.model.validate_values(**query_values), []
        valid_values, errors = dict[str, str](), []
        for name, value in query_values.items():
            try:
                self.model.validate_values(**valid_values | {name: value})
                valid_values[name] = value
            except AglError as error:
                message = str(error)
                # A message in lower case starts with the field's name, which has a prefix in the query.
                errors.append(self.query_prefix + message if message[0].islower() else message)
        return self.model.validate_values(**valid_values), errors

    def get_values(self) -> dict[str, Any]:
        """Return the session's values by field name, without validation."""
        return {name: st.session_state.get(self.get_key(name)) for name in self.model.model_fields}

    def get_current(self) -> Model:
        """Return the session's values as a model. Raises AglError if one is invalid."""
        return self.model.validate_values(**self.get_values())

    def set(self, **values: Any) -> None:
        """Write `values`, by field name, to the session state."""
        st.session_state.update({self.get_key(name): value for name, value in values.items()})

    def to_query(self, defaults: Mapping[str, Any] | None = None) -> dict[str, str]:
        """Return the query parameters for the values that differ from `defaults`, or from the model's."""
        defaults = defaults or self.model().model_dump()
        return {
            self.query_prefix + name: ",".join(value) if isinstance(value, list) else str(value)
            for name, value in self.get_values().items()
            if value != defaults[name]
        }


def load_from_query(*states: QueryState[Any]) -> bool:
    """Load `states` from the URL on a first visit or a new RELOAD_PARAMETER, and return whether it did."""
    token_key = states[0].get_key("reload_token")
    reload_token = st.query_params.get(RELOAD_PARAMETER)
    if token_key in st.session_state and reload_token in (None, st.session_state[token_key]):
        return False
    st.session_state[token_key] = reload_token
    for state in states:
        settings, errors = state.parse(st.query_params)
        state.set(**settings.model_dump())
        for message in errors:
            show_link_error(message)
    return True


def show_link_error(message: str) -> None:
    """Report that an invalid query parameter was replaced with its default."""
    show_error(f"In this link: {message} The default is shown instead.")


def add_global_parameters(values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a page's query parameters, `values`, with those that apply to every page."""
    return {**values, **hidden_controls.get_link_values()}


def write_url(values: Mapping[str, Any]) -> None:
    """Replace the URL's query with `values`. A page with a player leaves this to the player."""
    # The browser may have cleared the query, so a timestamp makes the component run on every rerun.
    _mount_url_writer(
        key="url_writer",
        data={"query": urlencode(add_global_parameters(values), doseq=True), "timestamp": time.time()},
    )


def make_page_link(page: str, values: Mapping[str, Any]) -> str:
    """Return a relative URL of `page`. Following it replaces that page's session state with `values`."""
    return f"./{page}?{urlencode(values)}"
