"""Renders a trial as a GIF for slides: Grad-CAM, the probabilities and the β trajectories."""

import io
import warnings
from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure, SubFigure
from PIL import Image

from agl_core.rendering.encoding import colourise_maps, convert_to_rgb
from agl_core.rendering.panels import MAX_SHORT_NAME_LENGTH, Panel
from agl_core.rendering.scales import Limits, ScaleKey, compute_shared_limits, get_gradcam_limits
from agl_core.utils.formatting import format_number, format_percent

MAX_FRAMES = 41
PLAYBACK_MS, LAST_FRAME_MS = 4000, 2000
MAX_LABEL_LENGTH = 14
SELECTED_COLOUR, UNSELECTED_COLOUR = "#5b3fd4", "#a4a4aa"
POSITIVE_COLOUR, NEGATIVE_COLOUR = "#d66d05", "#1e81d7"

FrameUpdater = Callable[[int], Sequence[Artist]]
"""Sets one part of the figure to iteration t, and returns the artists to redraw."""


def render_animation(panel: Panel) -> bytes:
    """Return a 1280×720 GIF of `panel`, with up to MAX_FRAMES evenly spaced iterations."""
    figure = Figure((12.8, 7.2), 100, layout="constrained")
    canvas, limits = FigureCanvasAgg(figure), compute_shared_limits([panel])
    grid = figure.add_gridspec(2, 2, width_ratios=[3, 2], height_ratios=[6, 5])
    top_left, top_right, bottom = map(figure.add_subfigure, (grid[0, 0], grid[0, 1], grid[1, :]))
    updaters = [
        _draw_heading(figure, panel),
        _draw_maps(top_left, panel, limits),
        _draw_probabilities(top_right.subplots(), panel),
        _draw_trajectories(bottom, panel, limits),
    ]

    def update_artists(t: int) -> list[Artist]:
        return [artist for update_frame in updaters for artist in update_frame(t)]

    for artist in update_artists(0):
        artist.set_animated(True)
    span, frames = panel.settings.span, []
    with warnings.catch_warnings(action="ignore"):  # A class name may contain glyphs that the font lacks.
        canvas.draw()
        background = canvas.copy_from_bbox(figure.bbox)
        for t in np.linspace(0, span, min(span + 1, MAX_FRAMES)).round().astype(int):
            canvas.restore_region(background)
            for artist in update_artists(t):
                figure.draw_artist(artist)
            frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    return encode_gif(frames)


def _draw_heading(figure: Figure, panel: Panel) -> FrameUpdater:
    settings, probabilities = panel.settings, panel.attended_probabilities
    heading = figure.suptitle("", x=0.01, ha="left", size=18, parse_math=False)

    def update_frame(t: int) -> list[Artist]:
        heading.set_text(
            f"Attending to “{panel.attended_class}” "
            f"({settings.rule}, rate {format_number(settings.attention_rate)}): "
            f"belief {format_percent(probabilities[0])} → {format_percent(probabilities[t])} "
            f"at iteration {t} of {settings.span}"
        )
        return [heading]

    return update_frame


def _draw_maps(subfigure: SubFigure, panel: Panel, limits: Limits) -> FrameUpdater:
    image = convert_to_rgb(panel.trace.image) / 255
    if panel.trace.signed_gradcam is None:
        axes = subfigure.subplots()
        axes.imshow(image)
        axes.set_axis_off()
        return lambda t: []
    maps = panel.compute_displayed_gradcam(panel.trace.signed_gradcam)
    gradcam_limits = get_gradcam_limits(limits, panel, "attended")
    frames_by_title = {
        "Grad-CAM before": colourise_maps(maps[:1].expand_as(maps), gradcam_limits.map),
        "Now": colourise_maps(maps, gradcam_limits.map),
        gradcam_limits.difference_caption: colourise_maps(maps - maps[0], gradcam_limits.difference),
    }
    overlays = []
    for axes, (title, frames) in zip(subfigure.subplots(1, 3), frames_by_title.items(), strict=True):
        extent = axes.imshow(0.36 * image).get_extent()
        overlays.append((axes.imshow(frames[0], extent=extent, interpolation="bilinear"), frames))
        axes.set_title(title, size=15)
        axes.set_axis_off()

    def update_frame(t: int) -> list[Artist]:
        for overlay, frames in overlays:
            overlay.set_data(frames[t])
        return [overlay for overlay, _ in overlays]

    return update_frame


def _draw_probabilities(axes: Axes, panel: Panel) -> FrameUpdater:
    class_indices = panel.shown_classes
    percentages, positions = (
        100 * panel.trace.probabilities[:, class_indices].numpy(),
        range(len(class_indices)),
    )
    names = [panel.classes[index][:MAX_LABEL_LENGTH] for index in class_indices]
    colours = [SELECTED_COLOUR if i == panel.trace.selected else UNSELECTED_COLOUR for i in class_indices]
    bars = axes.bar(positions, percentages[0], color=colours)
    initial_bars = axes.bar(positions, percentages[0], fill=False, linestyle="--")
    rotation = 45 if max(map(len, names)) > MAX_SHORT_NAME_LENGTH else 0
    axes.set_xticks(positions, names, size=13, rotation=rotation, parse_math=False)
    axes.set_ylim(0, 100)
    axes.set_title("Probabilities in % (dashed: before)", size=15)
    axes.spines[["top", "right"]].set_visible(False)

    def update_frame(t: int) -> list[Artist]:
        for bar, percentage in zip(bars, percentages[t], strict=True):
            bar.set_height(percentage)
        return [*bars, *initial_bars]

    return update_frame


def _draw_trajectories(subfigure: SubFigure, panel: Panel, limits: Limits) -> FrameUpdater:
    span, future_overlays = panel.settings.span, []
    layer_axes = np.atleast_1d(subfigure.subplots(1, len(panel.layers)))
    for axes, name, layer in zip(layer_axes, panel.layer_names, panel.layers, strict=True):
        gains, limit = layer.history["gain"], 1.08 * limits[ScaleKey("gain", name)]
        axes.plot(gains[gains[:, -1] >= 0].T.numpy(), color=POSITIVE_COLOUR, linewidth=1)
        axes.plot(gains[gains[:, -1] < 0].T.numpy(), color=NEGATIVE_COLOUR, linewidth=1)
        axes.set(xlim=(0, span), ylim=(-limit, limit), xticks=[0, span], xlabel="iteration")
        axes.set_title(f"β in {name}", size=15)
        future_overlays.append(axes.axvspan(0, span, color="white", alpha=0.85))

    def update_frame(t: int) -> list[Artist]:
        for overlay in future_overlays:
            overlay.set_x(t)
        return future_overlays

    return update_frame


def encode_gif(frames: list[Image.Image]) -> bytes:
    """Return two or more RGB `frames` as a looping GIF that pauses on the last."""
    # All frames share one palette, or the static regions would flicker.
    sample = Image.fromarray(np.vstack([np.asarray(frame)[::6, ::6] for frame in frames]))
    # Maximum coverage keeps rare colours, such as a small patch of blue in a few frames.
    palette = sample.quantize(method=Image.Quantize.MAXCOVERAGE)
    first, *others = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    durations = [PLAYBACK_MS // len(others)] * len(others) + [LAST_FRAME_MS]
    buffer = io.BytesIO()
    first.save(buffer, "GIF", append_images=others, duration=durations, loop=0, optimize=False)
    return buffer.getvalue()
