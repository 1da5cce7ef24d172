"""Response gain and contrast gain in a direction-tuned neuron (the thesis's Figures 3 and 4)."""

from typing import NamedTuple

from torch import Tensor

SEMISATURATION_CONTRAST, EXPONENT = 0.02, 2
TUNING_WIDTH_DEGREES = 40


class GainResponses(NamedTuple):
    """A neuron's responses without attention, and with each kind of gain."""

    ignored: Tensor
    with_response_gain: Tensor
    with_contrast_gain: Tensor

    def compute_increments(self) -> tuple[Tensor, Tensor]:
        """Return what the response gain and the contrast gain each add to `ignored`."""
        return self.with_response_gain - self.ignored, self.with_contrast_gain - self.ignored


def compute_gaussian(distance: Tensor, width: float) -> Tensor:
    """Evaluate a Gaussian with peak 1 and standard deviation `width` at `distance` from its mean."""
    return (-0.5 * (distance / width) ** 2).exp()


def compute_response(
    contrast: Tensor, direction: Tensor, response_gain: float = 1, contrast_gain: float = 1
) -> Tensor:
    """Return R = g_r · tuning(θ) · (g_c·c)ⁿ / ((g_c·c)ⁿ + c₅₀ⁿ).

    `direction` is θ, in degrees from the preferred direction. It broadcasts with `contrast`.
    """
    contrast_power = (contrast_gain * contrast) ** EXPONENT
    return (
        response_gain
        * compute_gaussian(direction, TUNING_WIDTH_DEGREES)
        * contrast_power
        / (contrast_power + SEMISATURATION_CONTRAST**EXPONENT)
    )


def compute_gain_responses(contrast: Tensor, direction: Tensor, gain: float) -> GainResponses:
    """Return `compute_response` without a gain, with `gain` as g_r, and with `gain` as g_c."""
    return GainResponses(
        compute_response(contrast, direction),
        compute_response(contrast, direction, response_gain=gain),
        compute_response(contrast, direction, contrast_gain=gain),
    )
