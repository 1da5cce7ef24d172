"""The normalisation model of attention (Reynolds and Heeger, 2009), with the parameters of their Figure 2.

A field has shape (360, 401): one neuron for each preferred direction and position. There are two stimuli,
and the recorded neuron prefers the position and direction of the one on the right.
"""

import math
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor

from agl_core.neuron_models.gain import compute_gaussian

POSITIONS, DIRECTIONS = torch.arange(-200.0, 201), torch.arange(-180.0, 180)
RECORDED_POSITION, OTHER_POSITION = 100, -100
# The index in a field of direction 0 and RECORDED_POSITION.
RECORDED_INDEX = 180, 300
# Each is (direction width, position width).
STIMULATION_WIDTHS, SUPPRESSION_WIDTHS = (60, 5), (360, 20)
ATTENTION_DIRECTION_WIDTH = 60
SIGMA = 1e-6


@dataclass(frozen=True)
class Population:
    """The model's fields at contrast 1. `drive` and `pool` are proportional to contrast."""

    drive: Tensor
    """E, the stimulus drive."""
    attention: Tensor
    """A, the attention field."""
    pool: Tensor
    """A·E, pooled over nearby positions and all directions."""

    def compute_response(self, contrast: float) -> Tensor:
        """Return the field of responses at `contrast`."""
        return _normalise_excitation(contrast, self.attention * self.drive, self.pool)

    def compute_contrast_response(self, contrasts: Tensor) -> Tensor:
        """Return the recorded neuron's response at each of `contrasts`."""
        return _normalise_excitation(
            contrasts, (self.attention * self.drive)[RECORDED_INDEX], self.pool[RECORDED_INDEX]
        )

    def compute_tuning_curve(self, contrast: float) -> Tensor:
        """Return the responses at RECORDED_POSITION by preferred direction, shape (360,)."""
        return self.compute_response(contrast)[:, RECORDED_INDEX[1]]


def build_population(
    stimulus_size: float,
    field_size: float,
    strength: float,
    attended_position: int,
    attend_to_direction: bool = False,
) -> Population:
    """Return the population whose attention field peaks at `strength` at `attended_position`.

    `stimulus_size` and `field_size` are the standard deviations of each stimulus and of the attention field.
    With `attend_to_direction`, attention is also tuned to the stimuli's direction.
    """
    recorded_stimulus = compute_gaussian(POSITIONS - RECORDED_POSITION, stimulus_size)
    other_stimulus = compute_gaussian(POSITIONS - OTHER_POSITION, stimulus_size)
    stimuli = torch.outer(compute_gaussian(DIRECTIONS, 1), recorded_stimulus + other_stimulus)
    drive = _convolve_field(stimuli, *STIMULATION_WIDTHS)
    direction_width = ATTENTION_DIRECTION_WIDTH if attend_to_direction else math.inf
    attention = 1 + (strength - 1) * torch.outer(
        compute_gaussian(DIRECTIONS, direction_width),
        compute_gaussian(POSITIONS - attended_position, field_size),
    )
    return Population(drive, attention, _convolve_field(attention * drive, *SUPPRESSION_WIDTHS))


def compute_gains(ignored: Population, attended: Population) -> tuple[float, float]:
    """Return the recorded neuron's response gain and contrast gain.

    Its contrast response in `attended` is exactly that in `ignored`, scaled and shifted by these factors.
    """
    contrast_gain = attended.pool[RECORDED_INDEX] / ignored.pool[RECORDED_INDEX]
    response_gain = attended.attention[RECORDED_INDEX] / ignored.attention[RECORDED_INDEX] / contrast_gain
    return float(response_gain), float(contrast_gain)


def compute_response_ratio(ignored: Population, attended: Population, contrasts: Tensor) -> Tensor:
    """Return the recorded neuron's response in `attended` over that in `ignored`, at each of `contrasts`."""
    return attended.compute_contrast_response(contrasts) / ignored.compute_contrast_response(contrasts)


def _normalise_excitation(contrast: Tensor | float, excitation: Tensor, pool: Tensor) -> Tensor:
    """Return R = A·E / (σ + pooled A·E)."""
    return contrast * excitation / (SIGMA + contrast * pool)


def _convolve_field(field: Tensor, direction_width: float, position_width: float) -> Tensor:
    return (
        _build_kernel(direction_width, circular=True)
        @ _flush_to_zero(field)
        @ _build_kernel(position_width, circular=False)
    )


@cache
def _build_kernel(width: float, circular: bool) -> Tensor:
    axis = DIRECTIONS if circular else POSITIONS
    distance = axis[:, None] - axis
    weights = compute_gaussian((distance + 180) % 360 - 180 if circular else distance, width)
    return _flush_to_zero(weights / (width * math.sqrt(2 * math.pi)))


def _flush_to_zero(values: Tensor) -> Tensor:
    """Zero a Gaussian's far tails, whose products would be denormal floats and slow on some processors."""
    return values.hardshrink(1e-12)
