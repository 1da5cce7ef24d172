import pytest
from playwright.sync_api import expect

from tests.support.servers import LAPTOP_VIEWPORT, ROOM_HOST, launch_chromium, serve_app

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def browser():
    # A test's page closes before optimising its scripts can repay the CPU time.
    with launch_chromium("--js-flags=--no-maglev --no-turbofan") as browser:
        yield browser


@pytest.fixture(scope="session")
def server():
    with serve_app() as server:
        yield server


class Visit:
    """A browser page that records its request URLs, WebSocket frame sizes and script errors."""

    def __init__(self, browser, **options):
        self.page = browser.new_page(**{"viewport": LAPTOP_VIEWPORT} | options)
        self.urls, self.sent, self.received, self.errors = [], [], [], []
        self.page.on("request", lambda request: self.urls.append(request.url))
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("websocket", self._record_frames)

    def _record_frames(self, socket):
        self.urls.append(socket.url)
        socket.on("framesent", lambda frame: self.sent.append(len(frame)))
        socket.on("framereceived", lambda frame: self.received.append(len(frame)))

    def open(self, url):
        self.page.goto(url)
        self.page.locator(".tiles").wait_for(timeout=60_000)
        self.page.locator("#views canvas, .agl-error").first.wait_for()
        return self.page


@pytest.fixture
def new_visit(browser):
    """Create visits, and assert afterwards that none had a script error, exception or external request."""
    visits = []

    def create_visit(**options):
        visits.append(Visit(browser, **options))
        return visits[-1]

    yield create_visit
    for visit in visits:
        assert not visit.errors
        assert not visit.page.get_by_test_id("stException").count()
        schemes, hosts = ("http", "ws", "blob:http"), ("localhost", ROOM_HOST)
        local = (*(f"{scheme}://{host}:" for scheme in schemes for host in hosts), "data:", "file:")
        assert [url for url in visit.urls if not url.startswith(local)] == []
        visit.page.close()


@pytest.fixture
def open_page(new_visit, server):
    return lambda query="", **options: new_visit(**options).open(f"{server.url}/?{query}")


@pytest.fixture
def open_path(new_visit, server):
    """Open a path of the app, without waiting for its content."""

    def open_path(path):
        page = new_visit().page
        page.goto(f"{server.url}/{path}")
        return page

    return open_path
