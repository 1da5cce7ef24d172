import re
import shutil

import pytest
from playwright.sync_api import expect

import agl_core as agl
from agl_core.config.training import TrainingOptions
from agl_core.training.trainer import Trainer
from tests.support.browser import expect_states, press_button, set_number
from tests.support.images import write_image_directory
from tests.support.servers import ROOM_COMMAND, ROOM_HOST, serve_app


@pytest.fixture(scope="module")
def room():
    with serve_app(ROOM_COMMAND) as server:
        yield server._replace(url=server.url.replace("localhost", ROOM_HOST))


def read_option_text(page, label):
    page.get_by_role("combobox", name=label).click()
    expect(page.get_by_role("option").first).to_be_visible()
    names = " ".join(page.get_by_role("option").all_text_contents())
    page.keyboard.press("Escape")
    return names


def test_guests_access_only_their_own_data_and_the_teacher_accesses_all(room, new_visit, tmp_path):
    private = Trainer.start(
        agl.dataset("digits"), TrainingOptions(network="sigmoid"), room.home / "runs" / "private"
    )
    private.save_and_close()
    owner, guest, teacher = (new_visit().page for _ in range(3))

    owner.goto(f"{room.url}/train?epochs=61&network=sigmoid")
    assert not owner.evaluate("isSecureContext")
    owner.get_by_role("button", name="Your own pictures").click()
    pets = write_image_directory(tmp_path / "pets")
    owner.locator("input[type=file]").set_input_files(shutil.make_archive(pets, "zip", pets))
    expect(owner.get_by_text("3 classes, 20×20 colour")).to_be_visible()
    expect(owner.get_by_label(re.compile("on this machine|from elsewhere"))).to_have_count(0)
    owner.keyboard.press("Escape")
    press_button(owner, "Start")
    expect(owner.locator(".agl-error")).to_contain_text("epochs can be 60 at most")
    set_number(owner, "Epochs", 1)
    press_button(owner, "Start")
    expect_states(owner, "finished")
    expect(owner).to_have_url(re.compile("data=pets.*run="))
    run = owner.locator(".run-card").get_attribute("title")

    guest.goto(f"{owner.url}&run=private")
    expect(guest.locator(".agl-error")).to_contain_text(
        ["no such dataset", f"no run named '{run}'", "'private'"]
    )
    assert "pets" not in read_option_text(guest, "Data")
    guest.goto(f"{room.url}/?network={run}@latest")
    expect(guest.locator(".agl-error")).to_contain_text("no run named")
    assert "sigmoid" not in read_option_text(guest, "Network")
    expect(guest.get_by_text("Your own network")).to_have_count(0)

    teacher.goto(room.url + re.search(r"/teacher/\S+", room.output.read_text())[0])
    assert "teacher" not in teacher.url
    teacher.goto(f"{room.url}/train?run=private&run={run}")
    expect_states(teacher, "paused", "finished")
    press_button(teacher, "Step one batch")
    expect(teacher.locator(".run-card").first).to_have_attribute("data-step", "1")

    guest.goto(f"{room.url}/train?run=private")
    expect(guest.get_by_text("you can only watch")).to_be_visible()
    expect(guest.get_by_role("button", name="Resume")).to_be_disabled()


def test_guest_can_share_and_export_but_not_use_teacher_features(room, new_visit):
    guest = new_visit().open(room.url)
    press_button(guest, "Share")
    expect(guest.get_by_alt_text("QR code")).to_be_visible()
    with guest.expect_download() as download:
        guest.get_by_role("button", name="Table").click()
    assert download.value.path().read_text("utf-8-sig").startswith("iteration,p(0)")
    guest.goto(f"{room.url}/look?belief=variational")
    expect(guest.locator(".agl-error")).to_contain_text("the teacher's")
    assert guest.goto(f"{room.url}/teacher/wrong-key").status == 403
