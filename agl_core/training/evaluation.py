"""Predictions, accuracy and confusion counts on uint8 images."""

import torch
from torch import Tensor

from agl_core.data.types import LabelledImages
from agl_core.networks.network import Network

# To bound memory, only this many images are converted to floating point at a time.
CHUNK_SIZE = 512


def predict_uint8_images(network: Network, images: Tensor) -> Tensor:
    """Return the class probabilities, (N, classes), of uint8 `images`, (N, C, H, W)."""
    return torch.cat([network.predict(chunk / 255) for chunk in images.split(CHUNK_SIZE)])


def compute_accuracy(predictions: Tensor, labels: Tensor) -> float:
    """Return the fraction of `predictions`, shape (N,), that equal `labels`."""
    return int((predictions == labels).sum()) / len(labels)


def evaluate_accuracy(network: Network, data: LabelledImages) -> float:
    """Return the accuracy of `network` on `data`, whose images are uint8."""
    return compute_accuracy(predict_uint8_images(network, data.images).argmax(1), data.labels)


def count_confusions(predictions: Tensor, labels: Tensor) -> dict[tuple[int, int], int]:
    """Return the nonzero entries of the confusion matrix, by (label, prediction)."""
    pairs, counts = torch.stack([labels, predictions], 1).unique(dim=0, return_counts=True)
    return {
        (label, prediction): count
        for (label, prediction), count in zip(pairs.tolist(), counts.tolist(), strict=True)
    }
