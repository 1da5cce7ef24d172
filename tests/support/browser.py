"""Actions and assertions that several browser tests use."""

from playwright.sync_api import expect

import agl_core as agl
from tests.support.waiting import wait_until


def choose_option(page, label, option):
    page.get_by_role("combobox", name=label).locator("visible=true").click()
    page.get_by_role("option", name=option).locator("visible=true").click()


def list_shown_samples(page):
    return [int(tile.get_attribute("value")) for tile in page.locator("[name=sample]").all()]


def press_button(page, name):
    # Streamlit's header shows its own Stop button while a script runs.
    page.get_by_role("button", name=name, exact=True).and_(page.locator(":not([kind=header])")).click()


def set_number(page, label, value):
    if not page.get_by_label("Epochs", exact=True).is_visible():
        page.get_by_text("More settings").click()
    page.get_by_label(label, exact=True).fill(str(value))
    page.get_by_label(label, exact=True).press("Enter")


def expect_states(page, *states):
    expect(page.locator(".run-card .state")).to_contain_text(list(states), ignore_case=True, timeout=60_000)


def get_step(page):
    return int(page.locator(".run-card").first.get_attribute("data-step"))


def expect_progress(page, past_step):
    wait_until(lambda: get_step(page) > past_step, interval=0.1)


def open_shown_run(page, server, index=0):
    return agl.open_run(server.home / "runs" / page.locator(".run-card").nth(index).get_attribute("title"))


def draw_strokes(page, *strokes):
    box = page.get_by_label("Drawing pad").bounding_box()
    for stroke in strokes:
        for i, (x, y) in enumerate(stroke):
            page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=3)
            if i == 0:
                page.mouse.down()
        page.mouse.up()


def upload_file(page, name, content, key="own_file"):
    page.locator(f".st-key-{key} input[type=file]").set_input_files(
        {"name": name, "mimeType": "image/png", "buffer": content}
    )
