"""Data augmentation by random shifts and horizontal flips.

Random numbers are drawn on the CPU, so that a seed gives the same result on every device.
"""

import torch
from torch import Tensor


def augment_images(images: Tensor, shift: int, flip: bool, generator: torch.Generator) -> Tensor:
    """Translate each of `images`, (N, C, H, W), by up to `shift` pixels per axis, replicating its edges.

    If `flip` is true, each image is also flipped horizontally with probability 0.5.
    """
    count, channels, height, width = images.shape
    row_offsets, column_offsets = torch.randint(-shift, shift + 1, (2, count, 1), generator=generator)
    is_flipped = (torch.rand(count, 1, generator=generator) < 0.5) & flip
    rows = (torch.arange(height) + row_offsets).clamp(0, height - 1)
    columns = (torch.arange(width) + column_offsets).clamp(0, width - 1)
    columns = torch.where(is_flipped, width - 1 - columns, columns)
    row_starts = _copy_to_device(width * rows, images.device)
    indices = (row_starts[:, :, None] + _copy_to_device(columns, images.device)[:, None]).view(count, 1, -1)
    return images.flatten(2).gather(2, indices.expand(-1, channels, -1)).view(images.shape)


def _copy_to_device(values: Tensor, device: torch.device) -> Tensor:
    # CUDA stages a copy of `values` before returning, so the host need not synchronise.
    return values.to(device, non_blocking=device.type == "cuda")
