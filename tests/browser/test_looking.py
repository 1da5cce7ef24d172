"""The Look page in Chromium, checked against episodes from the API."""

import re

from playwright.sync_api import expect

import agl_core as agl
from agl_core.utils.formatting import format_percent
from pages.views.look.background_inference import InferenceThread
from pages.views.look.state import DEFAULT_SEED, LookView
from tests.support.waiting import wait_until


def expect_frame(page, episode, t):
    expect(page.locator("#position")).to_have_text(f"{t} / {len(episode.places)}")
    expect(page.locator(".bar .value")).to_have_text(
        [format_percent(probability) for probability in episode.frames[t].belief.tolist()]
    )


def test_scrubbing_shows_the_belief_and_glimpses_of_each_frame(open_path):
    page = open_path("look?levels=010000020000&seed=1&looks=99&t=2")
    levels = [0, 1, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0]
    episode = agl.episode(levels, seed=1)
    expect_frame(page, episode, 2)
    expect(page.locator(".agl-error")).to_contain_text("looks cannot be '99'")
    page.keyboard.press("ArrowRight")
    expect_frame(page, episode, 3)
    read_opacities = "elements => elements.map(element => Number(getComputedStyle(element).opacity))"
    assert page.locator(".true-scene .visited").evaluate_all(read_opacities) == [
        i < 3 for i in range(len(episode.places))
    ]
    assert page.locator(".next").evaluate_all(read_opacities).index(1) == 3
    read_alphas = (
        "canvas => canvas.getContext('2d').getImageData(0, 0, 5, 5).data.filter((_, i) => i % 4 == 3)"
    )
    alphas = page.get_by_role("img", name="The looks so far").evaluate(
        f"canvas => [...({read_alphas})(canvas)]"
    )
    assert {position for position, alpha in enumerate(alphas) if alpha} == set(episode.places[:3])

    page.get_by_label("Row 4: off").click()
    levels[3] = 1
    expect(page).to_have_url(re.compile("levels=010100020000"))
    expect_frame(page, agl.episode(levels, seed=1), 3)


def test_digit_episode_shows_its_glimpses_on_a_gradcam_map(open_path):
    page = open_path("look?")
    page.get_by_role("radio", name="Digits").click()
    page.locator("[name=sample][value='1503']").click()
    episode = agl.episode(agl.digits().images[1503], world="digits", seed=DEFAULT_SEED)
    expect(page).to_have_url(re.compile("digit=1503"))
    expect_frame(page, episode, len(episode.places))
    expect(page.get_by_alt_text("Grad-CAM")).to_be_visible()
    expect(page.locator(".gain-model .visited")).to_have_count(len(episode.places))


def test_game_hides_the_scene_until_the_user_answers(open_path):
    page = open_path("look?mode=play&looks=2")
    for remaining_looks, position in ((1, "row 1, column 2"), (0, "row 3, column 3")):
        page.get_by_label(f"Look at {position}").click()
        expect(page.locator(".remaining b")).to_have_text(str(remaining_looks))
    expect(page.get_by_label("Look at row 5, column 5")).to_be_disabled()
    expect(page.locator(".true-scene")).to_have_count(0)
    measurement = page.locator(".board span").last.inner_text()
    page.get_by_label("Answer 1").click()
    expect(page.locator(".panel-settings")).to_contain_text(["You 2 of 2 looks", "The agent"])
    expect(page.locator(".phases").first).to_contain_text(measurement)
    correct_answer = page.locator(".bar.correct .name").first.inner_text()[0]
    expect(page.get_by_text(f"of 1: you {int(correct_answer == '1')}")).to_be_visible()
    page.get_by_role("button", name="Next round").click()
    expect(page.locator(".remaining b")).to_have_text("2")


def test_slow_inference_shows_progress_until_stopped(open_path):
    page = open_path("look?belief=variational")
    expect(page.get_by_text(re.compile(r"step [1-9]\d* of 300"))).to_be_visible()
    page.get_by_role("button", name="Stop", exact=True).click()
    expect(page.get_by_role("button", name="Start again")).to_be_visible()
    expect(page.get_by_text("Stopped before it had answered.")).to_be_visible()


def test_stop_request_ends_the_inference_thread():
    view = LookView(belief="variational")
    inference = InferenceThread(view.settings, view.scene)
    wait_until(lambda: inference.step > 0)
    inference.request_stop()
    wait_until(lambda: not inference.thread.is_alive())
    assert inference.frames == [] and inference.step < inference.step_count - 1
