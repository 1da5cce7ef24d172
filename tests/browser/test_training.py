import re
import shutil
import sys
import threading
from textwrap import dedent

import pytest
from playwright.sync_api import expect

import agl_core as agl
from agl_core.config.training import TrainingOptions
from agl_core.training.trainer import Trainer
from tests.support.browser import (
    choose_option,
    expect_progress,
    expect_states,
    get_step,
    open_shown_run,
    press_button,
    set_number,
)
from tests.support.images import write_image_directory
from tests.support.mirror import compute_md5, make_mnist_files, serve_mirror
from tests.support.servers import serve_app


@pytest.fixture
def open_train(new_visit, server):
    """Open the Train page. Afterwards, pause any run that would queue the next test's runs behind it."""
    pages = []

    def open_train(query="", url=server.url):
        page = new_visit().page
        page.goto(f"{url}/train?{query}")
        expect(page.get_by_role("button", name="Start")).to_be_visible()
        if url == server.url:
            pages.append(page)
        return page

    yield open_train
    for page in pages:
        page.goto(f"{server.url}/train")
        expect(page.locator(".run-card, .agl-welcome").first).to_be_visible()
        if page.locator(".run-card").count():
            press_button(page, "Pause")
            expect(page.get_by_role("button", name="Resume")).to_be_visible()


def start_long_run(page):
    set_number(page, "Epochs", 5000)
    press_button(page, "Start")


def test_run_survives_reload_and_its_snapshots_open_in_the_player(open_train, server):
    page = open_train()
    start_long_run(page)
    expect_states(page, "training")
    expect_progress(page, 20)
    run, before = open_shown_run(page, server), get_step(page)

    page.reload()

    expect_states(page, "training")
    expect_progress(page, before)
    assert open_shown_run(page, server).directory == run.directory
    lines = page.locator(".trajectories .lines").first
    expect(lines.locator("polyline")).to_have_count(40)
    points = lines.locator("polyline").first.get_attribute("points")
    expect(lines.locator("polyline").first).not_to_have_attribute("points", points)

    page.get_by_label("Open the snapshot after 256 trials").click()

    expect(page).to_have_url(re.compile(f"network={run.directory.name}%408"))
    probability = run.network(8).predict(agl.dataset("digits").validation.images[273:274] / 255).max()
    expect(page.locator(".attend strong")).to_contain_text(
        re.compile(f"^({probability:.0%}|{probability:.1%}) →")
    )
    page.get_by_role("slider", name="Iteration").fill("3")
    expect(page.locator(".gradcam")).to_contain_text("At t = 3")
    page.reload()
    expect(page.locator(".attend strong")).to_contain_text(
        re.compile(f"^({probability:.0%}|{probability:.1%}) →")
    )

    page.get_by_role("link", name="Train").click()

    expect_states(page, "training")
    assert open_shown_run(page, server).directory == run.directory
    for trials, step in (("0", 0), ("576", 18)):
        page.get_by_label(f"Open the snapshot after {trials} trials").click()
        expect(page.get_by_role("combobox", name="Network")).to_have_value(re.compile(f", {trials} trials"))
        expect(page).to_have_url(re.compile(f"%40{step}&attend=own$"))
        page.get_by_role("link", name="Train").click()


def test_run_controls_pause_step_resume_change_rate_and_stop(open_train, server):
    page = open_train()
    start_long_run(page)
    expect_progress(page, 10)
    press_button(page, "Pause")
    expect_states(page, "paused")
    paused_step = get_step(page)
    press_button(page, "Step one batch")
    expect(page.locator(".run-card")).to_have_attribute("data-step", str(paused_step + 1))
    press_button(page, "Resume")
    expect_progress(page, paused_step + 1)
    page.get_by_role("button", name="Rates").click()
    page.get_by_role("slider", name="Attention rate").press("ArrowLeft")
    expect(page.locator(".run-card")).to_contain_text("rate 0.002")
    expect(page.locator(".rate-marker")).to_have_count(2)
    page.keyboard.press("Escape")
    press_button(page, "Stop")
    expect_states(page, "stopped")

    record = open_shown_run(page, server).record
    assert [(change.attention_rate, change.step > paused_step) for change in record.changes] == [
        (0.002, True)
    ]
    expect(page.locator(".state")).to_contain_text(f"{record.test_accuracy:.1%} on the test set")


def test_two_rules_train_together_and_a_confusion_cell_lists_its_samples(open_train, server):
    page = open_train()
    page.get_by_text("ebp", exact=True).click()
    set_number(page, "Epochs", 1)
    page.get_by_text("Separate feedback weights").click()
    press_button(page, "Start")
    expect_states(page, "finished", "finished")
    expect(page.locator(".curve h4")).to_contain_text(["Accuracy", "Reward", "Feedback angle"])
    expect(page.locator(".curve").first.locator("polyline")).to_have_count(2)
    page.locator(".st-key-watched").get_by_text("ebp").click()
    expect(page.locator(".probe")).to_contain_text("ebp itself does not attend")

    images, labels = agl.dataset("digits").validation
    predictions = open_shown_run(page, server, 1).network().predict(images / 255).argmax(1)
    last = int((predictions != labels).nonzero()[-1])
    members = ((labels == labels[last]) & (predictions == predictions[last])).nonzero()[:, 0].tolist()
    page.locator(f".matrix [value='{labels[last]},{predictions[last]}']").click()
    expect(page.locator(".cell-images h3")).to_contain_text(
        f"“{labels[last]}” read as “{predictions[last]}”: {len(members)}"
    )
    assert [
        int(tile.get_attribute("value")) for tile in page.locator(".cell-images [name=sample]").all()
    ] == members
    page.locator(".cell-images [name=sample]").last.click()
    expect(page.locator(".prediction").last).to_contain_text(re.compile(f"✕.*“{predictions[last]}”"))
    expect(page.locator(".probe")).to_contain_text(f"in a picture of “{labels[last]}”")


def test_second_visitor_is_queued_and_cannot_modify_another_visitors_run(open_train, server):
    first, second = open_train(), open_train()
    start_long_run(first)
    expect_states(first, "training")

    second.goto(first.url)
    expect(second.get_by_text("you can only watch")).to_be_visible()
    for name in ("Step one batch", "Stop", "Resume"):
        expect(second.locator(".st-key-run_controls").get_by_role("button", name=name)).to_be_disabled()
    press_button(second, "Start new")
    expect_states(second, "queued")
    assert get_step(second) == 0

    press_button(first, "Pause")
    expect_states(second, "training")
    assert open_shown_run(first, server).directory != open_shown_run(second, server).directory


def test_divergence_shows_advice_and_keeps_a_snapshot(open_train):
    page = open_train()
    page.get_by_text("qagrel", exact=True).first.click()
    set_number(page, "Epochs", 1)
    set_number(page, "Rate of qagrel", 50)
    press_button(page, "Start")
    expect_states(page, "finished", "diverged")
    expect(page.locator(".agl-error")).to_contain_text(
        re.compile("qagrel: Training diverged.*Lower the rate from 50")
    )
    page.locator(".st-key-watched").get_by_text("qagrel").click()
    expect(page.locator(".timeline a")).to_have_count(1)


def test_uploaded_zip_trains_and_class_names_are_escaped(open_train, tmp_path):
    directory = write_image_directory(tmp_path / "pets", ("<img src=x onerror=a>", "**猫**", "c"))
    (directory / "c" / "cut.png").write_bytes(b"\x89PNG")
    page = open_train()
    page.get_by_role("button", name="Your own pictures").click()
    page.locator("input[type=file]").set_input_files(shutil.make_archive(tmp_path / "bad", "zip", directory))
    expect(page.locator(".agl-error")).to_contain_text("c/cut.png is not an image")
    (directory / "c" / "cut.png").unlink()
    if not page.locator("input[type=file]").count():
        page.get_by_role("button", name="Your own pictures").click()
    page.locator("input[type=file]").set_input_files(shutil.make_archive(directory, "zip", directory))
    expect(page.get_by_text("3 classes, 20×20 colour")).to_be_visible()
    page.keyboard.press("Escape")
    page.get_by_text("dense", exact=True).click()
    set_number(page, "Epochs", 20)
    press_button(page, "Start")
    expect(page.locator(".state")).to_contain_text("Finished: 100.0% on the test set")
    expect(page.locator(".matrix .row")).to_have_text(["**猫**", "<img src=x onerror=a>", "c"])
    page.locator(".timeline a").last.click()
    expect(page.locator(".select strong")).to_contain_text("**猫**")
    expect(page.get_by_text("Grad-CAM needs a convolution")).to_be_visible()


def test_external_run_opens_by_typed_path_but_not_from_a_url(open_train, tmp_path):
    record = agl.train(network="sigmoid", epochs=1, out=tmp_path / "external").record
    page = open_train(f"run={tmp_path / 'mine'}")
    expect(page.locator(".agl-error")).to_contain_text("There is no run named")
    page.get_by_role("tab", name="Runs").click()
    page.get_by_label("Open a run from elsewhere").fill(f'"{tmp_path / "external"}"')
    page.keyboard.press("Enter")
    expect(page.locator(".state")).to_contain_text(f"{record.test_accuracy:.1%} on the test set")
    press_button(page, "Train as long again")
    expect(page.locator(".detail")).to_contain_text("7,200 trials")


def test_run_locked_by_another_process_is_read_only_and_refreshes(open_train, server):
    trainer = Trainer.start(
        agl.dataset("digits"), TrainingOptions(network="sigmoid"), server.home / "runs" / "shell"
    )
    page = open_train("run=shell")
    expect_states(page, "Training in another program")
    expect(page.get_by_role("button", name="Resume")).to_be_disabled()
    trainer.train_step()
    trainer.save_and_close()
    expect_states(page, "paused")
    assert get_step(page) == 1


def test_interrupted_download_shows_its_progress_and_then_the_error(open_train):
    files, disconnect = make_mnist_files(), threading.Event()
    resources = [(name, compute_md5(content)) for name, content in files.items()]
    with serve_mirror(files, disconnect) as address:
        patches = dedent(f"""
            import runpy, torchvision.datasets as datasets, agl_core.data.downloads as downloads
            downloads.STALL_TIMEOUT_SECONDS = 120
            datasets.MNIST.mirrors = ['{address}/stall/']
            datasets.FashionMNIST.mirrors = ['{address}/good/']
            datasets.MNIST.resources = datasets.FashionMNIST.resources = {resources}
            runpy.run_module('streamlit', run_name='__main__')
        """)
        with serve_app([sys.executable, "-c", patches, "run", "app.py"]) as server:
            page = open_train(url=server.url)
            choose_option(page, "Data", re.compile("^MNIST"))
            expect(page.get_by_role("button", name="Start")).to_be_disabled()
            press_button(page, "Download MNIST")
            expect(page.get_by_text("Downloading MNIST: 50%")).to_be_visible()
            disconnect.set()
            expect(page.locator(".agl-error")).to_contain_text("closed after")
            choose_option(page, "Data", "Fashion-MNIST")
            press_button(page, "Download Fashion-MNIST")
            expect(page.get_by_text("450 images to train")).to_be_visible()
            expect(page.get_by_role("button", name="Start")).to_be_enabled()
