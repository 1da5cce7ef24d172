"""Times the Train page in Chromium, and `agl train`: `python -m benchmarks.training`."""

import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import psutil
import torch
import typer
from playwright.sync_api import Page

import agl_core as agl
from agl_core.config.architectures import ArchitectureName
from agl_core.config.training import TrainingOptions
from agl_core.training.defaults import resolve_settings
from agl_core.training.initialisation import build_initial_network
from tests.support.servers import LAPTOP_VIEWPORT, Server, launch_chromium, serve_app

AGL_EXECUTABLE = str(Path(sys.executable).with_name("agl"))
ROUNDS = 3
SAMPLING_SECONDS = 10
ACCURACY_TIMEOUT_SECONDS = 600

RECORD_UPDATE_TIMES_JS = """(container) => {
  window.updates = [];
  new MutationObserver(() => updates.push(performance.now())).observe(container, { childList: true });
}"""


def time_learner_epoch(name: str, network: ArchitectureName) -> float:
    """Return the seconds that `Learner.step` alone takes for one epoch of preloaded batches."""
    data = agl.dataset(name)
    settings = resolve_settings(TrainingOptions(network=network), data)
    learner = agl.Learner(build_initial_network(settings, data, None), attention_rate=settings.attention_rate)
    order = torch.randperm(len(data.train.labels))
    batches = [(data.train.images[batch] / 255, data.train.labels[batch]) for batch in order.split(32)]
    start_time = time.perf_counter()
    for batch in batches:
        learner.step(*batch)
    return time.perf_counter() - start_time


def time_train_command(
    name: str, network: ArchitectureName, epochs: int
) -> tuple[float, list[float], list[float]]:
    """Return the total seconds, and the clock times and memory in GB at the start and after each epoch."""
    with TemporaryDirectory() as directory:
        options = ["--data", name, "--network", network, "--epochs", str(epochs), "--out", directory]
        start_time, times, memory = time.perf_counter(), [], []
        with subprocess.Popen(
            [AGL_EXECUTABLE, "train", *options], stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        ) as process:
            assert process.stderr
            for line in process.stderr:
                if line.startswith((b"Rate", b"Epoch")):
                    times.append(time.perf_counter())
                    memory.append(psutil.Process(process.pid).memory_info().rss / 1e9)
        return time.perf_counter() - start_time, times, memory


def compare_epochs(name: str, network: ArchitectureName) -> None:
    learner_times, first_times, last_times, overhead_times = [], [], [], []
    for _ in range(ROUNDS):
        learner_times.append(time_learner_epoch(name, network))
        seconds, times, memory = time_train_command(name, network, epochs=2)
        first_times.append(times[1] - times[0])
        last_times.append(times[2] - times[1])
        overhead_times.append(seconds - times[2] + times[0])
    print(f"{network} on {name}: bare steps {median(learner_times):.1f} s an epoch")
    print(f"  first epoch of agl train       {median(first_times) / median(learner_times):.2f}× as long")
    print(f"  last epoch, with the test set  {median(last_times) / median(learner_times):.2f}× as long")
    print(f"  start and exit                 {median(overhead_times):.1f} s")
    print(f"  GB at the start and after an epoch: {memory[0]:.2f}, {memory[1]:.2f}", flush=True)


def press_button(page: Page, name: str) -> None:
    page.get_by_role("button", name=name, exact=True).click()


def measure_throughput(page: Page, server: Server, is_page_open: bool) -> float:
    """Return the trials per second between Resume and Pause, with the page closed unless `is_page_open`."""
    (directory,), url = (server.home / "runs").iterdir(), page.url
    press_button(page, "Resume")
    page.locator("[data-state=training]").wait_for()
    if not is_page_open:
        page.goto("about:blank")
    # Timing by run.json's modification times lets the polling be too infrequent to slow the run.
    save_times: dict[int, float] = {}
    deadline = time.monotonic() + 2 * SAMPLING_SECONDS
    while time.monotonic() < deadline:
        time.sleep(1)
        save_time = (directory / "run.json").stat().st_mtime
        save_times.setdefault(agl.open_run(directory).record.snapshots[-1].trials, save_time)
    if not is_page_open:
        page.goto(url)
    press_button(page, "Pause")
    (trials, save_time), *_, (last_trials, last_save_time) = list(save_times.items())[1:]
    return (last_trials - trials) / (last_save_time - save_time)


def time_page() -> None:
    with launch_chromium() as browser, serve_app() as server:
        page = browser.new_page(viewport=LAPTOP_VIEWPORT)
        page.goto(f"{server.url}/train")
        page.get_by_text("More settings").click()
        page.get_by_label("Epochs", exact=True).fill("9999")
        page.keyboard.press("Enter")
        start_time = time.perf_counter()
        press_button(page, "Start")
        page.locator(".run-card").wait_for()
        page.locator("#views").evaluate(RECORD_UPDATE_TIMES_JS)
        print(f"Start to first image: {time.perf_counter() - start_time:.1f} s")
        (directory,) = (server.home / "runs").iterdir()
        while max(metrics.accuracy for metrics in agl.open_run(directory).record.metrics) <= 0.9:
            if time.perf_counter() - start_time > ACCURACY_TIMEOUT_SECONDS:
                raise TimeoutError(f"The accuracy did not exceed 90% within {ACCURACY_TIMEOUT_SECONDS} s.")
            time.sleep(0.1)
        print(f"Start to a saved score past 90%: {time.perf_counter() - start_time:.1f} s")
        page.wait_for_timeout(1000 * SAMPLING_SECONDS)
        updates = page.evaluate("updates")
        intervals = sorted(after - before for before, after in pairwise(updates))
        print(
            f"between updates: median {median(intervals):.0f} ms, "
            f"longest {intervals[-1]:.0f} ms (n = {len(intervals)})"
        )
        press_button(page, "Pause")
        throughputs = [
            [measure_throughput(page, server, is_page_open) for is_page_open in (False, True)]
            for _ in range(ROUNDS)
        ]
        closed, opened = map(median, zip(*throughputs, strict=True))
        print(f"trials a second: {closed:,.0f} unwatched, {opened:,.0f} watched; each turn: {throughputs}")
        parent = psutil.Process(server.pid)
        print(
            "GB:",
            [round(p.memory_info().rss / 1e9, 2) for p in (parent, *parent.children())],
            "(server, trainer)",
        )


def main(page: bool = True, epochs: bool = True) -> None:
    if page:
        time_page()
    if epochs:
        compare_epochs("mnist", "dense")
        compare_epochs("cifar10", "conv")


if __name__ == "__main__":
    typer.run(main)
