"""Explanations for a trial in which attention fails or has no visible effect."""

from typing import NamedTuple

from torch import Tensor

from agl_core.rendering.panels import Panel
from agl_core.rendering.scales import MIN_VISIBLE_FRACTION, compute_max_magnitude
from agl_core.utils.formatting import format_number

# A map whose peak is below this fraction of its colour scale looks empty.
MIN_VISIBLE_COLOUR_FRACTION = 0.05

# Thresholds on the attended class's probability.
FAILURE_RATIO = 0.99
MIN_VISIBLE_INCREASE = 0.1
CONFIDENT_PROBABILITY = 0.9


class Hint(NamedTuple):
    cause: str
    advice: str = ""
    """A player without controls omits it."""


def find_hint(panel: Panel) -> Hint | None:
    """Return why attention lowered the attended probability or changed little, or None if it did neither."""
    initial, final = panel.attended_probabilities[0], panel.attended_probabilities[-1]
    if final < FAILURE_RATIO * initial:
        return _explain_failure(panel)
    peak_gain = compute_max_magnitude(*(layer.peak_gain for layer in panel.layers[:-1] or panel.layers))
    if final - initial > MIN_VISIBLE_INCREASE or peak_gain >= MIN_VISIBLE_FRACTION * panel.settings.cap:
        return None
    if initial > CONFIDENT_PROBABILITY:
        return Hint("It is sure already, so attention has nothing to do.", "Attend to another class.")
    advice = "" if panel.display.magnify else "Magnify shows what there is."
    return Hint(f"Little moves at this rate: hidden gains peak at {format_number(peak_gain)}.", advice)


def _explain_failure(panel: Panel) -> Hint:
    if panel.has_feedback_weights:
        return Hint("Attention fails: the feedback weights still differ too much from the forward ones.")
    equations = panel.settings.rule_spec.equations
    if equations is None:
        return Hint("Attention fails: the attended class ends less probable than it began.")
    if equations == "wg":
        # Its feedback has no Hebbian term, which leaves the step size as the cause.
        return Hint("Attention fails: the steps overshoot.", "Lower the attention rate.")
    return Hint("Attention fails: Hebbian feedback boosts the rival’s neurons too.", "Compare rule wg.")


def explain_empty_maps(panel: Panel, signed_maps: Tensor, limit: float) -> list[str]:
    """Return why each of `signed_maps`, shape (frames, h, w), looks empty on a scale of ±`limit`.

    The text is "" for a map that is visible.
    """
    name = panel.attended_class

    def explain_map(signed_peak: float, displayed_peak: float) -> str:
        if signed_peak == 0:
            return f"Empty: no active neuron here reaches class {name}."
        if displayed_peak == 0:
            return f"Empty: no place counts for {name}. Signed Grad-CAM shows what counts against it."
        if displayed_peak < MIN_VISIBLE_COLOUR_FRACTION * limit:
            return f"Too faint for this scale: its peak is {format_number(displayed_peak)}."
        return ""

    maps = signed_maps.flatten(1)
    signed_peaks = maps.abs().amax(1).tolist()
    displayed_peaks = panel.compute_displayed_gradcam(maps).abs().amax(1).tolist()
    return list(map(explain_map, signed_peaks, displayed_peaks))
