"""Only a user's edit may modify a run, and every run that trains is shown."""

import re
import shutil

import psutil
import pytest
from playwright.sync_api import expect

import agl_core as agl
from agl_core.config.training import TrainingOptions
from agl_core.training.run_directory import is_locked
from agl_core.training.trainer import Trainer
from tests.support.browser import expect_progress, expect_states, get_step, open_shown_run, press_button
from tests.support.images import make_digit_image
from tests.support.servers import serve_app


@pytest.fixture(scope="module")
def isolated_server():
    """A server for this module alone, whose tests count its runs and kill its training process."""
    with serve_app() as server:
        yield server


@pytest.fixture
def open_train(new_visit, isolated_server):
    for directory in isolated_server.home.glob("runs/*"):
        shutil.rmtree(directory)

    def open_train(query):
        page = new_visit().page
        page.goto(f"{isolated_server.url}/train?{query}")
        expect(page.get_by_role("button", name="Start")).to_be_visible()
        return page

    return open_train


def list_training_runs(server):
    return [directory.name for directory in server.home.glob("runs/*") if is_locked(directory)]


def select_run(page, rule):
    page.locator(".st-key-watched").get_by_text(rule, exact=True).click()
    expect(page.locator(".run-card.selected h2")).to_contain_text(rule)


def test_opening_and_closing_the_rates_popover_modifies_no_run(open_train, isolated_server):
    page = open_train("rules=approx,ebp,wg&network=tiny&epochs=5000")
    press_button(page, "Start")
    expect_states(page, *["training"] * 3)
    press_button(page, "Pause")
    expect_states(page, *["paused"] * 3)
    select_run(page, "wg")
    page.get_by_role("button", name="Rates").click()
    expect(page.get_by_role("slider", name="Attention rate of wg")).to_be_visible()
    page.keyboard.press("Escape")
    expect(page.get_by_role("slider", name="Attention rate of wg")).to_have_count(0)
    select_run(page, "ebp")
    press_button(page, "Resume")
    expect_states(page, *["training"] * 3)
    press_button(page, "Stop")
    expect_states(page, *["stopped"] * 3)
    select_run(page, "approx")
    select_run(page, "wg")

    expect(page.locator(".run-card .rates")).to_have_text(
        ["rate 0.01 · weight rate 0.01", "rate 0.005", "rate 0.2 · weight rate 0.2"], use_inner_text=True
    )
    records = [open_shown_run(page, isolated_server, index).record for index in range(3)]
    assert [(record.changes, record.test_accuracy is None) for record in records] == [([], False)] * 3


def test_resume_after_collapse_uses_the_advised_rate(open_train, isolated_server):
    page = open_train("network=tiny&epochs=5000&approx_rate=0.007")
    press_button(page, "Start")
    expect_progress(page, 200)
    page.get_by_role("button", name="Rates").click()
    slider = page.get_by_role("slider", name="Attention rate")
    for key, rate in (
        ("ArrowLeft", 0.005),
        ("ArrowLeft", 0.002),
        ("ArrowRight", 0.005),
        ("ArrowRight", 0.007),
    ):
        page.keyboard.press(key) if rate == 0.002 else slider.press(key)  # It keeps the focus.
        expect(page.locator(".run-card .rates")).to_contain_text(f"rate {rate} ·")
    slider.press("End")
    page.keyboard.press("Escape")
    expect(page.locator(".agl-error")).to_contain_text("Lower the rate from 50 to 0.01", timeout=60_000)

    press_button(page, "Resume")
    expect_states(page, "training")
    press_button(page, "Pause")
    expect_states(page, "paused")
    assert open_shown_run(page, isolated_server).record.rates.attention_rate == 0.01


def test_double_click_starts_one_run_group_and_pause_stops_all_seven_runs(open_train, isolated_server):
    page = open_train("network=sigmoid&epochs=5000&rules=approx,heb,clipped,wg,ebp,qagrel,agrel")
    for count in (7, 14):
        previous = page.url
        if count > 7:
            page.wait_for_timeout(1000)  # An earlier click would count as part of the first double click.
        page.get_by_role("button", name="Start").dblclick(delay=40)
        expect(page).not_to_have_url(previous)
        expect_states(page, *["training"] * 7)
        press_button(page, "Pause")
        expect_states(page, *["paused"] * 7)
        assert list_training_runs(isolated_server) == []
        assert len([*isolated_server.home.glob("runs/*")]) == count


def test_background_run_is_listed_while_another_run_is_open(open_train, isolated_server):
    Trainer.start(
        agl.dataset("digits"), TrainingOptions(network="sigmoid"), isolated_server.home / "runs" / "other"
    ).save_and_close()
    page = open_train("network=tiny&epochs=5000")
    press_button(page, "Start")
    expect_states(page, "training")
    page.goto(f"{isolated_server.url}/train?run=other")
    press_button(page, "1 other run of yours is training: open it")
    expect_states(page, "training", "paused")
    press_button(page, "Pause")
    expect_states(page, "paused", "paused")


def test_killed_worker_is_reported_and_another_browser_can_resume(open_train, isolated_server):
    first = open_train("network=tiny&epochs=5000")
    press_button(first, "Start")
    expect_progress(first, 10)
    for child in psutil.Process(isolated_server.pid).children():
        child.kill()
    expect(first.locator(".agl-error")).to_contain_text("ended unexpectedly", timeout=60_000)

    second = open_train(first.url.partition("?")[2])
    expect_states(second, "its trainer was killed")
    step = get_step(second)
    press_button(second, "Resume")
    expect_progress(second, step)
    expect(second.locator(".agl-error")).to_have_count(0)
    press_button(second, "Pause")
    expect_states(second, "paused")


def test_reload_preserves_the_probe_settings(open_train, isolated_server):
    agl.train(network="tiny", epochs=1, out=isolated_server.home / "runs" / "done")
    page = open_train("run=done")
    page.get_by_role("tab", name="Probe").click()
    page.locator(".st-key-probe_gallery [name=sample]").nth(2).click()
    page.get_by_role("radio", name="As it trains").click()
    page.get_by_label("Attend to 8").click()
    expected = "attending to “8” in a picture of “[0-9]”, probed with approx at rate 0.01"
    expect(page.locator(".probe")).to_contain_text(re.compile(expected))
    expect(page).to_have_url(re.compile("probe_sample=2&probe_attend=.*probe_strength=training"))
    heading = page.locator(".probe").text_content()
    page.reload()
    expect(page.locator(".probe")).to_have_text(heading)


def test_handwriting_toggle_reimports_the_current_upload(open_train, tmp_path):
    for index in [*range(5), *range(500, 505)]:
        (directory := tmp_path / "pens" / str(index // 500)).mkdir(parents=True, exist_ok=True)
        make_digit_image(index).resize((40, 40)).save(directory / f"{index}.png")
    page = open_train("")
    page.get_by_role("button", name="Your own pictures").click()
    page.locator("input[type=file]").set_input_files(
        shutil.make_archive(tmp_path / "pens", "zip", tmp_path / "pens")
    )
    for size in ("40×40", "28×28", "40×40"):
        expect(page.get_by_text(f"2 classes, {size}")).to_be_visible()
        if not page.get_by_text("Handwriting", exact=True).is_visible():
            page.get_by_role("button", name="Your own pictures").click()
        page.get_by_text("Handwriting", exact=True).click()
