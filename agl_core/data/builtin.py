"""The datasets that need no download: digits and cluttered digits (after Mnih et al., 2014)."""

from functools import cache
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from agl_core.data.dataset import DataSet
from agl_core.data.digits import DIGIT_SIDE, load_digit_bytes
from agl_core.data.types import LabelledImages

DIGITS_DATASET, CLUTTERED_DATASET = "digits", "cluttered-digits"
DIGIT_CLASSES = tuple("0123456789")
CLUTTERED_SIDE = 48
# A distractor is a square crop of a random digit.
DISTRACTOR_SIDE, DISTRACTOR_COUNT = 8, 12
IMAGES_PER_TRAINING_DIGIT = 10


class ClutteredImages(NamedTuple):
    """Cluttered digits, with the location of each target digit."""

    data: LabelledImages
    target_masks: Tensor
    """(N, height, width): true inside the digit's bounding box, which contains no clutter."""


@cache
def load_digit_dataset() -> DataSet:
    """Return the built-in digits, split for training, validation and test."""
    return DataSet.split(DIGITS_DATASET, DIGIT_CLASSES, load_digit_bytes())


@cache
def make_cluttered_dataset() -> DataSet:
    """Return the cluttered digits. Each split uses only the same split of the built-in digits."""
    digits = load_digit_dataset()
    train = LabelledImages(*(torch.cat([tensor] * IMAGES_PER_TRAINING_DIGIT) for tensor in digits.train))
    splits = _add_clutter(train, 0), _add_clutter(digits.validation, 1), make_cluttered_test_images()
    return DataSet.split(CLUTTERED_DATASET, digits.classes, *(split.data for split in splits))


@cache
def make_cluttered_test_images() -> ClutteredImages:
    """Return the test split of the cluttered digits, with its target masks."""
    return _add_clutter(load_digit_dataset().test, 2)


def _add_clutter(digits: LabelledImages, seed: int) -> ClutteredImages:
    # RandomState's stream is the same in every version of NumPy.
    random_state, pixels = np.random.RandomState(seed), digits.images[:, 0].numpy()
    count = len(pixels)
    image_indices = np.arange(count)

    def sample_squares(
        size: int, low: int = 0, high: int = CLUTTERED_SIDE
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return an index that selects one random square of side `size` in [low, high) from each image."""
        rows, columns = random_state.randint(low, high - size + 1, (2, count, 1), np.int32) + np.arange(size)
        return image_indices[:, None, None], rows[:, :, None], columns[:, None]

    target, clutter = np.zeros((2, count, CLUTTERED_SIDE, CLUTTERED_SIDE), np.uint8)
    target[sample_squares(DIGIT_SIDE)] = pixels
    for _ in range(DISTRACTOR_COUNT):
        # Crop from the centre of a digit, since its border is blank.
        _, rows, columns = sample_squares(DISTRACTOR_SIDE, 6, DIGIT_SIDE - 6)
        distractors = pixels[random_state.permutation(count)[:, None, None], rows, columns]
        square = sample_squares(DISTRACTOR_SIDE)
        clutter[square] = np.maximum(clutter[square], distractors)
    target_masks = _fill_extent(target.max(2) > 0)[:, :, None] & _fill_extent(target.max(1) > 0)[:, None]
    images = torch.from_numpy(np.where(target_masks, target, clutter))[:, None]
    return ClutteredImages(LabelledImages(images, digits.labels), torch.from_numpy(target_masks))


def _fill_extent(mask: np.ndarray) -> np.ndarray:
    """Return a mask that is true from the first to the last true element of each row of `mask`."""
    return np.logical_or.accumulate(mask, 1) & np.logical_or.accumulate(mask[:, ::-1], 1)[:, ::-1]
