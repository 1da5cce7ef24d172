"""The container of images and labels that all packages exchange."""

from typing import NamedTuple

from torch import Tensor


class LabelledImages(NamedTuple):
    """Images, (N, C, H, W), and class indices, (N,). The field names are tensor keys in stored files."""

    images: Tensor
    labels: Tensor


def select_subset(data: LabelledImages, indices: Tensor | slice) -> LabelledImages:
    """Return the images and labels at `indices`: an index tensor, a boolean mask or a slice."""
    return LabelledImages(data.images[indices], data.labels[indices])
