"""Runs the Neurons page's script without a browser."""

import pytest
from streamlit.testing.v1 import AppTest

from agl_core.paths import APP_DIRECTORY
from pages.components import navigation, query_state


@pytest.fixture
def open_page(monkeypatch):
    # These two mount custom components, which register on import, and not with each AppTest's runtime.
    monkeypatch.setattr(navigation, "show_navigation", lambda *_: None)
    monkeypatch.setattr(query_state, "write_url", lambda _: None)

    def run_script(**query):
        app = AppTest.from_file(APP_DIRECTORY / "pages" / "neurons.py", default_timeout=60)
        app.query_params.update(query)
        assert not app.run().exception
        return app

    return run_script


def get_html(app):
    return "".join(element.proto.body for element in app.get("html"))


@pytest.mark.parametrize(
    ("model", "chart_count"), [("gains", 3), ("normalisation", 3), ("pairs", 6), ("similarity", 6)]
)
def test_each_model_shows_its_charts(open_page, model, chart_count):
    assert len(open_page(model=model).get("vega_lite_chart")) == chart_count


def test_sliders_have_the_ranges_of_their_settings(open_page):
    sliders = {slider.key: (slider.min, slider.max) for slider in open_page(model="pairs").slider}
    assert sliders == {
        "neurons_strength": (1, 4),
        "neurons_other": (0, 1),
        "neurons_alpha": (0, 2),
        "neurons_sigma": (0.01, 1),
    }


def test_preset_sets_sizes_and_updates_gains(open_page):
    app = open_page()
    next(button for button in app.button if button.label == "Narrow field").click().run()
    assert [app.slider(f"neurons_{name}").value for name in ("stimulus_size", "field_size")] == [5, 3]
    assert "response gain of <b>×1.42</b> and a contrast gain of <b>×1.41</b>" in get_html(app)


def test_invalid_query_value_shows_error_and_uses_default(open_page):
    app = open_page(model="gains", strength="9")
    assert "strength cannot be" in get_html(app)
    assert app.slider("neurons_strength").value == 2
