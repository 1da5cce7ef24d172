"""The wheel, installed away from the checkout and run from a directory that holds another app."""

import json
import os
import subprocess
import sys

import pytest
from playwright.sync_api import expect

from tests.support.images import make_digit_image
from tests.support.servers import ROOT, serve_app


@pytest.fixture(scope="module")
def site_packages(tmp_path_factory):
    target = tmp_path_factory.mktemp("site-packages")
    options = ["--quiet", "--no-deps", "--no-build-isolation", "--target", target]
    subprocess.run([sys.executable, "-m", "pip", "install", *options, ROOT], check=True)
    return target


@pytest.fixture
def agl_command(site_packages, tmp_path, monkeypatch):
    (tmp_path / "pages").mkdir()
    for conflicting_file in ("app.py", "pages/__init__.py"):
        (tmp_path / conflicting_file).write_text("raise SystemExit('the wrong app')")
    monkeypatch.setenv("PYTHONPATH", str(site_packages), prepend=os.pathsep)
    return str(site_packages / "bin" / "agl")


def test_installs_one_package(site_packages):
    names = {path.name for path in site_packages.iterdir() if path.suffix != ".dist-info"}
    assert names == {"agl_core", "bin"}


def test_the_app_runs_from_any_directory_with_its_own_configuration(agl_command, tmp_path, new_visit):
    with serve_app([agl_command, "app"], tmp_path) as server:
        page = new_visit().open(server.url)
        expect(page.locator(".select strong")).to_contain_text("9")
        expect(page.locator("#play")).to_have_css("background-color", "rgb(91, 63, 212)")


def test_trace_runs_from_any_directory(agl_command, tmp_path):
    make_digit_image(1600).save(tmp_path / "three.png")
    output = subprocess.check_output([agl_command, "trace", "three.png", "--json"], cwd=tmp_path)
    assert json.loads(output)["predicted"] == 3
