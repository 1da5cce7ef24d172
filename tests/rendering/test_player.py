import base64
import io
import json
import re
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image

import agl_core as agl
from agl_core.config.rules import RULE_SPECS
from agl_core.rendering import encoding, hints
from agl_core.rendering.panels import Panel
from agl_core.rendering.player import build_player_data
from agl_core.utils import formatting
from pages.components.trial_config import TrialConfig
from pages.views.trial.player import make_trial_requests
from pages.views.trial.state import TrialView
from pages.views.trial.trial_image import load_gallery_input


def build_panel(view, config):
    return make_trial_requests(view, [config], load_gallery_input(view, config.network), {})[0].build_panel()


@pytest.fixture(scope="module")
def default_panel():
    return build_panel(TrialView(), TrialConfig())


@pytest.mark.parametrize("rule", ["approx", "heb", "wg"])
@pytest.mark.parametrize("network", ["mnist-conv", "mnist-conv-early"])
@pytest.mark.parametrize(
    "settings",
    [
        {"span": 1, "attention_rate": 1e-9, "weight_rate": 0, "cap": 0.01, "attend": "own"},
        {"span": 30, "attention_rate": 50, "weight_rate": 49, "cap": 1, "attend": "5"},
    ],
)
def test_extreme_settings_render_only_finite_numbers(rule, network, settings):
    view = TrialView(sample="0", magnify=True)
    data = build_player_data([build_panel(view, TrialConfig(rule=rule, network=network, **settings))])
    json.dumps(data, allow_nan=False)
    assert not any(
        f"{prefix}{word}" in data["views"] + data["phases"] for word in ("nan", "inf") for prefix in ' ",>−'
    )


def test_rule_without_equations_shows_no_other_rules_update(default_panel, monkeypatch):
    assert "<dt>Attend</dt>" in build_player_data([default_panel])["views"]
    monkeypatch.setitem(RULE_SPECS, "approx", replace(RULE_SPECS["approx"], equations=None))
    views = build_player_data([default_panel])["views"]
    assert "<dt>Response</dt>" in views
    assert not any(f"<dt>{row}</dt>" in views for row in ("Feedback", "Attend", "Learn"))


def test_class_names_are_escaped(default_panel):
    renamed_panel = replace(default_panel, classes=tuple(f"<x-{index} '\">" for index in range(10)))
    data = build_player_data([renamed_panel])
    assert "&lt;x-9" in data["phases"]
    assert "<x-" not in data["phases"] + data["views"]


@pytest.mark.parametrize(
    ("sample", "settings", "expected_cause"),
    [
        ("0", {"attend": "own"}, "sure already"),
        ("4863", {"attention_rate": 0.005}, "Little moves"),
        (
            "4914",
            {"network": "mnist-conv-early", "attend": "5", "rule": "approx"},
            "Attention fails: Hebbian",
        ),
    ],
)
def test_hint_names_the_cause_of_a_weak_or_failed_trial(sample, settings, expected_cause):
    panel = build_panel(TrialView(sample=sample), TrialConfig(**settings))
    assert expected_cause in hints.find_hint(panel).cause


def test_default_trial_has_no_hint(default_panel):
    assert hints.find_hint(default_panel) is None


def test_hint_blames_feedback_weights_if_a_network_with_them_fails(mnist_conv):
    image = agl.digits().images[4863]
    # Negative output feedback weights reverse every hidden gain. At -3, that outweighs the output gains.
    layers = [replace(layer, feedback_weight=layer.weight) for layer in mnist_conv.layers[:-1]]
    layers.append(replace(mnist_conv.layers[-1], feedback_weight=-3 * mnist_conv.layers[-1].weight))
    trace = agl.trace(replace(mnist_conv, layers=layers), image, "wg", span=3, attention_rate=0.1, select=9)
    assert trace.probabilities[-1, 9] < trace.probabilities[0, 9]
    assert "feedback weights" in hints.find_hint(Panel.from_trace(trace)).cause


def test_hint_blames_the_rate_if_a_multiplicative_rule_fails():
    panel = build_panel(TrialView(), TrialConfig(rule="wg"))
    falling_trace = replace(panel.trace, probabilities=panel.trace.probabilities.flip(0))
    cause, advice = hints.find_hint(replace(panel, trace=falling_trace))
    assert "overshoot" in cause and advice == "Lower the attention rate."


def test_empty_maps_are_explained_by_cause(default_panel):
    maps = torch.tensor([0.0, -1.0, 0.04, 0.06]).view(4, 1, 1)
    zero, negative, faint, visible = hints.explain_empty_maps(default_panel, maps, limit=1)
    assert zero.startswith("Empty: no active neuron")
    assert negative.startswith("Empty: no place counts")
    assert faint == "Too faint for this scale: its peak is 0.04."
    assert visible == ""


@pytest.mark.parametrize(
    ("rule", "expected_equation"),
    [
        ("approx", "Δw = k·ρ·β·x"),
        ("heb", "Δw = k·ρ·(β/u)·x"),
        ("clipped", "Δw = k·ρ·clip(β/u, ±αT)·x"),
        ("wg", "Δw = k·ρ·β·w"),
    ],
)
def test_equations_match_the_rule(rule, expected_equation):
    markup = build_player_data([build_panel(TrialView(), TrialConfig(rule=rule, span=1))])["views"]
    assert expected_equation in re.sub("<[^>]+>", "", markup)
    assert ('class="hat"' in markup) == (rule == "approx")


def test_map_strip_is_transparent_at_zero_orange_if_positive_and_blue_if_negative():
    url = encoding.encode_map_strip(torch.tensor([-9.0, -1.0, 0.0, 1.0, 2.0, 9.0]).view(6, 1, 1), limit=2).url
    image = Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2])))
    _, negative, zero, positive, at_limit, past_limit = np.asarray(image.convert("RGBA"))[:, 0].tolist()
    assert zero[3] == 0
    assert negative[2] > negative[0] and positive[0] > positive[2]
    assert at_limit == past_limit


def test_format_percent_never_rounds_up_to_100():
    texts = [formatting.format_percent(fraction) for fraction in (0.134, 0.996, 0.99999, 1)]
    assert texts == ["13%", "99.6%", "99.9%", "100%"]


def test_format_signed_keeps_two_digits_and_gives_zero_no_sign():
    assert [formatting.format_signed(value) for value in (0.01234, -123.0, -0.0)] == ["+0.012", "−120", "0"]
