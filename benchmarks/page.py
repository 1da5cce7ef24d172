"""Times the Trial page in Chromium, against a local server: `python -m benchmarks.page`."""

import time
from statistics import median, quantiles

import psutil
from playwright.sync_api import Browser, Page

from tests.support.servers import LAPTOP_VIEWPORT, Server, launch_chromium, serve_app

STARTUP_COUNT = 5

# A message posted from inside an animation frame arrives once that frame has been painted.
TIME_SLIDER_STEPS_JS = """async (slider) => {
  const durations = [], starts = [], { port1, port2 } = new MessageChannel();
  for (let step = 0; step < 300; step++) {
    starts.push(await new Promise(requestAnimationFrame));
    const start = performance.now();
    slider.value = step % (Number(slider.max) + 1);
    slider.dispatchEvent(new Event("input"));
    await new Promise((resolve) => { port1.onmessage = resolve; port2.postMessage(0); });
    durations.push(performance.now() - start);
  }
  return [durations, starts.slice(1).map((start, i) => start - starts[i])];
}"""

TIME_NEXT_CLICK_JS = """(container) => {
  let clickTime;
  addEventListener("click", (event) => (clickTime = event.timeStamp), { once: true, capture: true });
  window.clickToPaint = new Promise((resolve) => {
    new MutationObserver((_, observer) => {
      observer.disconnect();
      requestAnimationFrame(() => setTimeout(() => resolve(performance.now() - clickTime)));
    }).observe(container, { childList: true });
  });
}"""


def format_times(times: list[float]) -> str:
    percentile_95 = quantiles(times, n=20)[-1]
    return f"median {median(times):.1f} ms, 95th percentile {percentile_95:.1f} ms (n = {len(times)})"


def time_startup(browser: Browser) -> float:
    page = browser.new_page(viewport=LAPTOP_VIEWPORT)
    start = time.perf_counter()
    with serve_app() as server:
        page.goto(server.url)
        page.locator(".gradcam canvas").first.wait_for()
        seconds = time.perf_counter() - start
        page.close()
    return seconds


def time_new_samples(page: Page, frame_sizes: list[int]) -> tuple[list[float], int]:
    """Return the click-to-paint times, in ms, of 30 uncached samples, and the most bytes received for one."""
    times, sizes = [], []
    for _ in range(2):
        for tile in page.locator("[name=sample]").all():
            page.locator("#views").evaluate(TIME_NEXT_CLICK_JS)
            frame_sizes.clear()
            tile.click()
            times.append(page.evaluate("window.clickToPaint"))
            page.wait_for_timeout(400)
            sizes.append(sum(frame_sizes))
        page.get_by_label("More certain").click()
        page.wait_for_timeout(1500)
    return times, max(sizes)


def time_view(browser: Browser, server: Server, query: str) -> None:
    page = browser.new_page(viewport=LAPTOP_VIEWPORT)
    frame_sizes: list[int] = []
    page.on(
        "websocket", lambda socket: socket.on("framereceived", lambda frame: frame_sizes.append(len(frame)))
    )
    page.goto(f"{server.url}/?{query}")
    page.locator("[name=sample]").first.wait_for()
    durations, intervals = page.locator("#iteration").evaluate(TIME_SLIDER_STEPS_JS)
    times, max_bytes = time_new_samples(page, frame_sizes)
    print(query)
    print(f"  slider step, input to paint   {format_times(durations)}")
    print(f"  slider step, frame to frame   {format_times(intervals)}")
    print(f"  new sample, click to paint    {format_times(times)}")
    print(f"  sent for a new sample         {max_bytes / 1e6:.2f} MB at most")
    print(f"  server memory afterwards      {psutil.Process(server.pid).memory_info().rss / 1e9:.2f} GB")
    page.close()


def main() -> None:
    with launch_chromium() as browser:
        startup_seconds = [time_startup(browser) for _ in range(STARTUP_COUNT)]
        print(
            f"server start to first image: median {median(startup_seconds):.2f} s, "
            f"worst {max(startup_seconds):.2f} s"
        )
        with serve_app() as server:
            for query in ("span=20", "span=100", "span=200&b_span=200&compare=1&b_network=mnist-conv-early"):
                time_view(browser, server, query)


if __name__ == "__main__":
    main()
