"""The two environments: the geometry of their observations, and their hidden scenes."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from agl_core.active_inference import lines_model
from agl_core.active_inference.beliefs import amortised_digits
from agl_core.config.active_inference import WorldName
from agl_core.data.digits import DIGIT_SIDE
from agl_core.errors import AglError


class World(NamedTuple):
    """An environment's actions and observations. Lengths are in pixels."""

    answer_count: int
    """The number of possible answers."""
    side: int
    """The side of the scene's image."""
    grid_side: int
    """The look positions form a square grid of this side, indexed in row-major order."""
    patch_side: int
    """The side of the observed patch."""
    stride: int
    margin: int
    noise_std: float
    """The standard deviation of the Gaussian observation noise."""
    fixed_order: tuple[int, ...]
    """The positions that the `fixed` policy visits."""

    @property
    def position_count(self) -> int:
        """The number of look positions."""
        return self.grid_side**2

    def get_patch_origin(self, position: int) -> tuple[int, int]:
        """Return the top row and left column of the patch at `position`."""
        row, column = divmod(position, self.grid_side)
        return self.margin + row * self.stride, self.margin + column * self.stride

    def get_patch(self, image: Tensor, position: int) -> Tensor:
        """Return a view of the patch of `image`, (side, side), at `position`."""
        top, left = self.get_patch_origin(position)
        return image[top : top + self.patch_side, left : left + self.patch_side]


WORLDS: dict[WorldName, World] = {
    "lines": World(
        answer_count=lines_model.ANSWER_COUNT,
        side=lines_model.SIDE,
        grid_side=lines_model.SIDE,
        patch_side=1,
        stride=1,
        margin=0,
        noise_std=lines_model.NOISE_STD,
        # Visits every row and column twice, and avoids the diagonals.
        fixed_order=(1, 5, 13, 19, 22, 3, 7, 14, 15, 21),
    ),
    "digits": World(
        answer_count=amortised_digits.CLASS_COUNT,
        side=DIGIT_SIDE,
        grid_side=amortised_digits.GRID_SIDE,
        patch_side=amortised_digits.PATCH_SIDE,
        stride=amortised_digits.STRIDE,
        margin=amortised_digits.MARGIN,
        noise_std=0,
        # Non-overlapping patches, from the centre outwards.
        fixed_order=(24, 10, 38, 22, 26, 36, 12, 8, 40, 17),
    ),
}


class Scene(NamedTuple):
    """The hidden state of an episode."""

    image: Tensor
    """(height, width), in [0, 1]."""
    answer: int | None
    """The correct answer, or None for an unlabelled digit."""


def make_lines_scene(levels: Tensor | Sequence[int]) -> Scene:
    """Return the scene with these 12 line `levels`. Raise `AglError` if they are invalid."""
    error_message = (
        f"scene must be {lines_model.LINE_COUNT} levels, each 0, 1 or 2: 5 rows, 5 columns and 2 diagonals."
    )
    try:
        levels = torch.as_tensor(levels).cpu()
    except (TypeError, ValueError, RuntimeError):
        raise AglError(error_message) from None
    if levels.shape != (lines_model.LINE_COUNT,) or not set(levels.tolist()) <= {
        *range(lines_model.LEVEL_COUNT)
    }:
        raise AglError(error_message)
    image = lines_model.render_pixels(levels).view(lines_model.SIDE, lines_model.SIDE)
    return Scene(image, int(lines_model.count_horizontal_lines(levels)))


def make_digit_scene(image: object, label: int | None = None) -> Scene:
    """Return the scene of `image`. Raise `AglError` unless it is (1, 28, 28) or (28, 28), in [0, 1]."""
    shapes = (1, DIGIT_SIDE, DIGIT_SIDE), (DIGIT_SIDE, DIGIT_SIDE)
    if not isinstance(image, Tensor) or image.shape not in shapes or not ((image >= 0) & (image <= 1)).all():
        raise AglError(f"scene must be a tensor of shape {shapes[0]} with values in [0, 1].")
    return Scene(image.detach().to("cpu", torch.float32).reshape(shapes[1]), label)
