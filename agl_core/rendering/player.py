"""Renders whole trials and episodes for the player, which scrubs them in the browser without Python."""

import zlib
from collections.abc import Sequence
from html import escape
from typing import TYPE_CHECKING, Any

import torch

from agl_core.rendering.encoding import encode_float32
from agl_core.rendering.panel_views import build_panel_views
from agl_core.rendering.panels import Panel, UnitIndex
from agl_core.rendering.templates import TEMPLATES, read_asset

if TYPE_CHECKING:
    from agl_core.rendering.episode_views import EpisodeView

TRIAL_HEADING = (
    "Attention turns each neuron up or down to favour one class. "
    "A reward then turns those gains into learning."
)
TRIAL_SLIDER_LABEL = "Iteration"

# The files in assets/player/scripts. Each uses only names that it or an earlier one declares.
SCRIPT_NAMES = (
    "utils",
    "frames",
    "plots",
    "equations",
    "panel",
    "playback",
    "url_state",
    "keyboard",
    "player",
)
# Without the equations, the plots need only these.
PLOTTED_QUANTITIES = ("gain", "response_gain")


def read_player_script() -> str:
    """Return the player's scripts as one JavaScript module, since an inline module cannot import files."""
    return "\n".join(read_asset(f"scripts/{name}.js") for name in SCRIPT_NAMES)


def build_player_data(panels: Sequence[Panel]) -> dict[str, Any]:
    """Return the JSON-serialisable argument of the script's `Player.load`, for one or two `panels`."""
    views = build_panel_views(panels)
    return {
        "phases": TEMPLATES.get_template("phases.html.j2").render(views=views),
        "views": TEMPLATES.get_template("views.html.j2").render(views=views),
        "span": max(panel.settings.span for panel in panels),
        "panels": [_build_panel_data(panel) for panel in panels],
    }


def build_episode_player_data(views: Sequence["EpisodeView"]) -> dict[str, Any]:
    """Return the argument of `Player.load` for one or two episodes, with a frame for each look."""
    spans = [len(view.captions) - 1 for view in views]
    return {
        "phases": TEMPLATES.get_template("episode_phases.html.j2").render(views=views),
        "views": TEMPLATES.get_template("episode_views.html.j2").render(views=views),
        "span": max(spans),
        "panels": [{"span": span, "history": {}} for span in spans],
    }


def render_page(panels: Sequence[Panel], initial_query: str = "") -> str:
    """Return a self-contained HTML document. The URL query `initial_query` sets its initial state."""
    return TEMPLATES.get_template("page.html.j2").render(
        heading=TRIAL_HEADING,
        slider_label=TRIAL_SLIDER_LABEL,
        data=build_player_data(panels) | {"readOnly": True, "initialQuery": initial_query},
        stylesheet=read_asset("player.css"),
        script=read_player_script(),
    )


def render_iframe(panels: Sequence[Panel]) -> str:
    """Return the page in an iframe, which isolates it from a notebook's styles and keyboard shortcuts."""
    page = escape(render_page(panels))
    return (
        f'<iframe title="One trial" style="width: 100%; height: 760px; border: 0" srcdoc="{page}"></iframe>'
    )


def _build_panel_data(panel: Panel) -> dict[str, Any]:
    """Return the shown units' values, from which the script draws the plots and fills in the equations."""
    layers = panel.layers
    return {
        "span": panel.settings.span,
        "trialKey": f"{zlib.crc32(panel.trace.image.numpy().tobytes())} {panel.trace.selected}",
        "units": [UnitIndex(index, unit).key for index, layer in enumerate(layers) for unit in layer.units],
        "history": {
            quantity: encode_float32(torch.cat([layer.history[quantity] for layer in layers]))
            for quantity in (layers[0].history if panel.outcomes else PLOTTED_QUANTITIES)
        },
        "tags": torch.cat([layer.tag for layer in layers]).tolist(),
        "defaultUnit": panel.default_unit.key,
        "clickedUnit": panel.clicked_unit.key if panel.clicked_unit else None,
    }
