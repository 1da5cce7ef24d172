import base64
import csv
import html
import io
import json
import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image, ImageColor, ImageSequence
from torch import nn

import agl_core as agl
from agl_core.rendering.animation import SELECTED_COLOUR, encode_gif

CLASS_NAMES = ("=1+1", "</script><x-b>", "$\\frac$ 猫", *"3456789")
EXTENSIONS = ("html", "gif", "csv", "npz")

# Regions of a GIF frame. They exclude the heading, whose iteration number always changes.
PLOT_ROWS, TRAJECTORY_ROWS = slice(60, 400), slice(430, 720)
BEFORE_COLUMNS, CURRENT_COLUMNS, DIFFERENCE_COLUMNS = slice(0, 250), slice(262, 506), slice(518, 762)
BAR_COLUMNS = slice(790, 1280)


@pytest.fixture(scope="module")
def trace(mnist_conv):
    network = replace(mnist_conv, classes=CLASS_NAMES)
    return agl.trace(network, agl.digits().images[4863], span=3, attention_rate=0.5, select=2, label=9)


def read_csv_rows(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def read_gif_frames(path):
    """Return the frames as an array of shape (frames, height, width, 3)."""
    with Image.open(path) as gif:
        return np.stack([np.asarray(frame.convert("RGB")) for frame in ImageSequence.Iterator(gif)]).astype(
            int
        )


def measure_selected_bar_heights(frames):
    """Return the attended class's bar height, in pixels, in each frame."""
    is_bar = np.abs(frames[:, PLOT_ROWS, BAR_COLUMNS] - ImageColor.getrgb(SELECTED_COLOUR)).max(-1) < 16
    return is_bar.sum(1).max(1)


@pytest.fixture(scope="module")
def rising_trace(mnist_conv):
    """A trial in which the attended probability and the Grad-CAM change at every iteration."""
    return agl.trace(mnist_conv, agl.digits().images[4863], span=3, attention_rate=0.15, select=9)


@pytest.fixture(scope="module")
def gif_frames(rising_trace, tmp_path_factory):
    path = tmp_path_factory.mktemp("gif") / "t.gif"
    agl.export(rising_trace, path)
    return read_gif_frames(path)


def test_npz_holds_the_whole_trace_without_pickle(trace, tmp_path):
    agl.export(trace, tmp_path / "t.npz")
    with np.load(tmp_path / "t.npz", allow_pickle=False) as arrays:
        assert tuple(arrays["classes"]) == CLASS_NAMES
        assert (arrays["rule"], arrays["span"], arrays["reward"]) == ("approx", 3, 0)
        assert np.array_equal(arrays["gain_1"], trace.gain[1])
        assert np.array_equal(arrays["weight_change_3"], trace.weight_change[3])
        assert np.array_equal(arrays["gradcam"], trace.gradcam)


def test_csv_has_a_row_per_iteration_and_no_header_is_a_formula(trace, tmp_path):
    agl.export(trace, tmp_path / "t.CSV")
    rows = read_csv_rows(tmp_path / "t.CSV")
    assert torch.tensor([float(row["p(=1+1)"]) for row in rows]).equal(trace.probabilities[:, 0])
    assert torch.tensor([float(row["gain of Output, class 9"]) for row in rows]).equal(trace.gain[3][:, 9])
    assert all(name[0].isalpha() for name in rows[0])


def test_gif_has_a_frame_per_iteration(trace, tmp_path):
    agl.export(trace, tmp_path / "t.gif")
    with Image.open(tmp_path / "t.gif") as animation:
        assert (animation.n_frames, animation.size) == (4, (1280, 720))


def test_gif_bar_height_follows_the_attended_probability(rising_trace, gif_frames):
    probabilities = rising_trace.probabilities[:, rising_trace.selected].numpy()
    assert np.diff(probabilities).min() > 0.05
    heights = measure_selected_bar_heights(gif_frames)
    assert heights / heights[-1] == pytest.approx(probabilities / probabilities[-1], abs=0.025)


@pytest.mark.parametrize(
    ("rows", "columns", "should_change"),
    [
        pytest.param(PLOT_ROWS, BEFORE_COLUMNS, False, id="initial map"),
        pytest.param(PLOT_ROWS, CURRENT_COLUMNS, True, id="current map"),
        pytest.param(PLOT_ROWS, DIFFERENCE_COLUMNS, True, id="difference map"),
        pytest.param(TRAJECTORY_ROWS, slice(None), True, id="trajectories"),
    ],
)
def test_gif_regions_change_at_every_frame_except_the_initial_map(gif_frames, rows, columns, should_change):
    has_changed = np.diff(gif_frames[:, rows, columns], axis=0).any(axis=(1, 2, 3))
    assert has_changed.tolist() == [should_change] * 3


def test_gif_palette_keeps_a_colour_that_only_a_middle_frame_has():
    first = np.zeros((720, 1280, 3), np.uint8)
    first[:] = np.random.RandomState(0).randint(256, size=(720, 1280, 1)) * [1, 0.6, 0.1]
    middle = first.copy()
    middle[100:130, 100:130] = blue = (40, 150, 255)
    with Image.open(
        io.BytesIO(encode_gif([Image.fromarray(frame) for frame in (first, middle, first)]))
    ) as gif:
        gif.seek(1)
        assert gif.convert("RGB").getpixel((110, 110)) == pytest.approx(blue, abs=8)


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_network_with_zero_output_weights_exports_an_empty_map(extension, tmp_path):
    sequential = nn.Sequential(nn.Conv2d(1, 2, 3), nn.ReLU(), nn.Flatten(), nn.Linear(8, 3))
    nn.init.zeros_(sequential[-1].weight)
    nn.init.ones_(sequential[0].bias)
    network = agl.Network.from_torch(sequential, (1, 4, 4))
    trace = agl.trace(network, torch.zeros(1, 4, 4), "approx", span=1, label=0)
    assert not trace.gradcam.any()
    assert agl.what_if(network, trace, reward=True).relative_change == [0, math.inf]
    agl.export(trace, tmp_path / f"t.{extension}")
    if extension == "html":
        page = (tmp_path / "t.html").read_text("utf-8")
        assert "Empty: no active neuron" in page and "from 0" in page and "inf%" not in page


def test_notebook_view_escapes_class_names(trace):
    page = html.unescape(trace._repr_html_().partition('srcdoc="')[2].rpartition('"></iframe>')[0])
    assert "<x-b>" not in page and page.count("</script>") == 1
    assert "4 Learn" in page


def test_notebook_view_omits_learning_after_the_weights_change(mnist_conv):
    network, (images, labels) = mnist_conv.copy(), agl.digits()
    trace = agl.trace(network, images[4863], span=2)
    agl.Learner(network).step(images[4863:4864], labels[4863:4864])
    assert "2 Attend" in trace._repr_html_() and "4 Learn" not in trace._repr_html_()


@pytest.fixture(scope="module")
def linear_trace():
    """A trace of an imported float64 layer with 30 classes, on a 5-channel input outside [0, 1]."""
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        sequential, image = nn.Sequential(nn.Flatten(), nn.Linear(20, 30)).double(), 3 * torch.randn(5, 1, 4)
    return agl.trace(agl.Network.from_torch(sequential, (5, 1, 4)), image, span=1)


def test_imported_network_exports_html_with_its_gains_and_probabilities(linear_trace, tmp_path):
    agl.export(linear_trace, tmp_path / "t.html")
    data = json.loads(
        (tmp_path / "t.html").read_text("utf-8").partition("const data = ")[2].partition(";\n")[0]
    )
    gains = np.frombuffer(base64.b64decode(data["panels"][0]["history"]["gain"]), "<f4")
    assert gains.reshape(30, 2) == pytest.approx(linear_trace.gain[0].T.numpy())
    probabilities = linear_trace.probabilities[:, linear_trace.selected].tolist()
    assert json.dumps([round(probability, 4) for probability in probabilities]) in data["views"]
    assert data["views"].count("data-attend") == 3 * 10  # Ten bars for the trial and for each outcome.
    assert "Grad-CAM needs a convolution" in data["views"]


def test_imported_network_exports_gif_with_a_rising_bar(linear_trace, tmp_path):
    agl.export(linear_trace, tmp_path / "t.gif")
    initial_height, final_height = measure_selected_bar_heights(read_gif_frames(tmp_path / "t.gif"))
    assert 0 < initial_height < final_height


def test_imported_network_exports_csv_with_every_class(linear_trace, tmp_path):
    agl.export(linear_trace, tmp_path / "t.csv")
    rows = read_csv_rows(tmp_path / "t.csv")
    probabilities = [[float(row[f"p({index})"]) for index in range(30)] for row in rows]
    assert probabilities == linear_trace.probabilities.tolist()
    assert "share moved" not in rows[0]


def test_imported_network_exports_npz_without_gradcam(linear_trace, tmp_path):
    agl.export(linear_trace, tmp_path / "t.npz")
    with np.load(tmp_path / "t.npz") as arrays:
        assert np.array_equal(arrays["image"], linear_trace.image)
        assert np.array_equal(arrays["response_0"], linear_trace.response[0])
        assert "gradcam" not in arrays


def test_unknown_extension_error_lists_the_formats(trace, tmp_path):
    with pytest.raises(agl.AglError, match=r"t\.mp4.*\.html, \.gif"):
        agl.export(trace, tmp_path / "t.mp4")
