"""Which requests the server accepts, and how it starts and ends."""

import http.client
import re
import subprocess
import sys
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.browser import press_button
from tests.support.servers import ROOM_COMMAND, ROOM_HOST, ROOT, serve_app

WEBSOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
}


@pytest.mark.parametrize(
    ("host", "is_allowed"),
    [
        *((host, True) for host in ("localhost", "LOCALHOST.", "127.0.0.1", "[::1]", "agl.localhost")),
        *((host, False) for host in ("other.test", "localhost.other.test", "127.0.0.1.other.test")),
    ],
)
def test_default_server_accepts_only_loopback_host_headers(server, host, is_allowed):
    port, statuses = urlsplit(server.url).port, []
    for path, headers in (("/", {}), ("/_stcore/stream", WEBSOCKET)):
        connection = http.client.HTTPConnection("localhost", port, timeout=20)
        connection.request("GET", path, headers=headers | {"Host": f"{host}:{port}"})
        statuses.append(connection.getresponse().status)
        connection.close()
    assert statuses == ([200, 101] if is_allowed else [403, 403])


def test_room_links_work_under_a_base_path_and_teacher_cookie_survives_restart(new_visit, tmp_path):
    command, page = (*ROOM_COMMAND, "--server.baseUrlPath", "class/agl"), new_visit().page
    with serve_app(command, home=tmp_path) as server:
        page.request.get(f"{server.url}/class/agl/_stcore/health")  # The links are printed before it answers.
        class_link, teacher_link = re.findall(
            r"http://\S+", server.output.read_text().replace("127.0.0.1", ROOM_HOST)
        )
        page.goto(teacher_link)
        expect(page.get_by_text("Your own network")).to_be_visible()
        assert page.url == class_link
        page.get_by_role("link", name="Lessons").click()
        page.get_by_role("link", name="Open it with all controls").click()
        expect(page.locator("#position")).to_have_text("0 / 20")
        press_button(page, "Share")
        expect(page.locator(".agl-share a")).to_have_text(f"{class_link}?attend=own&t=0")
        page.goto("about:blank")
    with serve_app(command, home=tmp_path) as server:
        page.goto(f"{server.url.replace('localhost', ROOM_HOST)}/class/agl/")
        expect(page.get_by_text("Your own network")).to_be_visible()
        page.context.add_cookies([{"name": "agl_teacher", "value": "old", "domain": ROOM_HOST, "path": "/"}])
        page.reload()
        expect(page.locator(".agl-error")).to_contain_text("You are a guest now")


def test_the_process_exits_during_a_download():
    code = "import time, pages.services.dataset_jobs as jobs; jobs.DatasetJob('', lambda _: time.sleep(600))"
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True, timeout=60)
