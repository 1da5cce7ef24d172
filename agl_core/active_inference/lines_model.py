"""The generative model of the lines world: 5 horizontal, 5 vertical and 2 diagonal lines on 5×5 pixels.

A state is the `levels` of the 12 lines: 0 (off), 1 (dim) or 2 (bright). A pixel has the maximum level of the
lines through it. Pixels are indexed in row-major order.
"""

import torch
from torch import Tensor

SIDE = 5
PIXEL_COUNT = SIDE * SIDE
LINE_COUNT = 12
ROWS, COLUMNS, DIAGONAL, ANTIDIAGONAL = slice(0, 5), slice(5, 10), slice(10, 11), slice(11, 12)
# The answer is the number of horizontal lines, from 0 to SIDE.
ANSWER_COUNT = SIDE + 1

LEVEL_PRIOR = torch.tensor([0.75, 0.125, 0.125])
LEVEL_BRIGHTNESS = torch.tensor([0.0, 0.5, 1.0])
LEVEL_COUNT = len(LEVEL_PRIOR)
NOISE_STD = 0.1

_row, _column = torch.arange(PIXEL_COUNT) // SIDE, torch.arange(PIXEL_COUNT) % SIDE
LINE_MASKS = torch.stack(
    [
        *(_row == index for index in range(SIDE)),
        *(_column == index for index in range(SIDE)),
        _row == _column,
        _row + _column == SIDE - 1,
    ]
)
"""(12, 25): whether each line passes through each pixel."""


def sample_levels(state_count: int, generator: torch.Generator) -> Tensor:
    """Sample line levels, (state_count, 12), from the prior."""
    levels = torch.multinomial(LEVEL_PRIOR, state_count * LINE_COUNT, replacement=True, generator=generator)
    return levels.view(state_count, LINE_COUNT)


def compute_pixel_levels(levels: Tensor) -> Tensor:
    """Return the pixel levels, (..., 25), for the line `levels`, (..., 12)."""
    return (levels.byte()[..., None] * LINE_MASKS).amax(-2).long()


def render_pixels(levels: Tensor) -> Tensor:
    """Return the noiseless pixel brightness, (..., 25), for the line `levels`, (..., 12)."""
    return LEVEL_BRIGHTNESS[compute_pixel_levels(levels)]


def count_horizontal_lines(levels: Tensor) -> Tensor:
    """Return the correct answer for `levels`, (..., 12): the number of rows that are not off."""
    return levels[..., ROWS].count_nonzero(-1)


def compute_log_likelihood(observations: Tensor, noise_std: float = NOISE_STD) -> Tensor:
    """Return log p(observation | pixel level), up to a constant, with the levels on a new last axis."""
    return -(observations[..., None] - LEVEL_BRIGHTNESS).square() / (2 * noise_std**2)


def compute_state_log_likelihood(levels: Tensor, evidence: Tensor) -> Tensor:
    """Return log p(observations | `levels`). `evidence`, (..., 25, 3), sums each pixel's log-likelihoods."""
    pixels = compute_pixel_levels(levels)
    return evidence.expand(*pixels.shape, LEVEL_COUNT).gather(-1, pixels[..., None]).sum((-2, -1))
