import re

import psutil
from playwright.sync_api import expect

import agl_core as agl
from tests.support.browser import choose_option, list_shown_samples
from tests.support.servers import serve_app


def test_gallery_sorts_by_ascending_probability_and_filters(open_page, mnist_conv):
    images, labels = agl.digits()
    probabilities, predictions = mnist_conv.predict(images).max(1)
    order = probabilities.argsort().tolist()
    page = open_page()
    first_tile = page.locator("[name=sample]").first
    assert list_shown_samples(page) == order[:15]

    page.get_by_label("More certain").click()
    expect(first_tile).to_have_attribute("value", str(order[15]))
    page.get_by_text("Mistakes").click()
    misclassified = [i for i in order if predictions[i] != labels[i]]
    expect(first_tile).to_have_attribute("value", str(misclassified[0]))
    choose_option(page, re.compile("Class"), "8")
    misclassified_eights = [i for i in misclassified if labels[i] == 8]
    expect(page.locator("[name=sample]")).to_have_count(len(misclassified_eights))
    assert list_shown_samples(page) == misclassified_eights

    first_tile.click()
    expect(page).to_have_url(re.compile(f"sample={misclassified_eights[0]}"))
    expect(page.get_by_label("Attend to 8").first).to_contain_text("✓")


def test_thesis_settings_show_a_hint_and_can_be_magnified(open_page):
    page = open_page()
    page.get_by_role("button", name="Thesis settings").click()
    expect(page.locator("#position")).to_have_text("10 / 10")
    expect(page.locator(".hint")).to_contain_text("Little moves")
    expect(page.locator(".moved b")).to_have_text(re.compile(r"^0\.\d%"))
    expect(page.locator(".axis").first).to_contain_text("+0.5")
    page.get_by_text("Magnify", exact=True).click()
    expect(page.locator(".axis").first).to_contain_text("+0.00")


def test_gradcam_centres_on_the_attended_digit_of_a_composite(open_page):
    page = open_page("attend=9")
    page.get_by_text("Mixed").click()
    expect(page.get_by_label("Attend to 3").first).to_contain_text("✓")
    expect(page.locator(".phases")).to_contain_text("Right: r = 1")
    centres = []
    for digit in "31":
        page.get_by_label(f"Attend to {digit}").first.click()
        expect(page.locator(".select strong")).to_contain_text(digit)
        expect(page.locator(".phases")).to_contain_text("Right: r = 1")
        pixels = (
            page.locator(".gradcam canvas")
            .nth(1)
            .evaluate("c => c.getContext('2d').getImageData(0, 0, 14, 14).data")
        )
        heat = [(i % 14, alpha) for i, alpha in enumerate(list(pixels)[3::4]) if alpha > 200]
        centres.append(sum(column * alpha for column, alpha in heat) / sum(alpha for _, alpha in heat))
    assert centres[0] < 6.5 < centres[1]


def test_compared_trials_share_the_slider_and_axes(open_page):
    page = open_page("rule=heb")
    page.get_by_text("Compare two settings").click()
    expect(page.locator(".select strong")).to_have_text(["Is it “9”?", "Is it “7”?"])
    page.get_by_role("tab", name="Setting B").click()
    page.get_by_role("button", name="Thesis settings").click()
    expect(page.locator(".panel-settings")).to_contain_text(["heb · T 20", "heb · T 10"])
    page.get_by_role("slider", name="Iteration").fill("15")
    expect(page.locator(".gradcam figure:nth-child(2) figcaption")).to_have_text(["At t = 15", "At t = 10"])
    a, b = (panel.locator(".axis").all_text_contents() for panel in page.locator("#views > *").all())
    assert a == b

    expect(page).to_have_url(re.compile("t=15"))
    page.reload()
    expect(page.locator(".panel-settings")).to_contain_text(["heb · T 20", "heb · T 10"])
    page.get_by_text("Compare two settings").click()
    expect(page.locator(".equations code")).to_have_text(["heb"])
    page.get_by_text("Compare two settings").click()
    expect(page.locator(".panel-settings")).to_contain_text(["heb · T 20", "heb · T 10"])


def test_every_control_updates_the_trial(open_page):
    page = open_page()
    choose_option(page, "Network", "mnist-conv-early")
    expect(page).to_have_url(re.compile("network=mnist-conv-early"))
    choose_option(page, "Attended class", "4")
    expect(page.locator(".select strong")).to_contain_text("4")
    page.get_by_role("radio", name="heb", exact=True).click()
    expect(page.locator(".equations code")).to_have_text("heb")
    for label, key, value in [
        ("Attention span T", "End", "span=200"),
        ("Attention rate", "ArrowRight", "attention_rate=2.0"),
        ("Weight rate", "ArrowRight", "weight_rate=0.005"),
        ("Cap on the gain", "ArrowLeft", "cap=0.49"),
    ]:
        page.get_by_role("slider", name=label).press(key)
        expect(page).to_have_url(re.compile(value))
    expect(page.locator("#position")).to_have_text("200 / 200")
    expect(page.locator(".axis").first).to_contain_text("+0.49")
    page.get_by_text("Plain responses").click()
    expect(page.locator(".responses .plot").first).to_have_attribute("data-quantity", "response")


def test_deep_link_works_as_first_request_and_server_binds_to_loopback(new_visit):
    with serve_app() as server:
        page = new_visit().open(f"{server.url}/trial?sample=521&attend=8&span=50&attention_rate=0.3&t=12")
        expect(page.locator("#position")).to_have_text("12 / 50")
        expect(page.locator(".select strong")).to_contain_text("8")
        expect(page.get_by_role("dialog")).to_have_count(0)
        sockets = psutil.Process(server.pid).net_connections()
        assert {socket.laddr.ip for socket in sockets} <= {"127.0.0.1", "::1"}


def test_each_invalid_query_value_shows_one_error(open_page):
    expected_errors = {
        "span=201": "span cannot be '201': it should be less than or equal to 200",
        "attention_rate=nan": "attention_rate cannot be 'nan'",
        "compare=1&b_rule=hebb": "b_rule cannot be 'hebb'",
        "network=<b>![](//a.invalid)</b>": "network cannot be '<b>![](//a.invalid)</b>'",
        "attend=cat": "attend cannot be 'cat'",
        "rule=wg&weight_rate=5": "could change sign",
        "sample=5000": "from 0 to 4999",
        "hide=cap,rul": "hide cannot be 'rul'",
    }
    page = open_page("&".join(expected_errors))
    expect(page.locator(".agl-error")).to_contain_text(list(expected_errors.values()))
    expect(page.locator(".agl-error")).to_have_count(len(expected_errors))


def test_display_option_preserves_player_state_and_keyboard_shortcuts(open_page):
    page = open_page("t=3")
    page.locator("[data-map-layer='1']").click()
    expect(page.locator(".equations option:checked")).to_contain_text("Conv 2")
    neuron = page.get_by_label("Neuron").input_value()
    page.get_by_role("button", name="Flip", exact=True).click()

    page.get_by_text("Magnify", exact=True).click()

    expect(page).to_have_url(re.compile("magnify"))
    expect(page.get_by_label("Neuron")).to_have_value(neuron)
    expect(page.get_by_text("If wrong")).to_be_visible()
    page.keyboard.press(" ")
    expect(page.locator("#position")).to_have_text("20 / 20")
    expect(page).to_have_url(re.compile(r"\?magnify=True&neuron=1%3A\d+&flip=1$"))


def test_click_that_spans_a_rerun_is_registered(open_page):
    page = open_page()
    first, second = list_shown_samples(page)[:2]
    page.locator(f"[name=sample][value='{first}']").click()
    page.locator(f"[name=sample][value='{second}']").click(delay=700)
    expect(page).to_have_url(re.compile(f"sample={second}"))
