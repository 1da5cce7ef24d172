import re
import sys
from textwrap import dedent

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from torchvision.datasets import CIFAR10

import agl_core as agl
from agl_core.data.image_io import read_image
from agl_core.networks.pretrained import read_model_card
from agl_core.utils.formatting import format_percent
from tests.support.browser import choose_option, upload_file
from tests.support.images import encode_png, make_digit_image
from tests.support.mirror import compute_md5, make_cifar_archive, serve_mirror
from tests.support.servers import serve_app


@pytest.fixture(scope="module")
def photo():
    """Something grey on water, under a sky."""
    pixels = np.full((480, 640, 3), (150, 190, 235), np.uint8)
    pixels[300:], pixels[240:330, 120:520], pixels[170:240, 280:400] = (20, 70, 130), 60, 235
    return encode_png(Image.fromarray(pixels))


def test_uploaded_image_is_traced_by_every_snapshot_without_a_download(open_page, photo):
    page = open_page()
    page.get_by_role("radio", name="Photos").click()
    expect(page.get_by_role("button", name="Download CIFAR-10")).to_be_visible()
    page.get_by_role("button", name="Use a photo of my own").click()
    upload_file(page, "<b>notes</b>.png", b"not a picture")
    expect(page.locator(".agl-error")).to_contain_text("notes</b>.png is not an image")

    upload_file(page, "ship.png", photo)
    image, snapshots = read_image(photo, (3, 32, 32)), read_model_card("cifar10-conv").snapshots
    networks = [agl.load("cifar10-conv", step=snapshot.step) for snapshot in snapshots]
    traces = [agl.trace(network, image) for network in networks]
    expected_predictions = [
        f"{format_percent(float(t.probabilities[0].max()))} “{networks[0].classes[t.predicted]}”"
        for t in traces
    ]
    expect(page.locator(".timeline .prediction")).to_have_text(expected_predictions)
    expect(page.locator(".phases [data-outcome] strong").first).to_contain_text("If right")

    page.locator(".timeline button").first.click()
    expect(page).to_have_url(re.compile(f"cifar10-conv%40{snapshots[0].step}"))
    probability = traces[0].probabilities[:, traces[0].selected]
    expect(page.locator(".attend strong")).to_contain_text(
        format_percent(float(probability[-1]), int(probability[-1] - probability[0] < 0.05))
    )
    choose_option(
        page, "What it shows", networks[0].classes[traces[0].selected - 1 if traces[0].selected else 1]
    )
    expect(page.locator(".phases [data-outcome] strong").first).to_contain_text("Wrong")

    page.get_by_role("radio", name="Clutter").click()
    expect(page).to_have_url(re.compile("network=clutter-best"))
    expect(page.locator("[name=sample]")).to_have_count(15)
    page.get_by_role("radio", name="Digits").click()
    expect(page.locator(".select strong")).to_contain_text("9")
    page.get_by_role("radio", name="Yours").click()
    upload_file(page, "three.png", encode_png(make_digit_image(1600)))
    expect(page.locator(".select p")).to_contain_text("it would say 3")


def test_download_button_fills_the_gallery(new_visit):
    archive, members = make_cifar_archive(CIFAR10, 10)
    checksums = {name: compute_md5(content) for name, content in members.items()}
    with serve_mirror({"cifar": archive}) as url:
        code = f"""
            import runpy
            from torchvision.datasets import CIFAR10 as C
            checksums, C.url, C.tgz_md5 = {checksums}, "{url}/good/cifar", "{compute_md5(archive)}"
            for entry in C.train_list + C.test_list:
                entry[1] = checksums[entry[0]]
            C.meta["md5"] = checksums[C.meta["filename"]]
            runpy.run_module("streamlit", run_name="__main__")
        """
        with serve_app([sys.executable, "-c", dedent(code), "run", "app.py"]) as server:
            page = new_visit().page
            page.goto(
                f"{server.url}/?network=cifar10-conv@{read_model_card('cifar10-conv').snapshots[-1].step}"
            )
            page.get_by_role("button", name="Download CIFAR-10").click()
            expect(page.locator("[name=sample]")).to_have_count(15)
            expect(page.locator(".timeline button")).to_have_count(
                len(read_model_card("cifar10-conv").snapshots)
            )
            expect(page.get_by_label("Attend to horse").first).to_be_visible()
            expect(page.locator(".agl-error")).to_have_count(0)
