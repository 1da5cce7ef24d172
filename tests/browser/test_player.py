"""The Trial page's player in Chromium, checked against traces from the API."""

import re

import pytest
import torch
from playwright.sync_api import expect

import agl_core as agl
from pages.components.trial_config import TrialConfig
from pages.views.trial.state import TrialView

DEFAULT_SETTINGS = TrialConfig().trial_values


@pytest.fixture(scope="module")
def default_trace(mnist_conv):
    image, label = (tensor[TrialView().indices[0]] for tensor in agl.digits())
    return agl.trace(mnist_conv, image, select=label, label=label, **DEFAULT_SETTINGS)


def read_number(locator):
    return float(re.search(r"[−+]?[\d.]+(e[−+]\d+)?", locator.text_content())[0].replace("−", "-"))


def approx_scalar(value, **tolerance):
    return pytest.approx(float(value), **tolerance)


def read_alpha_channel(canvas):
    pixels = canvas.evaluate("c => [...c.getContext('2d').getImageData(0, 0, c.width, c.height).data]")
    return torch.tensor(pixels[3::4], dtype=torch.float)


def get_slider(page):
    return page.get_by_role("slider", name="Iteration")


def test_default_trial_shows_a_large_attention_effect(open_page, default_trace):
    page = open_page()
    assert default_trace.selected != default_trace.predicted
    assert default_trace.probabilities[0, 9] < 0.2 and default_trace.probabilities[-1, 9] > 0.95
    assert read_number(page.locator(".moved b")) > 10
    expect(page.locator(".select strong")).to_have_text("Is it “9”?")
    expect(page.get_by_text(re.compile("on (CPU|CUDA|MPS)"))).to_be_visible()
    line_counts = [plot.locator(".lines > *").count() for plot in page.locator(".plot").all()]
    assert line_counts == [40, 40, 40, 10] * 2


def test_scrubbing_updates_every_view_without_network_traffic(new_visit, server, default_trace):
    visit = new_visit()
    page = visit.open(server.url)
    assert sum(visit.received) < 1_000_000
    page.wait_for_load_state("networkidle")
    traffic = len(visit.sent), len(visit.received), len(visit.urls)
    page.clock.install()

    for t in (0, 3, 20):
        get_slider(page).fill(str(t))
        assert read_number(page.locator(".attend em")) == round(
            100 * default_trace.probabilities[t, 9].item()
        )
        assert read_number(page.locator(".moved b")) == approx_scalar(
            100 * default_trace.share_moved[t], abs=0.06
        )
        peak = read_number(page.locator(".trajectories h4 [data-texts]").nth(1))
        assert abs(peak) == approx_scalar(default_trace.gain[1][t].abs().max(), rel=0.05)
        bar, track = (
            page.locator(f"[aria-pressed=true] {selector}").first.bounding_box()
            for selector in (".fill", ".track")
        )
        assert bar["height"] / track["height"] == approx_scalar(default_trace.probabilities[t, 9], abs=0.02)
        overlay, plot = (
            page.locator(selector).first.bounding_box() for selector in (".future-frames", ".plot")
        )
        assert (overlay["x"] - plot["x"]) / plot["width"] == approx_scalar(t / 20, abs=0.01)

        _, current, difference = map(read_alpha_channel, page.locator(".gradcam canvas").all())
        assert torch.corrcoef(torch.stack([current, default_trace.gradcam[t].flatten()]))[0, 1] > 0.9
        assert (
            difference.any() == read_alpha_channel(page.locator(".responses canvas").first).any() == (t > 0)
        )

    page.locator(".plot").first.click()
    page.get_by_role("button", name="Flip", exact=True).click()
    page.clock.run_for(500)  # Fires any timer that would send a deferred message.
    expect(page).to_have_url(re.compile(r"neuron=.+&flip=1"))
    assert (len(visit.sent), len(visit.received), len(visit.urls)) == traffic


def test_arrow_keys_and_buttons_step_one_frame(open_page):
    page = open_page("t=5")
    for step, expected_frame in [
        (lambda: page.keyboard.press("ArrowRight"), 6),
        (lambda: page.keyboard.press("ArrowLeft"), 5),
        (lambda: get_slider(page).press("ArrowLeft"), 4),
        (page.get_by_label("Step forward").click, 5),
        (page.get_by_label("Step back").click, 4),
    ]:
        step()
        expect(get_slider(page)).to_have_value(str(expected_frame))
    expect(page).to_have_url(re.compile(r"\?t=4$"))


def test_playback_pauses_resumes_and_stops_at_the_last_frame(open_page):
    page = open_page("t=4")
    page.clock.install()
    page.get_by_label("Speed").select_option("0.25")
    page.get_by_role("button", name="Play").click()
    expect(get_slider(page)).not_to_have_value("4")
    page.get_by_role("button", name="Pause").click()
    paused_at = get_slider(page).input_value()
    page.clock.run_for(2000)  # At this speed, playback would advance by two frames.
    assert get_slider(page).input_value() == paused_at != "20"

    page.get_by_label("Speed").select_option("4")
    get_slider(page).press(" ")
    expect(get_slider(page)).to_have_value("20")
    expect(page.get_by_role("button", name="Play")).to_be_visible()


@pytest.mark.parametrize("rule", ["approx", "heb", "wg"])
def test_clicking_a_line_shows_its_units_equations(open_page, mnist_conv, default_trace, rule):
    trace = agl.trace(mnist_conv, default_trace.image, select=9, label=9, **DEFAULT_SETTINGS | {"rule": rule})
    page = open_page(f"t=2&rule={rule}")
    plot = page.locator(".trajectories .plot").nth(2)
    box = plot.bounding_box()

    plot.click(position={"x": box["width"] - 3, "y": box["height"] - 3})

    unit = int(trace.gain[2][-1].argmin())
    expect(page.get_by_label("Neuron")).to_have_value(f"2:{unit}")
    expect(page.locator(".equations")).to_be_in_viewport(ratio=0.99)
    expected = {
        name: getattr(trace, name)[2][2, unit] for name in ("drive", "state", "gain", "response", "feedback")
    }
    expected |= {"next_state": trace.state[2][3, unit], "response_gain": trace.response_gain[2][2, unit]}
    expected |= {"percent_gain": 100 * expected["response_gain"] / trace.response[2][0, unit]}
    for name, value in expected.items():
        assert read_number(page.locator(f"[data-value={name}]").first) == approx_scalar(value, rel=0.01)
    # A bias is a weight whose input is 1.
    factor = trace.bias_change[2][unit] / (mnist_conv.layers[2].bias[unit].cpu() if rule == "wg" else 1)
    assert read_number(page.locator("[data-factor]").first) == approx_scalar(factor, rel=0.01)


def test_clicking_a_response_map_selects_a_unit_at_that_position(open_page):
    page = open_page("t=7")
    tile = page.locator("[data-map-layer='1']")
    size = tile.bounding_box()["width"]
    tile.click(position={"x": size * 4.5 / 14, "y": size * 9.5 / 14})
    expect(page.locator(".equations option:checked")).to_have_text(re.compile("Conv 2, .* row 9, column 4"))
    expect(get_slider(page)).to_have_value("7")


def test_flipping_the_reward_shows_the_other_outcome(open_page, mnist_conv, default_trace):
    page = open_page()
    for reward in (True, False):
        outcome = agl.what_if(mnist_conv, default_trace, reward)
        reward_card, learn_card = page.locator(".phases [data-outcome]:visible").all()
        expect(reward_card).to_contain_text(f"r = {reward:d}")
        assert read_number(learn_card.locator("em")) == approx_scalar(
            100 * outcome.probabilities[9], abs=0.51
        )
        changes = [read_number(label) / 100 for label in page.locator(".weight-changes b:visible").all()]
        assert changes == pytest.approx(outcome.relative_change, rel=0.05)
        reward_card.get_by_role("button").click()


def test_empty_gradcam_is_explained_and_its_signed_map_is_visible(open_page):
    query = "network=mnist-conv-early&sample=2667&attend=6&t=0"
    page = open_page(query)
    expect(page.locator(".gradcam .empty-message").first).to_contain_text("Empty: no place counts for")
    expect(page.locator(".moved")).to_contain_text("undefined")
    page.get_by_text("Signed Grad-CAM", exact=True).click()
    expect(page.locator(".gradcam .empty-message")).to_have_count(0)
    assert read_alpha_channel(page.locator(".gradcam canvas").first).any()


@pytest.mark.parametrize(
    ("width", "height", "scheme", "has_light_text"),
    [(1366, 768, "light", False), (1366, 650, "dark", True), (1920, 1080, "dark", True)],
)
def test_slider_and_views_fit_the_viewport(open_page, width, height, scheme, has_light_text):
    page = open_page(viewport={"width": width, "height": height}, color_scheme=scheme)
    for selector in (".phases", "#iteration", ".gradcam", ".trajectories", ".responses"):
        expect(page.locator(selector)).to_be_in_viewport(ratio=0.999)
    red = page.locator(".gradcam h3").evaluate("h => parseInt(getComputedStyle(h).color.slice(4))")
    assert (red > 128) == has_light_text
