"""Grad-CAM (Selvaraju et al.) of an attending network, for many frames at once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from agl_core.learning.attention import Activity
from agl_core.networks.layers import Convolution, Layer

# Batches of about this size fit the CPU cache.
BATCH_BYTES = 2**22


def compute_signed_gradcam(
    layers: Sequence[Layer], drive: list[Tensor], gain: list[Tensor], response: list[Tensor], selected: int
) -> Tensor | None:
    """Σ_k mean(∂output_s/∂A_k)·A_k, where A is the last convolution's response and gains are held fixed.

    The lists hold a tensor (frames, *layer shape) for each layer. The result is (frames, h, w) on the CPU,
    or None without a convolution. Standard Grad-CAM is its ReLU.
    """
    conv_index = max((i for i, layer in enumerate(layers) if isinstance(layer, Convolution)), default=None)
    if conv_index is None:
        return None
    device = layers[conv_index].weight.device
    batch_size = max(1, BATCH_BYTES // response[conv_index][0].nbytes)
    maps = []
    for start in range(0, len(response[conv_index]), batch_size):
        batch = (
            [values[start : start + batch_size].to(device) for values in quantity[conv_index:]]
            for quantity in (drive, gain, response)
        )
        maps.append(_compute_first_layer_maps(layers[conv_index:], selected, *batch))
    return torch.cat(maps).cpu()


def compute_pass_gradcam(layers: Sequence[Layer], activity: list[Activity], selected: int) -> Tensor | None:
    """Return `compute_signed_gradcam` for the images of one forward pass: (N, h, w), or None."""
    drive, gain, response = map(list, zip(*((y.drive, y.gain, y.response) for y in activity), strict=True))
    return compute_signed_gradcam(layers, drive, gain, response, selected)


def _compute_first_layer_maps(
    layers: Sequence[Layer], selected: int, drive: list[Tensor], gain: list[Tensor], response: list[Tensor]
) -> Tensor:
    gradient = torch.zeros_like(response[-1])
    gradient[:, selected] = 1
    for i in reversed(range(1, len(layers))):
        x, backward = layers[i].apply_transforms(response[i - 1])
        signal = layers[i].backpropagate_activation(gradient * (1 + gain[i]), drive[i])
        gradient = backward(layers[i].backpropagate_weighted(layers[i].weight, signal, x))
    return torch.einsum("nk,nkhw->nhw", gradient.mean((2, 3)), response[0])


def compute_fraction_moved(before: Tensor, after: Tensor) -> Tensor:
    """Return half the L1 distance between maps, (..., h, w), normalised to sum 1. NaN if one is empty."""
    p, q = (maps / maps.sum((-2, -1), keepdim=True) for maps in (before, after))
    return (p - q).abs().sum((-2, -1)) / 2
