"""What a page shows, shares and saves is what the user has chosen."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from playwright.sync_api import expect
from torch import nn

import agl_core as agl
from tests.support.browser import choose_option, draw_strokes, list_shown_samples, press_button, upload_file
from tests.support.images import encode_png, make_digit_image


def expect_rule(page, rule):
    expect(page.locator(".equations code")).to_have_text(rule)
    expect(page.get_by_role("radio", name=rule, exact=True)).to_be_checked()


def test_rule_and_rate_default_by_network_until_the_user_sets_them(open_page):
    page = open_page("sample=7")
    choose_option(page, "Network", "mnist-best")
    expect_rule(page, "wg")
    network, image = agl.load("mnist-best"), agl.digits().images[7]
    trace = agl.trace(network, image, select=int(network.predict(image[None])[0].topk(2).indices[1]))
    expect(page.locator(".attend em")).to_have_text(f"{trace.probabilities[-1, trace.selected]:.0%}")
    expect(page).to_have_url(re.compile(r"\?sample=7&network=mnist-best$"))
    choose_option(page, "Network", re.compile(r"^mnist-conv \("))
    expect_rule(page, "approx")

    page.get_by_role("radio", name="heb", exact=True).click()
    expect_rule(page, "heb")
    choose_option(page, "Network", "mnist-best")
    expect(page).to_have_url(re.compile("rule=heb.*network=mnist-best"))
    page.reload()
    expect_rule(page, "heb")


def test_share_link_has_the_pending_trial_and_the_current_iteration(open_page):
    page = open_page("span=200&flip=1")
    sample = list_shown_samples(page)[3]
    page.locator(f"[name=sample][value='{sample}']").click()
    press_button(page, "Share")
    expect(page.locator(".agl-share a")).to_have_text(re.compile(rf"\?sample={sample}&span=200$"))
    page.keyboard.press("Escape")
    expect(page).to_have_url(re.compile(f"sample={sample}"))

    press_button(page, "Play")
    expect(page.locator("#position")).to_have_text(re.compile(r"^[1-9]\d? / 200"))
    press_button(page, "Share")
    expect(page.locator(".agl-share a")).to_contain_text("&t=")
    t = page.locator(".agl-share a").text_content().rpartition("&t=")[2]
    expect(page.locator("#position")).to_have_text(f"{t} / 200")


@pytest.mark.parametrize(("query", "reward"), [("", 1), ("&flip=1", 0)])
def test_npz_export_has_the_displayed_reward(open_page, query, reward):
    page = open_page(f"span=2{query}")
    expect(page.locator(".phases [data-outcome]:visible strong").first).to_contain_text(f"r = {reward}")
    press_button(page, "Share")
    with page.expect_download() as download:
        page.get_by_role("button", name="Arrays").click()
    with np.load(download.value.path()) as arrays:
        assert arrays["reward"] == reward and (arrays["error"] > 0) == reward


def test_setting_b_copies_a_and_the_timeline_updates_the_active_tab(open_page):
    page = open_page("span=3&rule=heb")
    page.get_by_role("radio", name="Photos").click()
    press_button(page, "Use a photo of my own")
    upload_file(page, "three.png", encode_png(make_digit_image(1600)))
    page.get_by_text("Compare two settings").click()
    expect(page.locator(".panel-settings")).to_contain_text(["cifar10-conv · heb · T 3"] * 2)
    page.get_by_role("tab", name="Setting B").click()
    expect(page.locator(".timeline .setting-label")).to_have_text("B")
    page.locator(".timeline button").first.click()
    expect(page.locator(".panel-settings")).to_contain_text(["A cifar10-conv ·", "B cifar10-conv@610 ·"])


def test_upload_survives_reload_and_a_drawing_clears_its_label(open_path):
    page = open_path("?sample=yours&attend=own")
    upload_file(page, "three.png", encode_png(make_digit_image(1600)))
    expect(page.locator(".learning:visible h3")).to_contain_text("if r = 1")
    choose_option(page, "What it shows", "3")
    expect(page).to_have_url(re.compile("shows=3"))
    page.reload()
    expect(page.locator(".learning:visible h3 small")).to_have_text(re.compile("^r = 1"))
    draw_strokes(page, [(0.5, 0.2), (0.5, 0.8)])
    expect(page).to_have_url(re.compile("drawing="))
    assert "shows" not in page.url
    expect(page.locator(".phases")).to_contain_text("If right")


@pytest.mark.parametrize(("height", "width"), [(16, 64), (64, 16)])
def test_overlays_match_a_non_square_image(new_visit, height, width):
    torch.manual_seed(0)
    sequential = nn.Sequential(nn.Conv2d(1, 2, 3, padding=1), nn.ReLU(), nn.Flatten(), nn.Linear(2048, 2))
    trace = agl.trace(agl.Network.from_torch(sequential, (1, height, width)), torch.rand(1, height, width))
    page = new_visit().page
    page.set_content(trace._repr_html_())
    for view in (".responses", ".gradcam"):
        tile = page.frame_locator("iframe").locator(f"{view} .tile").first
        image, overlay = (tile.locator(part).bounding_box() for part in (".base-image", "canvas"))
        assert overlay == pytest.approx(image, abs=1)
        assert image["width"] / image["height"] == pytest.approx(width / height, rel=0.05)
        assert image["height"] < 250


def test_finished_round_keeps_its_score_after_policy_change_and_reload(open_path):
    page = open_path("look?mode=play&belief=amortised")
    page.get_by_label("Answer 1").click()
    expect(page.locator(".panel-settings")).to_have_count(2)
    agent, score = (
        page.locator(".panel-settings").last.text_content(),
        page.get_by_text("Right, of 1").text_content(),
    )
    page.get_by_role("radio", name="random").click()
    expect(page).to_have_url(re.compile("policy=random"))
    for _ in range(2):
        expect(page.locator(".panel-settings").last).to_have_text(agent)
        expect(page.get_by_text("Right, of 1")).to_have_text(score)
        page.reload()


def test_uploaded_sweep_survives_reload(open_path):
    page = open_path("results?sweep=own")
    page.locator("input[type=file]").set_input_files(Path(__file__).parents[1] / "sweeps/format-1/sweep.json")
    for _ in range(2):
        expect(page.locator(".agl-results h1")).to_contain_text("Rules")
        page.reload()


def test_answered_step_shows_its_question_and_metrics_and_navigates_back(open_path, server):
    page = open_path("lessons?lesson=4-weight-gain&step=2")
    press_button(page, "None")
    expect(page.locator(".step .question")).to_contain_text("How many does wg change")
    expect(page.locator(".extra-measures li")).to_contain_text(
        [re.compile(r"Cosine.*A 0\.\d+ B 1"), "sign A 0 B"]
    )
    press_button(page, "Back")
    expect(page.locator(".step h1")).to_contain_text("step 1 of 3")
    assert (server.home / "lessons").is_dir()


def test_hide_parameter_applies_to_one_page_only(open_page):
    page = open_page("hide=network")
    expect(page.get_by_role("combobox", name="Network")).to_be_hidden()
    page.get_by_role("link", name="Train").click()
    expect(page).to_have_url(re.compile(r"/train\?hide=trial\.network"))
    page.reload()
    expect(page.get_by_role("radiogroup", name="Network")).to_be_visible()
    page.get_by_role("link", name="Trial").click()
    expect(page.get_by_role("radiogroup", name="Rule")).to_be_visible()
    expect(page.get_by_role("combobox", name="Network")).to_be_hidden()
