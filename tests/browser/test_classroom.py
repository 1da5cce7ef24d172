import re

import numpy as np
import torch
from playwright.sync_api import expect
from torch import nn

import agl_core as agl
from agl_core.neuron_models.normalisation import (
    OTHER_POSITION,
    RECORDED_POSITION,
    build_population,
    compute_gains,
)
from tests.support.browser import draw_strokes, press_button, upload_file


def test_lesson_hides_its_view_until_answered_and_supports_the_keyboard(open_path):
    page = open_path("lessons?lesson=3-nothing-moved")
    page.get_by_role("button", name="About half").focus()
    expect(page.locator("#views")).to_have_count(0)
    page.keyboard.press("Enter")
    expect(page.locator(".feedback")).to_contain_text("Not quite. The answer is: Under 1%")
    expect(page.locator(".moved b")).to_have_text(re.compile("%"))
    expect(page.locator(".step p").last).to_contain_text(f"It is {page.locator('.moved b').text_content()}.")
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Nearly straight lines")).to_be_focused()
    expect(page).to_have_url(re.compile("lesson=3-nothing-moved&step=2"))
    page.get_by_role("link", name="Open it with all controls").click()
    expect(page.locator("#position")).to_have_text("10 / 10")
    expect(page.get_by_role("switch", name="Magnify")).to_be_checked()
    page.go_back()
    expect(page.get_by_role("button", name="Nearly straight lines")).to_be_visible()
    page.go_back()
    expect(page).to_have_url("about:blank")


def test_shared_link_restores_the_view_and_hides_controls(open_page, new_visit):
    page = open_page("rule=heb&span=8")
    page.locator("[data-map-layer='1']").click()
    expect(page).to_have_url(re.compile("neuron=1"))
    page.get_by_role("button", name="Flip", exact=True).click()
    page.get_by_role("slider", name="Iteration").fill("3")
    expect(page).to_have_url(re.compile("t=3"))
    equations = page.locator(".equations dl").inner_text()
    press_button(page, "Share")
    for name in ("Rule", "Attended class"):
        page.get_by_role("dialog").get_by_text(name, exact=True).click()
    expect(page.locator(".agl-share a")).to_contain_text("hide=rule,attend")

    student = new_visit().open(page.locator(".agl-share a").text_content())
    expect(student.locator(".equations dl")).to_have_text(equations, use_inner_text=True)
    expect(student.get_by_text("If wrong")).to_be_visible()
    expect(student.get_by_role("radiogroup", name="Rule")).to_be_hidden()
    expect(student.get_by_label("Attend to 4").first).to_be_disabled()
    student.get_by_text("Magnify", exact=True).click()
    expect(student).to_have_url(re.compile("magnify.*hide=rule"))
    student.get_by_role("link", name="Neurons").click()
    student.get_by_role("slider", name="Stimulus size").press("End")
    gain, _ = compute_gains(
        *(build_population(40, 30, 2, position) for position in (OTHER_POSITION, RECORDED_POSITION))
    )
    expect(student.locator(".summary")).to_contain_text(f"response gain of ×{gain:.2f}")
    expect(student).to_have_url(re.compile("stimulus_size=40"))
    student.get_by_role("link", name="Trial").click()
    expect(student.locator("#position")).to_have_text("3 / 8")
    expect(student.locator(".equations dl")).to_have_text(equations, use_inner_text=True)


def test_html_export_scrubs_offline_from_the_shown_state(open_page, new_visit, tmp_path):
    page = open_page("rule=heb&span=8&t=3&flip=1")
    expect(page.locator("#position")).to_have_text("3 / 8")
    expected_probabilities = page.locator(".attend strong").text_content()
    press_button(page, "Share")
    with page.expect_download() as download:
        page.get_by_role("button", name="Page that scrubs offline").click()
    download.value.save_as(tmp_path / "trial.html")

    offline = new_visit(offline=True).page
    offline.goto((tmp_path / "trial.html").as_uri())
    expect(offline.get_by_text("If wrong")).to_be_visible()
    for key in ("ArrowLeft", "ArrowLeft", "ArrowRight", "ArrowRight"):
        offline.keyboard.press(key)
    expect(offline.locator(".attend strong")).to_have_text(expected_probabilities)


def test_notebook_embeds_the_player_with_tooltips(new_visit, mnist_conv):
    trace = agl.trace(mnist_conv, agl.digits().images[4863], span=4, attention_rate=0.5, select=9)
    page = new_visit().page
    page.set_content(trace._repr_html_())
    frame = page.frame_locator("iframe")
    plot = frame.locator(".trajectories .plot").last
    plot.hover(position={"x": plot.bounding_box()["width"] / 2, "y": 2})
    expect(frame.locator(".tooltip")).to_contain_text("Output, class 9 at t = 2")
    expect(frame.locator("[data-tip=response]")).to_have_text(f"{trace.response[3][2, 9]:.3g}")


def test_every_neuron_model_renders_its_charts(open_path):
    page = open_path("neurons?model=gains&strength=9")
    expect(page.locator(".agl-error")).to_contain_text("strength cannot be '9'")
    expect(page.locator(".mark-line path")).to_have_count(8)
    page.get_by_text("Two stimuli at once").click()
    expect(page.locator(".mark-line path")).to_have_count(12)
    page.get_by_text("Feature similarity").click()
    expect(page.get_by_text(re.compile(r"^Conv 1: r = −?0\.\d\d"))).to_be_visible()
    expect(page.locator(".mark-rect path")).to_have_count(6)


def test_drawing_is_classified_and_encoded_in_the_url(open_path):
    page = open_path("?sample=yours&attend=own")
    draw_strokes(page, [(0.4, 0.2), (0.25, 0.55), (0.7, 0.55)], [(0.6, 0.25), (0.58, 0.85)])
    expect(page).to_have_url(re.compile(r"drawing=[\w-]+\.[\w-]+"))
    page.reload()
    expect(page.locator(".select strong")).to_contain_text("4")
    press_button(page, "Clear")
    expect(page.get_by_role("heading", name="Your own picture")).to_be_visible()


def test_uploaded_network_shows_its_class_names_and_examples(open_page, tmp_path):
    torch.manual_seed(0)
    sequential = nn.Sequential(nn.Conv2d(3, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(4 * 6 * 10, 2))
    network = agl.Network.from_torch(sequential, (3, 8, 12), classes=["<i>a</i>", "**b**"])
    images = torch.randint(256, (3, 3, 8, 12)) / 255
    agl.save(network, tmp_path / "with", examples=(images, np.array([0, 1, 0])))
    agl.save(network, tmp_path / "without")
    page = open_page("attend=own")
    page.get_by_text("Your own network").click()
    upload_file(page, "pets.safetensors", (tmp_path / "with").read_bytes(), "network_file")
    expect(page.locator("[name=sample]")).to_have_count(3)
    expect(page.locator(".select strong")).to_contain_text(
        network.classes[network.predict(images)[0].argmax()]
    )
    upload_file(page, "bare.safetensors", (tmp_path / "without").read_bytes(), "network_file")
    expect(page.locator(".agl-welcome")).to_contain_text("It knows <i>a</i>, **b**.")
