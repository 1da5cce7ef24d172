"""Learning from a subsample of a batch, since a trial whose reward was predicted has a small update."""

from collections.abc import Sequence

import torch
from torch import Tensor

from agl_core.networks.layers import Layer


def sample_trials(magnitudes: Tensor, fraction: float, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Return the indices of `fraction` of the trials, and weights that make a sum over them unbiased.

    This is priority sampling (Duffield, Lund and Thorup, 2007), which favours large `magnitudes`, (N,).
    """
    count = max(round(fraction * len(magnitudes)), 1)
    uniform = 1 - torch.rand(
        magnitudes.shape, generator=generator, dtype=magnitudes.dtype, device=magnitudes.device
    )
    priorities, order = (magnitudes / uniform).sort(descending=True, stable=True)
    indices, threshold = order[:count], priorities[count : count + 1].sum()
    return indices, torch.where(magnitudes[indices] < threshold, threshold / magnitudes[indices], 1)


def select_dropout_masks(indices: Tensor, layers: Sequence[Layer]) -> list[Layer]:
    """Return `layers` with only the dropout masks of the trials at `indices`."""
    return [layer.map_dropout(lambda dropout: dropout.select_trials(indices)) for layer in layers]
