"""Composes and orders gallery samples: single images, or two images overlaid."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from agl_core.data.digits import load_digit_bytes
from agl_core.data.types import LabelledImages

Sample = tuple[int, ...]
"""The index of one image, or of two to overlay."""

MIXED_SAMPLE_COUNT = 1000
# The (row, column) offset of each overlaid digit from the centre, so that both stay legible.
MIX_OFFSET = (1, 4)
TARGET_CONFIDENCE = 0.6


def make_mixed_samples() -> list[Sample]:
    """Return a fixed random selection of pairs of built-in digits with different labels."""
    labels = load_digit_bytes().labels.tolist()
    pairs = np.random.RandomState(0).permutation(len(labels)).reshape(-1, 2).tolist()
    return [tuple(pair) for pair in pairs if labels[pair[0]] != labels[pair[1]]][:MIXED_SAMPLE_COUNT]


def compose_images(samples: Sequence[Sample], data: LabelledImages) -> LabelledImages:
    """Return the images of `samples`, (N, C, H, W) in [0, 1], and their labels, (N, 1) or (N, 2).

    `samples` index the uint8 images of `data`, and must be all singles or all pairs.
    """
    indices = torch.tensor(samples)
    images, labels = data.images[indices] / 255, data.labels[indices]
    if labels.shape[1] == 1:
        return LabelledImages(images[:, 0], labels)
    rows, columns = MIX_OFFSET
    first = F.pad(images[:, 0], (-columns, columns, -rows, rows))
    second = F.pad(images[:, 1], (columns, -columns, rows, -rows))
    return LabelledImages(torch.maximum(first, second), labels)


def order_by_uncertainty(probabilities: Tensor, labels: Tensor) -> Tensor:
    """Return sample indices by ascending maximum of `probabilities`, (N, classes).

    If `labels` is (N, 2), pairs whose labels are the top two predictions come first, since the other pairs
    may resemble neither digit.
    """
    order = probabilities.amax(1).argsort(stable=True)
    if labels.shape[1] == 1:
        return order
    predicts_both = (probabilities.topk(2).indices.sort().values == labels.sort().values).all(1)[order]
    return torch.cat([order[predicts_both], order[~predicts_both]])


def find_learned_uncertain_sample(
    early_probabilities: Tensor, late_probabilities: Tensor, labels: Tensor, preferred_classes: Tensor
) -> int:
    """Return the index of a sample that training corrected, and that is uncertain enough for attention.

    The probabilities, (N, classes), are from an early and a late snapshot. Samples that only the late one
    classifies correctly rank first, then those whose class is true in `preferred_classes`, (classes,), then
    those whose late confidence is closest to `TARGET_CONFIDENCE`.
    """
    is_learned = (early_probabilities.argmax(1) != labels) & (late_probabilities.argmax(1) == labels)
    distance = (late_probabilities.amax(1) - TARGET_CONFIDENCE).abs()
    return int((2 * is_learned + preferred_classes[labels] - distance).argmax())
