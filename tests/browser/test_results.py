import json
import shutil
from pathlib import Path
from statistics import fmean

from playwright.sync_api import expect

import agl_core as agl
from agl_core.sweeps import exports
from agl_core.sweeps.formatting import format_accuracy
from agl_core.sweeps.record import SHIPPED_RESULTS_DIRECTORY
from agl_core.sweeps.summary import summarise_cells

STORED = Path(__file__).parents[1] / "sweeps" / "format-1"


def test_shipped_sweeps_show_measured_and_published_accuracy_with_curves(open_path):
    page, sweep = open_path("results?sweep=figure-9"), agl.open_sweep(SHIPPED_RESULTS_DIRECTORY / "figure-9")
    rows = summarise_cells(sweep)
    expect(page.locator(".accuracy")).to_have_text([format_accuracy(row) for row in rows])
    expect(page.locator("tbody").nth(3)).to_contain_text("71.44 ± 0.51")
    stored = json.loads((SHIPPED_RESULTS_DIRECTORY / "figure-9" / "sweep.json").read_text())
    for index, cell in enumerate(stored["cells"]):
        if results := [
            stored["results"][name] for name in cell["runs"].values() if name in stored["results"]
        ]:
            percent = 100 * fmean(result["test_accuracy"] for result in results)
            expect(page.locator(".accuracy").nth(index)).to_contain_text(f"{percent:.2f}")
    expect(page.locator(".mark-line path")).to_have_count(sum(bool(row.results) for row in rows))
    with page.expect_download() as download:
        page.get_by_role("button", name="Cells").click()
    assert download.value.path().read_bytes() == exports.encode_cells_csv(sweep)
    page.get_by_text("Figure 11: CIFAR-100").click()
    expect(page.locator("tbody")).to_contain_text(["34.72", "41.16", "32.38"])
    expect(page).to_have_url(page.url.partition("?")[0] + "?sweep=figure-11")

    for number in (1, 2, 3):
        sweep = agl.open_sweep(SHIPPED_RESULTS_DIRECTORY / f"question-{number}")
        page.get_by_text(sweep.heading.title).click()
        expect(page.locator(".answer")).to_have_text((answer := agl.answer_of(sweep)).sentence)
        for chart in answer.charts:
            drawn = page.get_by_test_id("stVegaLiteChart").filter(has_text=chart.title)
            expect(drawn.locator(".mark-symbol.role-mark path")).to_have_count(len(chart.points))


def test_user_sweep_opens_from_file_or_directory_with_escaped_text(open_path, tmp_path):
    page, sweep = open_path("results?sweep=own"), agl.open_sweep(STORED)
    (tmp_path / "cut.json").write_bytes((STORED / "sweep.json").read_bytes()[:200])
    page.locator("input[type=file]").set_input_files(tmp_path / "cut.json")
    expect(page.locator(".agl-error")).to_contain_text("cut.json is damaged")
    page.locator("input[type=file]").set_input_files(STORED / "sweep.json")
    expect(page.locator(".agl-results h1")).to_have_text("<b>Rules</b> & *rates*")
    expect(page.locator(".accuracy")).to_have_text([format_accuracy(row) for row in summarise_cells(sweep)])
    expect(page.locator(".remark")).to_contain_text("2 failed")
    page.get_by_role("radio", name="Reward").click()
    expect(page.get_by_text("Reward in training")).to_be_visible()

    shutil.copytree(SHIPPED_RESULTS_DIRECTORY / "figure-7", tmp_path / "external")
    page.get_by_label("Or its folder on this machine").fill(f'"{tmp_path / "external"}"')
    page.keyboard.press("Enter")
    expect(page.locator(".agl-results h1")).to_have_text("Figure 7: MNIST")
