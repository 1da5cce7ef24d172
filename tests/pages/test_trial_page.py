"""The Trial page's state handling, run with Streamlit's AppTest and no browser."""

import html
import re

import pytest
from streamlit.testing.v1 import AppTest

import agl_core as agl
from agl_core.config.learning import TrialOptions
from agl_core.config.rules import ATTENTION_RULES
from agl_core.rendering.panels import UnitIndex
from agl_core.tracing.defaults import resolve_trial_options
from pages.components.trial_config import MAX_SPAN, TrialConfig
from pages.views.trial.state import TrialView

SCRIPT = "from app import main; main()"


def run_page(**query):
    """Run the app's default page with the URL parameters `query`. The components' JavaScript does not run."""
    page = AppTest.from_string(SCRIPT, default_timeout=120)
    page.query_params.update(query)
    page.run()
    assert not page.exception
    return page


def list_errors(page):
    markup = "".join(element.proto.body for element in page.get("html"))
    return [html.unescape(text) for text in re.findall('<p class="agl-error".*?>(.*?)</p>', markup)]


def get_rate_slider(page, label):
    (slider,) = (slider for slider in page.select_slider if slider.label == label)
    return slider


def test_query_parameters_initialise_the_state_and_widgets():
    page = run_page(sample="521", attend="8", span="50", attention_rate="0.3", neuron="2:25", magnify="true")
    assert not list_errors(page)
    assert page.session_state["sample"] == "521"
    assert page.session_state["requested_units"] == {0: UnitIndex(2, 25)}
    assert page.selectbox("attend").value == "8"
    assert (page.slider("span").value, page.slider("span").max) == (50, MAX_SPAN)
    assert get_rate_slider(page, "Attention rate").value == 0.3
    assert page.toggle("magnify").value


@pytest.mark.parametrize(
    ("name", "value", "expected_value", "expected_reason"),
    [
        ("span", "201", TrialConfig().span, "less than or equal to 200"),
        ("b_rule", "hebb", None, ATTENTION_RULES[0]),
        ("attend", "cat", "runner-up", "one of own, runner-up, 0, 1"),
        ("sample", "5000", TrialView().sample, "from 0 to 4999"),
        ("network", "unknown", "mnist-conv", "or a run's snapshot"),
        ("network", "unknown@latest", "mnist-conv", "no run named 'unknown'"),
        ("network", "unknown.safetensors", "mnist-conv", "has been uploaded"),
        ("b_network", "cifar10-conv", "mnist-conv", "the same dataset"),
    ],
)
def test_invalid_query_value_is_replaced_and_reported(name, value, expected_value, expected_reason):
    page = run_page(**{name: value}, cap="0.25")
    (message,) = list_errors(page)
    assert message.startswith(f"In this link: {name} cannot be '{value}'")
    assert expected_reason in message
    assert page.session_state[name] == expected_value
    assert page.session_state["cap"] == 0.25


def test_default_rates_follow_the_network_until_edited(mnist_conv):
    page = run_page()
    initial_rate = resolve_trial_options(mnist_conv, TrialOptions()).attention_rate
    assert get_rate_slider(page, "Attention rate").value == initial_rate

    page.selectbox("network").set_value("cifar10-best").run()
    expected_rate = resolve_trial_options(agl.load("cifar10-best"), TrialOptions()).attention_rate
    assert get_rate_slider(page, "Attention rate").value == expected_rate != initial_rate
    assert page.session_state["attention_rate"] is None

    get_rate_slider(page, "Attention rate").set_value(2.0).run()
    page.selectbox("network").set_value("mnist-conv").run()
    assert get_rate_slider(page, "Attention rate").value == 2.0


def test_comparison_copies_setting_a_with_another_attended_class():
    page = run_page(span="7")
    page.toggle("compare").set_value(True).run()
    assert page.slider("b_span").value == 7
    assert (page.selectbox("attend").value, page.selectbox("b_attend").value) == ("runner-up", "own")
