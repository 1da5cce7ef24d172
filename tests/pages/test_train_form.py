"""The Train page's form, without a browser or a training process."""

import pytest
from streamlit.testing.v1 import AppTest

from agl_core.config.architectures import ARCHITECTURE_SPECS
from agl_core.config.rules import RULE_SPECS
from agl_core.config.training import TrainingOptions


def run_form_script():
    import streamlit as st

    from pages.components.query_state import load_from_query
    from pages.views.train.run_form import show_form
    from pages.views.train.state import FORM

    load_from_query(FORM)
    st.session_state["request"] = show_form()
    st.session_state["query"] = FORM.to_query()


def open_form(**query):
    app = AppTest.from_function(run_form_script, default_timeout=60)
    app.query_params.update(query)
    assert not app.run().exception
    return app


def get_run_options(app):
    return app.session_state["request"].run_options


def get_error_html(app):
    return "".join(element.proto.body for element in app.get("html"))


def test_default_form_requests_default_run_and_has_empty_query():
    app = open_form()
    assert app.session_state["request"] == ("digits", [TrainingOptions(network="small")])
    assert app.session_state["query"] == {}


def test_query_sets_options_and_baseline_ignores_span():
    query = {"network": "tiny", "rules": "heb,ebp", "epochs": "7", "span": "3", "ebp_rate": "0.002"}
    app = open_form(**query)
    assert get_run_options(app) == [
        TrainingOptions(rule="heb", network="tiny", epochs=7, span=3),
        TrainingOptions(rule="ebp", network="tiny", epochs=7, attention_rate=0.002),
    ]
    assert app.session_state["query"] == query


def test_every_registered_rule_and_architecture_is_offered():
    rates = {rule: index / 100 for index, rule in enumerate(RULE_SPECS, 1)}
    rate_query = {f"{rule}_rate": str(rate) for rule, rate in rates.items()}
    app = open_form(network="sigmoid", rules=",".join(RULE_SPECS), **rate_query)
    assert {options.rule: options.attention_rate for options in get_run_options(app)} == rates
    assert app.button_group(key="train_network").options == list(ARCHITECTURE_SPECS)


def test_edited_input_updates_request_and_query():
    app = open_form()
    app.number_input(key="train_batch").set_value(64).run()
    assert get_run_options(app) == [TrainingOptions(network="small", batch=64)]
    assert app.session_state["query"] == {"batch": "64"}


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("epochs", "0"),
        ("span", "201"),
        ("seed", str(2**31 + 1)),
        ("network", "vgg"),
        ("data", "missing"),
        ("heb_rate", "nan"),
    ],
)
def test_invalid_query_value_is_reported_and_replaced_by_default(name, value):
    app = open_form(batch="16", **{name: value})
    assert f"{name} cannot be" in get_error_html(app)
    assert get_run_options(app) == [TrainingOptions(network="small", batch=16)]


def test_unsuitable_rule_is_deselected():
    assert [options.rule for options in get_run_options(open_form(rules="agrel,heb"))] == ["heb"]


@pytest.mark.parametrize("query", [{"rules": "agrel"}, {"approx_rate": "0"}, {"data": "cifar10"}], ids=str)
def test_incomplete_form_gives_no_request(query):
    assert open_form(**query).session_state["request"] is None
