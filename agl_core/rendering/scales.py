"""The limits of the player's axes and colour scales. A scale spans ±its limit."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch
from torch import Tensor

from agl_core.rendering.panels import Panel
from agl_core.utils.formatting import format_number

# Unless magnified, an axis spans at least this fraction of the unattended responses, so that a negligible
# change looks negligible.
MIN_VISIBLE_FRACTION = 0.1

GradcamPhase = Literal["attended", "learned"]


class ScaleKey(NamedTuple):
    """Identifies a scale. Panels share each scale whose key they have in common."""

    quantity: Literal["weight_change", "gain", "response", "response_map", "gradcam", "gradcam_difference"]
    scope: str = ""
    """A layer's name, or for Grad-CAM the phase, network and class."""


Limits = dict[ScaleKey, float]


class GradcamLimits(NamedTuple):
    map: float
    difference: float

    @property
    def difference_caption(self) -> str:
        """The difference map's caption, with its magnification if it has one."""
        if self.map == self.difference:
            return "Difference"
        return f"Difference ×{format_number(self.map / self.difference)}"


def compute_shared_limits(panels: Sequence[Panel]) -> Limits:
    """Return each scale's largest limit over `panels`, so that they are comparable. 0 becomes 1."""
    panel_limits = [_compute_panel_limits(panel) for panel in panels]
    keys = {key for limits in panel_limits for key in limits}
    return {key: max(limits.get(key, 0) for limits in panel_limits) or 1.0 for key in keys}


def get_gradcam_limits(limits: Limits, panel: Panel, phase: GradcamPhase) -> GradcamLimits:
    """Return the entries of `limits` for the Grad-CAM of `panel` in `phase`."""
    scope = _format_gradcam_scope(panel, phase)
    return GradcamLimits(limits[ScaleKey("gradcam", scope)], limits[ScaleKey("gradcam_difference", scope)])


def compute_max_magnitude(*tensors: Tensor) -> float:
    """Return the largest absolute value in any of `tensors`."""
    return max(float(tensor.abs().max()) for tensor in tensors)


def _format_gradcam_scope(panel: Panel, phase: GradcamPhase) -> str:
    # Only maps of one network and class share a scale: others can differ tenfold even at frame 0.
    return f"{phase} {panel.network_name} {panel.trace.selected}"


def _compute_panel_limits(panel: Panel) -> Limits:
    changes = [change for outcome in panel.outcomes for change in outcome.relative_change]
    limits = {ScaleKey("weight_change"): max(filter(math.isfinite, changes), default=0)}
    limits |= _compute_layer_limits(panel)
    if (signed_maps := panel.trace.signed_gradcam) is not None:
        learned_maps = [each.signed_gradcam for each in panel.outcomes if each.signed_gradcam is not None]
        limits |= _compute_gradcam_limits(panel, "attended", signed_maps[0], signed_maps)
        limits |= _compute_gradcam_limits(
            panel, "learned", signed_maps[0], torch.stack(learned_maps or [signed_maps[0]])
        )
    return limits


def _compute_layer_limits(panel: Panel) -> Limits:
    min_fraction = 0 if panel.display.magnify else MIN_VISIBLE_FRACTION
    limits = {}
    for name, layer in zip(panel.layer_names, panel.layers, strict=True):
        responses = layer.history["response"]
        plotted = responses if panel.display.responses else layer.history["response_gain"]
        limits[ScaleKey("gain", name)] = (
            compute_max_magnitude(layer.peak_gain) if panel.display.magnify else panel.settings.cap
        )
        limits[ScaleKey("response", name)] = compute_max_magnitude(
            plotted, layer.peak_response_gain, min_fraction * responses[:, 0]
        )
        if layer.response_map is not None:
            limits[ScaleKey("response_map", name)] = compute_max_magnitude(
                panel.compute_displayed_response_map(layer), min_fraction * layer.response_map[0]
            )
    return limits


def _compute_gradcam_limits(
    panel: Panel, phase: GradcamPhase, signed_before: Tensor, signed_after: Tensor
) -> Limits:
    before, after = map(panel.compute_displayed_gradcam, (signed_before, signed_after))
    map_limit = compute_max_magnitude(before, after, after - before)
    difference_limit = compute_max_magnitude(after - before) if panel.display.magnify else map_limit
    scope = _format_gradcam_scope(panel, phase)
    return {ScaleKey("gradcam", scope): map_limit, ScaleKey("gradcam_difference", scope): difference_limit}
